"""What people are shown of a prediction: one emotion for each utterance, and the likeliest causes of that emotion."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from emocause.data.corpus import NEUTRAL, Conversation, Pair, Utterance, rows
from emocause.runtime.errors import InputError

MIN_PROBABILITY = 0.4  # the lowest at which most pairs shown on ECF's dev are right (tools/measure_shown.py)
_FURTHER_CAUSE = 0.5  # after the first, a cause must be likelier than not


@dataclass(frozen=True, slots=True)
class Cause:
    """`at` is the position of `utterance` in its conversation, and `probability` is P(cause | emotion)."""

    at: int
    utterance: Utterance
    span: tuple[int, int] | None
    probability: float | None

    @property
    def words(self) -> str:
        """A cause with no span is its whole utterance."""
        words = self.utterance.text.split()
        return " ".join(words[slice(*self.span)] if self.span else words)


@dataclass(frozen=True, slots=True)
class Line:
    """`emotion` is None for an utterance that has no label, and `probability` for a label that no model gave."""

    utterance: Utterance
    emotion: str | None
    probability: float | None = None
    causes: tuple[Cause, ...] = ()

    @property
    def is_emotional(self) -> bool:
        return self.emotion not in (None, NEUTRAL)


def shown_lines(conversation: Conversation, min_probability: float = MIN_PROBABILITY) -> list[Line]:
    """An utterance shows its likeliest emotion other than neutral if that reaches the bar, and is else neutral."""
    if not 0 <= min_probability <= 1:
        raise InputError(f"The least probability must be from 0 to 1, not {min_probability}.")
    pairs = conversation.likely_causes
    causes = causes_by_label(conversation, conversation.spans_and_other_pairs if pairs is None else pairs)
    lines = []
    for utterance in conversation.utterances:
        emotion, probability = _emotion(utterance, min_probability)
        lines.append(Line(utterance, emotion, probability, _likeliest(causes.get((utterance.id, emotion or ""), []))))
    return lines


def causes_by_label(conversation: Conversation, pairs: Sequence[Pair]) -> dict[tuple[str, str], list[Cause]]:
    """The causes of each (utterance id, emotion), likeliest first."""
    place = {utterance.id: at for at, utterance in enumerate(conversation.utterances)}
    causes = defaultdict(list)
    for pair in sorted(dict.fromkeys(pairs), key=lambda pair: -(pair.probability or 0)):
        if pair.emotion != NEUTRAL and pair.cause in place:
            at = place[pair.cause]
            span = pair.span if pair.span and pair.span[0] < pair.span[1] else None
            causes[pair.utterance, pair.emotion].append(Cause(at, conversation.utterances[at], span, pair.probability))
    return dict(causes)


def emotions_in(conversations: Sequence[Conversation]) -> tuple[str, ...]:
    """Every emotion other than neutral that a line could show, at any bar."""
    names = {name for _, u in rows(conversations) for name in u.probabilities or [u.emotion] if name}
    return tuple(sorted(names - {NEUTRAL}))


def conversation_names(conversations: Sequence[Conversation]) -> list[str]:
    """The ids, after their splits if any of them repeats."""
    repeat = ids_repeat(conversations)
    return [f"{c.split}/{c.id}" if repeat else c.id for c in conversations]


def ids_repeat(conversations: Sequence[Conversation]) -> bool:
    return len({c.id for c in conversations}) < len(conversations)


def _emotion(utterance: Utterance, min_probability: float) -> tuple[str | None, float | None]:
    chances = utterance.probabilities
    if not chances:
        return utterance.emotion, None
    likeliest = max((name for name in chances if name != NEUTRAL), key=chances.__getitem__, default=NEUTRAL)
    if chances[likeliest] >= min_probability and chances[likeliest] > 0:
        return likeliest, chances[likeliest]
    return NEUTRAL, chances.get(NEUTRAL)


def _likeliest(causes: Sequence[Cause]) -> tuple[Cause, ...]:
    further = (cause for cause in causes[1:] if cause.probability is None or cause.probability > _FURTHER_CAUSE)
    return (*causes[:1], *further)
