"""Dividing the work among jobs that never talk to each other."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass

from emocause.data.storage.preprocessing import TYPICAL_SECONDS
from emocause.data.storage.units import Unit
from emocause.runtime.errors import InputError


@dataclass(frozen=True)
class Shard:
    number: int
    count: int

    @staticmethod
    def parse(text: str) -> Shard:
        match = re.fullmatch(r"(\d+)/(\d+)", text.strip())
        if not match or int(match[1]) >= int(match[2]):
            raise InputError(f'--shard "{text}" is not I/N with I below N. Shards count from 0: 0/4 to 3/4.')
        return Shard(int(match[1]), int(match[2]))

    def take(self, units: Sequence[Unit], modality: str) -> list[Unit]:
        """A stretch of equal cost, which keeps an episode's cuts together.

        It is cut from all the units, done or not, so that shards agree whenever they start.
        """
        ordered = sorted(units, key=_place) if modality in ("audio", "video") else units
        costs = _costs(ordered, modality)
        total = sum(costs) or 1.0
        middles = (end - cost / 2 for end, cost in zip(itertools.accumulate(costs), costs))
        shards = (min(self.count - 1, int(middle / total * self.count)) for middle in middles)
        return [unit for unit, shard in zip(ordered, shards) if shard == self.number]


def _place(unit: Unit) -> tuple[str, float]:
    clip = unit.utterances[0].clip
    return (clip.digest, clip.start or 0) if clip else ("", 0)


def _costs(units: Sequence[Unit], modality: str) -> list[float]:
    if modality not in ("audio", "video"):
        return [unit.text_cost for unit in units]
    utterances = [unit.utterances[0] for unit in units]
    sizes = [u.clip.size for u in utterances if u.clip and u.clip.end is None]
    bytes_a_second = max(1.0, sum(sizes) / max(1, len(sizes))) / TYPICAL_SECONDS
    costs = []
    for u in utterances:
        clip = u.clip
        if clip and clip.digest:
            seconds = clip.size / bytes_a_second if clip.end is None else max(0, clip.end - (clip.start or 0))
            # A clip's 16 frames cost the same at any length; only decoding grows.
            costs.append(0.1 + seconds if modality == "audio" else 1 + seconds / 20)
        else:
            costs.append(0.0)
    return costs
