"""Causal emotion entailment (Poria et al., 2021, RECCON): finding the causes of emotions that are given.

For each gold utterance that is not neutral, every utterance up to and including it is a candidate. One with no cause
in the text still brings its candidates, all negative: that gives the 5,330 negatives published for DailyDialog's test.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from emocause.data.corpus import NEUTRAL, Conversation


@dataclass(frozen=True)
class Entailment:
    """Candidates that are causes in the gold, in the prediction, and in both."""

    candidates: int
    gold: int
    predicted: int
    right: int

    @property
    def positive_f1(self) -> float:
        return self._f1(self.right)

    @property
    def negative_f1(self) -> float:
        return self._f1(self.candidates - self.gold - self.predicted + self.right)

    @property
    def macro_f1(self) -> float:
        return (self.positive_f1 + self.negative_f1) / 2

    def _f1(self, agreed: int) -> float:
        disagreed = self.gold + self.predicted - 2 * self.right
        return 2 * agreed / (2 * agreed + disagreed) if agreed else 0.0


def entailment(matched: Iterable[tuple[Conversation, Conversation]]) -> Entailment | None:
    """From (gold, predicted) conversations. None unless both have causes, and the same emotions."""
    candidates = true = guessed = right = 0
    for gold, predicted in matched:
        emotions = {u.id: u.emotion for u in predicted.utterances}
        if any(u.emotion and emotions.get(u.id) != u.emotion for u in gold.utterances):
            return None
        if gold.causes is None:
            continue
        candidates += sum(at for at, u in enumerate(gold.utterances, 1) if u.emotion not in (None, NEUTRAL))
        truth, guess = _positives(gold, gold), _positives(gold, predicted)
        true += len(truth)
        guessed += len(guess)
        right += len(truth & guess)
    return Entailment(candidates, true, guessed, right) if candidates else None


def _positives(gold: Conversation, labelled: Conversation) -> set[tuple[str, str]]:
    """The candidates that `labelled` calls causes, as (utterance, cause)."""
    place = {u.id: at for at, u in enumerate(gold.utterances)}
    targets = {(u.id, u.emotion) for u in gold.utterances if u.emotion != NEUTRAL}
    return {
        (pair.utterance, pair.cause)
        for pair in labelled.causes or ()
        if (pair.utterance, pair.emotion) in targets and place.get(pair.cause, len(place)) <= place[pair.utterance]
    }
