"""Conversations with their features and labels, and batches of them. A long one is read in overlapping windows."""

import copy
import itertools
import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from emocause.data.corpus import Conversation, speaker_numbers, windows
from emocause.data.storage.store import Store
from emocause.runtime.files import digest
from emocause.train.inputs import Input, read_input
from emocause.train.labels import REACH, UNLABELLED, Labels, reachable, read_labels

LONGEST_WINDOW = 4 * REACH


@dataclass(frozen=True)
class Window:
    rows: range  # into the examples
    owned: range  # the rows that no other window has labels or outputs for
    speakers: list[int]


@dataclass(frozen=True)
class Batch:
    """Some windows' utterances, end to end: n in all."""

    rows: Tensor  # [n], into the examples
    mask: Tensor  # [windows, longest]
    owned: Tensor  # [n]
    without_exclamations: Tensor  # [n], whether to take the features of the text with no "!"
    speaker: Tensor  # [n], numbered within the window, or UNKNOWN_SPEAKER
    labels: Labels

    def pad(self, x: Tensor) -> Tensor:
        """[n, ...] -> [windows, longest, ...]; `padded[batch.mask]` undoes it."""
        padded = x.new_zeros(*self.mask.shape, *x.shape[1:])
        padded[self.mask] = x
        return padded


class Examples:
    """N utterances. `stores` are joined to the conversations; `inputs` holds those that have a good row."""

    def __init__(
        self,
        conversations: Sequence[Conversation],
        emotions: Sequence[str],
        stores: Mapping[str, Store],
        device: torch.device,
    ) -> None:
        self.conversations, self.stores, self.device = conversations, stores, device
        self.inputs = {name: given for name, store in stores.items() if (given := read_input(store, device))}
        self.labels = read_labels(conversations, emotions, device)
        self.starts = np.cumsum([0, *(len(c.utterances) for c in conversations)]).tolist()
        self.count = self.starts[-1]
        self.windows = [
            Window(
                range(start + seen.start, start + seen.stop),
                range(start + owned.start, start + owned.stop),
                speaker_numbers(u.speaker for u in c.utterances[seen.start : seen.stop]),
            )
            for c, start in zip(conversations, self.starts)
            for seen, owned in windows(len(c.utterances), 2 * REACH, REACH, REACH)
        ]

    @property
    def identity(self) -> str:
        """Changes with any label or row."""
        return digest([c.labels for c in self.conversations], [store.identity for store in self.stores.values()])

    def features(self, store: str, batch: Batch) -> tuple[Tensor, Tensor]:
        """A batch's rows [n, width], and whether each is present [n]."""
        given, chosen = self.inputs[store], batch.without_exclamations
        values = given.values.index_select(0, batch.rows)
        if given.without_exclamations is not None and chosen.any():
            values[chosen] = given.without_exclamations.index_select(0, batch.rows[chosen])
        return values, given.present[batch.rows]

    def variants(self) -> list[Examples]:
        """These, and the same without their "!" if a store has that. Choices made on both lean on "!" less."""
        if all(given.without_exclamations is None for given in self.inputs.values()):
            return [self]
        other = copy.copy(self)
        other.inputs = {
            name: given if given.without_exclamations is None else Input(given.without_exclamations, given.present)
            for name, given in self.inputs.items()
        }
        return [self, other]

    def batch(self, chosen: Sequence[Window], without_exclamations: Sequence[bool] = ()) -> Batch:
        lengths = np.array([len(window.rows) for window in chosen])
        mask = np.arange(lengths.max()) < lengths[:, None]
        window, place = mask.nonzero()
        first, low, high = np.array([(w.rows.start, w.owned.start, w.owned.stop) for w in chosen]).T[:, window]
        rows, owned = self._tensor(first + place), self._tensor((first + place >= low) & (first + place < high))
        labels = Labels(
            self.labels.emotion[rows].where(owned, UNLABELLED),
            self.labels.has_cause_labels[rows] & owned,
            self.labels.causes[rows],
            self.labels.candidate[rows],
            self._tensor(reachable(place, lengths[window])),
        )
        rewritten = self._tensor(np.array(without_exclamations or [False] * len(chosen))[window])
        speaker = self._tensor(np.concatenate([window.speakers for window in chosen]))
        return Batch(rows, self._tensor(mask), owned, rewritten, speaker, labels)

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self.device)

    def shuffled(
        self, size: int, rng: random.Random, unexclaimed_share: float = 0.0, by_length: bool = True
    ) -> list[Batch]:
        """An epoch, with a share of it read without its "!". `by_length` wastes little on padding."""
        order = sorted(self.windows, key=lambda window: (len(window.rows) if by_length else 1) * rng.uniform(1, 2))
        groups = list(itertools.batched(order, size))
        rng.shuffle(groups)
        return [self.batch(group, [rng.random() < unexclaimed_share for _ in group]) for group in groups]

    def in_order(self, size: int = 64) -> Iterator[Batch]:
        order = sorted(self.windows, key=lambda window: len(window.rows))
        return map(self.batch, itertools.batched(order, size))

    @torch.no_grad()
    def gather(self, forward: Callable[[Batch], Sequence[Tensor]]) -> list[Tensor]:
        """Run every window, and put each row's outputs, from the window that owns it, in the examples' order."""
        outputs: list[Tensor] = []
        for batch in self.in_order():
            parts = forward(batch)
            outputs = outputs or [part.new_zeros(self.count, *part.shape[1:]) for part in parts]
            for output, part in zip(outputs, parts):
                output[batch.rows[batch.owned]] = part[batch.owned]
        return outputs
