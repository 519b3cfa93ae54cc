"""From probabilities to pairs and spans."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from torch import Tensor
from torch.nn import functional as F

from emocause.data import spelling
from emocause.data.corpus import Conversation, Pair, rows
from emocause.eval.metrics import pair_tally
from emocause.train.examples import Examples
from emocause.train.labels import REACH
from emocause.train.span_head import Choices
from emocause.train.systems.base import Probabilities
from emocause.train.words import relation

_STRICT_SHARE = 0.75  # strict F1 is about this share of proportional F1, and so is its threshold
_TYPICAL_SPAN = 8.0  # tokens; puts a word gained or lost on the same scale as an exact match
_WORTH_READING = 0.2  # P(cause | emotion), for a cause that is not the likeliest
_WORD_THRESHOLD = 0.4  # for a span that people read: a word is in it if it is likelier than this to be in the cause


@dataclass(frozen=True, slots=True)
class Candidate:
    row: int
    cause: int  # a row too
    emotion: str
    probability: float


type Bar = Callable[[Candidate], float]
"""The probability that a candidate must pass."""


def by_emotion(thresholds: Mapping[str, float]) -> Bar:
    return lambda candidate: thresholds[candidate.emotion]


def candidates(probability: Tensor, emotions: Sequence[str], chosen: Tensor) -> list[Candidate]:
    """The `chosen` cells of `probability` [N, OFFSETS, emotions], but for neutral's."""
    cells, chances = chosen[..., 1:].nonzero().tolist(), probability[..., 1:][chosen[..., 1:]].tolist()
    return [Candidate(row, row + column - REACH, emotions[at + 1], p) for (row, column, at), p in zip(cells, chances)]


def likely_causes(probabilities: Probabilities, emotions: Sequence[str]) -> list[Candidate]:
    """For each utterance's likeliest emotion but neutral: its likeliest cause, and then others worth reading."""
    cause = probabilities.cause
    is_felt = F.one_hot(probabilities.emotion[:, 1:].argmax(1) + 1, len(emotions)).bool()
    is_likely = (cause >= _WORTH_READING) | ((cause == cause.amax(1, keepdim=True)) & (cause > 0))
    return sorted(candidates(cause, emotions, is_likely & is_felt[:, None]), key=lambda c: (c.row, -c.probability))


class Decider:
    """Turns candidates into each conversation's pairs. With no `choices`, a span is its whole utterance."""

    def __init__(self, examples: Examples, choices: Mapping[int, Choices] | None) -> None:
        self._conversations, self._choices = examples.conversations, choices
        self._utterances = [u for _, u in rows(examples.conversations)]
        self._conversation_of = np.repeat(np.arange(len(examples.conversations)), np.diff(examples.starts))

    def _best_span(self, candidate: Candidate, chance: float, threshold: float) -> tuple[tuple[int, int] | None, bool]:
        """The span with the highest expected gain in strict and proportional F1, and whether it gains at all."""
        if self._choices is None or candidate.cause not in self._choices:
            text = self._utterances[candidate.cause].text
            return (spelling.trimmed_span(text) if text else None), self._choices is None and bool(text)
        options, kind = self._choices[candidate.cause], relation(candidate.row, candidate.cause)
        gain = chance * options.exact[kind] - _STRICT_SHARE * threshold
        gain += (chance * options.overlap[kind] - threshold * options.length[kind]) / _TYPICAL_SPAN
        best = int(gain.argmax())
        return (int(options.start[kind, best]), int(options.end[kind, best])), bool(gain[best] > 0)

    def _by_conversation(self, chosen: Iterable[tuple[Candidate, tuple[int, int] | None]]) -> list[tuple[Pair, ...]]:
        found: list[list[Pair]] = [[] for _ in self._conversations]
        for c, span in chosen:
            pair = Pair(
                self._utterances[c.row].id, c.emotion, self._utterances[c.cause].id, span, round(c.probability, 4)
            )
            found[self._conversation_of[c.row]].append(pair)
        return list(map(tuple, found))

    def pairs(self, given: Iterable[Candidate], bar: Bar, with_words: bool = True) -> list[tuple[Pair, ...]]:
        """Subtask 2's. They carry their best span too."""
        passing = (c for c in given if c.probability > bar(c))
        return self._by_conversation(
            (c, self._best_span(c, c.probability, bar(c))[0] if with_words else None) for c in passing
        )

    def spans(self, given: Iterable[Candidate], bar: Bar) -> list[tuple[Pair, ...]]:
        """Subtask 1's: only those with a span that is expected to gain."""
        best = ((c, self._best_span(c, c.probability, bar(c))) for c in given if c.probability > bar(c))
        return self._by_conversation((c, span) for c, (span, gains) in best if gains)

    def for_reading(self, given: Iterable[Candidate]) -> list[tuple[Pair, ...]]:
        return self._by_conversation((c, self._best_span(c, 1.0, _WORD_THRESHOLD)[0]) for c in given)

    def f1(self, given: Sequence[Candidate], thresholds: Mapping[str, float], subtask: int) -> float:
        """The official figure of Subtask 2, or the mean of Subtask 1's two."""
        if subtask == 1:
            gold, predicted = [c.spans for c in self._conversations], self.spans(given, by_emotion(thresholds))
        else:
            gold, predicted = [c.causes for c in self._conversations], self.pairs(given, by_emotion(thresholds), False)
        both = [(truth, pairs) for truth, pairs in zip(gold, predicted) if truth is not None]
        metrics = ("strict", "proportional") if subtask == 1 else ("pairs",)
        return float(np.mean([pair_tally(both, list(thresholds), metric).weighted.f1 for metric in metrics]))


def with_emotions(conversations: Sequence[Conversation], emotion: Tensor, names: Sequence[str]) -> list[Conversation]:
    """Each utterance with its likeliest emotion and every emotion's probability, and with no gold left."""
    likeliest = iter(emotion.argmax(1).tolist())
    chances = iter(emotion.cpu().double().round(decimals=4).tolist())
    predicted = []
    for c in conversations:
        utterances = (
            replace(u, emotion=names[next(likeliest)], probabilities=dict(zip(names, next(chances))))
            for u in c.utterances
        )
        predicted.append(Conversation(c.split, c.id, tuple(utterances), sources=c.sources))
    return predicted
