"""The rows of the summary's tables.

`counts` holds the number of lines that show each emotion. Fields with no repr lead the page to a place, and are left
out of a DataFrame.
"""

from collections import Counter
from dataclasses import dataclass, field

type Place = tuple[int, int]
"""The positions of a conversation among those summarised, and of a line in it."""


@dataclass(frozen=True)
class StrongCause:
    """`probability` is P(emotion) × P(cause | emotion)."""

    emotion: str
    words: str
    probability: float | None
    conversation: str
    cause: str
    cause_speaker: str
    utterance: str
    speaker: str
    place: Place = field(repr=False)
    felt_place: Place = field(repr=False)


@dataclass(frozen=True)
class Outcome:
    """How a conversation went, for whom, and why."""

    conversation: str
    lines: int
    negative: int
    worst_for: str | None  # the speaker with most negative lines
    cause: str | None  # the words of `why`, the strongest cause of those lines
    ended: str  # the last emotion in its closing lines, or neutral
    ended_by: str | None
    counts: Counter[str]
    place: Place = field(repr=False)
    why: StrongCause | None = field(repr=False)
    end_place: Place = field(repr=False)


@dataclass(frozen=True)
class Speaker:
    speaker: str
    lines: int
    negative: int
    counts: Counter[str]


@dataclass(frozen=True)
class Influence:
    """The lines of `speaker` whose emotion has a cause in the words of `cause_speaker`, who may be the same."""

    cause_speaker: str
    speaker: str
    lines: int
    negative: int
    counts: Counter[str]


@dataclass(frozen=True)
class Stretch:
    """A step of a long conversation's timeline, from the utterance `first` to `last`."""

    conversation: str
    first: str
    last: str
    start: float | None
    lines: int
    negative: int
    counts: Counter[str]
    place: Place = field(repr=False)
