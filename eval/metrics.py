"""The official metrics of SemEval-2024 Task 3, and the same figures for utterance labels.

Each is made of counts that add up over conversations, which is what the bootstrap resamples.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from emocause.data.corpus import Pair

RIGHT, PREDICTED, GOLD, SUPPORT = range(4)


@dataclass(frozen=True)
class Figures:
    precision: float
    recall: float
    f1: float
    support: int


@dataclass(frozen=True)
class Tally:
    """`counts` is [conversations, labels, 4]: right, predicted, gold, and the weight of the label."""

    labels: Sequence[str]
    counts: np.ndarray

    @property
    def by_label(self) -> dict[str, Figures]:
        total = self.counts.sum(0)
        by_row = zip(self.labels, _rates(total).tolist(), total[:, SUPPORT])
        return {label: Figures(p, r, f1, int(support)) for label, (p, r, f1), support in by_row}

    @property
    def weighted(self) -> Figures:
        total = self.counts.sum(0)
        precision, recall, f1 = map(float, weighted_rates(total))
        return Figures(precision, recall, f1, int(total[:, SUPPORT].sum()))

    @property
    def micro(self) -> Figures:
        total = self.counts.sum((0, 1))
        precision, recall, f1 = map(float, _rates(total))
        return Figures(precision, recall, f1, int(total[SUPPORT]))

    @property
    def macro_f1(self) -> float:
        seen = self.counts.sum(0)[:, [PREDICTED, GOLD]].any(-1)
        return float(_rates(self.counts.sum(0))[seen, 2].mean()) if seen.any() else 0.0


def _ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    return top / np.where(bottom == 0, 1, bottom)


def _rates(counts: np.ndarray) -> np.ndarray:
    """[..., 4] -> [..., 3]: precision, recall, F1."""
    precision = _ratio(counts[..., RIGHT], counts[..., PREDICTED])
    recall = _ratio(counts[..., RIGHT], counts[..., GOLD])
    return np.stack([precision, recall, _ratio(2 * precision * recall, precision + recall)], -1)


def weighted_rates(counts: np.ndarray) -> np.ndarray:
    """[..., labels, 4] -> [..., 3], averaged by each label's share of the gold."""
    support = counts[..., SUPPORT, None]
    return _ratio((_rates(counts) * support).sum(-2), support.sum(-2))


def label_tally(conversations: Sequence[Iterable[tuple[str, str]]], labels: Sequence[str]) -> Tally:
    """From each conversation's (gold, predicted) labels."""
    place = {label: at for at, label in enumerate(labels)}
    counts = np.zeros((len(conversations), len(labels), 4))
    for count, compared in zip(counts, conversations):
        for gold, predicted in compared:
            count[place[gold], GOLD:] += 1
            count[place[predicted], PREDICTED] += 1
            count[place[gold], RIGHT] += gold == predicted
    return Tally(labels, counts)


def pair_tally(
    conversations: Sequence[tuple[Iterable[Pair], Iterable[Pair]]], emotions: Sequence[str], metric: str
) -> Tally:
    """From each conversation's (gold, predicted) pairs. `metric` is "pairs", "strict" or "proportional"."""
    place = {emotion: at for at, emotion in enumerate(emotions)}
    counts = np.zeros((len(conversations), len(emotions), 4))
    for count, sides in zip(counts, conversations):
        groups: dict[tuple[str, str, str], tuple[list[tuple[int, int]], list[tuple[int, int]]]]
        groups = defaultdict(lambda: ([], []))
        for side, pairs in enumerate(sides):
            for pair in pairs:
                if pair.emotion in place:
                    spans = groups[pair.utterance, pair.emotion, pair.cause][side]
                    span = pair.span if pair.span and not pair.approximate and metric != "pairs" else (0, 0)
                    if span not in spans:
                        spans.append(span)
        for (_, emotion, _), (gold, predicted) in groups.items():
            if metric == "proportional":
                count[place[emotion]] += (*_overlaps(gold, predicted), len(gold))
            else:
                count[place[emotion]] += len(set(gold) & set(predicted)), len(predicted), len(gold), len(gold)
    return Tally(emotions, counts)


def _overlaps(gold: list[tuple[int, int]], predicted: list[tuple[int, int]]) -> tuple[int, int, int]:
    """Overlapping, predicted and gold words of one (utterance, emotion, cause).

    A prediction takes the gold span of which it covers the largest share. A gold span counts once for
    each prediction that took it, and once if none did.
    """
    lengths = [end - start for start, end in gold]
    taken = [0] * len(gold)
    right = 0
    for start, end in predicted:
        shared = [min(end, b) - max(start, a) for a, b in gold]
        touched = [at for at, words in enumerate(shared) if words > 0]
        if touched:
            best = max(touched, key=lambda at: (shared[at] / lengths[at], shared[at]))
            taken[best] += 1
            right += shared[best]
    return right, sum(b - a for a, b in predicted), sum(n * max(1, t) for n, t in zip(lengths, taken))
