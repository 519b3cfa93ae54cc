"""From probabilities to pairs and spans, and choosing the thresholds that do it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from emocause.data import spelling
from emocause.data.corpus import Conversation, Pair, rows
from emocause.eval.metrics import pair_tally
from emocause.train.examples import REACH, Examples
from emocause.train.spans import Choices, relation

SCALES = np.arange(0.6, 1.45, 0.1).round(1).tolist()  # of the thresholds that the probabilities suggest
_LOWEST = 0.08  # for an emotion that dev hardly has
_STRICT_SHARE = 0.75  # strict F1 is about this share of proportional F1, and so is its threshold
_TYPICAL_SPAN = 8.0  # tokens; puts a word gained or lost on the same scale as an exact match


@dataclass(frozen=True)
class Thresholds:
    """For each emotion, the probability that a pair must pass in Subtask 2 and in Subtask 1."""

    pair: Mapping[str, float]
    span: Mapping[str, float]

    @property
    def lowest(self) -> float:
        return min([*self.pair.values(), *self.span.values()], default=1.0)


def suggested_thresholds(probability: Tensor, emotions: Sequence[str]) -> dict[str, float]:
    """With calibrated probabilities, an emotion's F1 is highest at a threshold of half that F1.

    The F1 here is the one that the probabilities themselves expect, which is far steadier than a rare
    emotion's score on dev. `probability` is [N, OFFSETS, emotions].
    """
    chances = probability.flatten(0, 1).T.sort(descending=True).values
    kept = torch.arange(1, chances.shape[1] + 1, device=chances.device)
    half_f1 = (chances.cumsum(1) / (kept + chances.sum(1, keepdim=True))).amax(1)
    return dict(zip(emotions[1:], half_f1[1:].clamp(min=_LOWEST).tolist()))


def scaled(thresholds: Mapping[str, float], scale: float) -> dict[str, float]:
    return {emotion: round(threshold * scale, 4) for emotion, threshold in thresholds.items()}


class Decoder:
    """Holds the pairs whose probability passes `floor`, to be decided at any threshold above it."""

    def __init__(self, examples: Examples, emotions: Sequence[str], probability: Tensor, floor: float) -> None:
        self._examples, self._emotions = examples, emotions
        self._utterances = [u for _, u in rows(examples.conversations)]
        likely = probability[..., 1:] > floor
        cells = likely.nonzero().tolist()
        self._candidates = [
            (row, row + column - REACH, emotions[emotion + 1], chance)
            for (row, column, emotion), chance in zip(cells, probability[..., 1:][likely].tolist())
        ]
        self._conversation = np.repeat(np.arange(len(examples.conversations)), np.diff(examples.starts))
        self.choices: Mapping[int, Choices] | None = None

    @property
    def causes(self) -> list[int]:
        return sorted({cause for _, cause, _, _ in self._candidates})

    def _span(self, row: int, cause: int, chance: float, threshold: float) -> tuple[tuple[int, int] | None, bool]:
        """The span with the highest expected gain in strict and proportional F1, and whether it gains at all."""
        if self.choices is None or cause not in self.choices:
            text = self._utterances[cause].text
            return (spelling.trimmed_span(text) if text else None), self.choices is None and bool(text)
        options, kind = self.choices[cause], relation(row, cause)
        gain = chance * options.exact[kind] - _STRICT_SHARE * threshold
        gain += (chance * options.overlap[kind] - threshold * options.length[kind]) / _TYPICAL_SPAN
        best = int(gain.argmax())
        return (int(options.start[kind, best]), int(options.end[kind, best])), bool(gain[best] > 0)

    def pairs(self, thresholds: Mapping[str, float], subtask: int, with_words: bool = True) -> list[list[Pair]]:
        """For each conversation. Subtask 2's pairs carry their best span too, for people to read."""
        found: list[list[Pair]] = [[] for _ in self._examples.conversations]
        for row, cause, emotion, chance in self._candidates:
            if chance > (threshold := thresholds[emotion]):
                span, gains = self._span(row, cause, chance, threshold) if with_words else (None, False)
                if subtask == 2 or gains:
                    ids = self._utterances[row].id, emotion, self._utterances[cause].id
                    found[self._conversation[row]].append(Pair(*ids, span, round(chance, 4)))
        return found

    def f1(self, thresholds: Mapping[str, float], subtask: int) -> float:
        """The official figure of Subtask 2, or the mean of Subtask 1's two."""
        gold = [c.spans if subtask == 1 else c.causes for c in self._examples.conversations]
        both = [(g, p) for g, p in zip(gold, self.pairs(thresholds, subtask, subtask == 1)) if g is not None]
        metrics = ("strict", "proportional") if subtask == 1 else ("pairs",)
        return float(np.mean([pair_tally(both, self._emotions[1:], metric).weighted.f1 for metric in metrics]))

    def _likely_causes(self, causes: Sequence[tuple[int, int, str, float]]) -> list[list[Pair]]:
        found: list[list[Pair]] = [[] for _ in self._examples.conversations]
        for row, cause, emotion, chance in causes:
            span, _ = self._span(row, cause, 1.0, 0.4)
            ids = self._utterances[row].id, emotion, self._utterances[cause].id
            found[self._conversation[row]].append(Pair(*ids, span, round(chance, 4)))
        return found

    def conversations(self, emotion: Tensor, cause: Tensor, thresholds: Thresholds | None) -> list[Conversation]:
        """The predictions. With no thresholds, there are only emotions."""
        chances = iter(dict(zip(self._emotions, row)) for row in emotion.double().round(decimals=4).tolist())
        labels = iter(emotion.argmax(1).tolist())
        predicted = [
            Conversation(
                c.split,
                c.id,
                tuple(
                    replace(u, emotion=self._emotions[next(labels)], probabilities=next(chances)) for u in c.utterances
                ),
                sources=c.sources,
            )
            for c in self._examples.conversations
        ]
        if thresholds is None:
            return predicted
        likely = []
        for row, felt in enumerate((emotion[:, 1:].argmax(1) + 1).tolist()):
            values, columns = cause[row, :, felt].topk(4)
            for rank, (chance, column) in enumerate(zip(values.tolist(), columns.tolist())):
                if chance >= 0.2 or (rank == 0 and chance > 0):
                    likely.append((row, row + column - REACH, self._emotions[felt], chance))
        both = zip(
            predicted, self.pairs(thresholds.pair, 2), self.pairs(thresholds.span, 1), self._likely_causes(likely)
        )
        return [replace(c, pairs=tuple(p), spans=tuple(s), likely_causes=tuple(k)) for c, p, s, k in both]


def best_scale(f1: Callable[[float], float]) -> float:
    """The top of the smoothed curve: on a dev set's few conversations, its bumps are noise. Close calls go to 1."""
    scores, grid = [f1(scale) for scale in SCALES], np.array(SCALES)
    nearness = np.exp(-0.5 * ((grid[:, None] - grid) / 0.2) ** 2)
    smooth = [np.polyfit(grid - at, scores, 1, w=np.sqrt(near))[1] for at, near in zip(grid, nearness)]
    return SCALES[int(np.argmax(np.array(smooth) - 0.02 * (grid - 1) ** 2))]
