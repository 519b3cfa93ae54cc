"""Conversations and their labels. A prediction has the same types as a gold corpus."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from emocause.runtime.arguments import listed
from emocause.runtime.errors import InputError
from emocause.runtime.files import digest
from emocause.runtime.wording import counted

NEUTRAL = "neutral"
ECF_EMOTIONS = ("anger", "disgust", "fear", "joy", "sadness", "surprise")
UNKNOWN_SPEAKER = -1
HELD_OUT = ("test", "official")  # the splits that nothing learns from unless it is told to

RECORDING = "*"
"""Before the subtitle file's name, stands for the recording that --media names for it."""

type Key = tuple[str, str, str]
"""What names a row everywhere: split, conversation id, utterance id."""


@dataclass(frozen=True, slots=True)
class Media:
    """The names by which a corpus refers to an utterance's recording."""

    file: str = ""  # a path, cut by `start` and `end` where they are given
    competition: str = ""  # dia12utt3.mp4
    meld: str = ""  # train_dia12_utt3
    episode: str = ""  # S01E04, cut by `start` and `end`
    start: float | None = None
    end: float | None = None


@dataclass(frozen=True, slots=True)
class Clip:
    """The file in which an utterance's recording was found, or should have been."""

    path: str
    start: float | None = None
    end: float | None = None
    digest: str = ""  # of the file's content; empty when the file is missing
    stamp: str = ""  # size and modification time, which spare hashing an unchanged file again

    @property
    def size(self) -> int:
        return int(self.stamp.partition(":")[0] or 0)


@dataclass(frozen=True, slots=True)
class Utterance:
    id: str
    speaker: str = ""
    text: str = ""
    emotion: str | None = None
    media: Media = Media()
    clip: Clip | None = None
    probabilities: Mapping[str, float] | None = field(default=None, hash=False)  # of each emotion, in a prediction
    unchecked: bool = field(default=False, compare=False)  # a prediction's row that was read back as it was written

    @property
    def letters(self) -> str:
        """The text less spaces, punctuation and case, in which files of one corpus often differ."""
        return re.sub(r"[\W_]+", "", self.text).lower()

    def has_letters_of(self, other: Utterance) -> bool:
        return self.text == other.text or self.letters == other.letters


@dataclass(frozen=True, slots=True)
class Pair:
    """`utterance` shows `emotion` because of the utterance `cause`.

    `span` counts the cause's white-space-separated words from 0, and excludes its end.
    """

    utterance: str
    emotion: str
    cause: str
    span: tuple[int, int] | None = None
    probability: float | None = None
    approximate: bool = False  # a gold span that the official rule does not find, and so scores as empty


@dataclass(frozen=True, slots=True)
class Conversation:
    """`pairs` are the labels of Subtask 2 and `spans` those of Subtask 1; None means not labelled.

    A prediction's pairs hedge between emotions, and their probability is P(emotion) × P(cause | emotion). Its
    `likely_causes` are for people to read: for each utterance, the causes of its likeliest emotion other than neutral,
    likeliest first, each with P(cause | emotion).
    """

    split: str
    id: str
    utterances: tuple[Utterance, ...]
    pairs: tuple[Pair, ...] | None = None
    spans: tuple[Pair, ...] | None = None
    folder: str = ""  # of the table that it came from, where relative media paths start
    likely_causes: tuple[Pair, ...] | None = None
    sources: tuple[str, ...] = field(default=(), compare=False)  # the absolute paths of the files that it was read from
    label_sources: tuple[str, ...] = field(default=(), compare=False)  # those of them that had labels for it
    media_places: tuple[str, ...] = field(default=(), compare=False)  # the folders or files that --media named for it

    @property
    def causes(self) -> tuple[Pair, ...] | None:
        """The utterance-level pairs, taken from the spans where there is nothing else."""
        if self.pairs is not None or self.spans is None:
            return self.pairs
        return tuple(dict.fromkeys(Pair(p.utterance, p.emotion, p.cause) for p in self.spans))

    @property
    def labels(self) -> tuple[object, ...]:
        """All that training reads of it beside its stores' rows, for telling whether a result is still valid."""
        return self.id, self.pairs, self.spans, [(u.id, u.speaker, u.text, u.emotion) for u in self.utterances]

    @property
    def spans_and_other_pairs(self) -> list[Pair]:
        """The spans, and then the pairs that have none."""
        with_span = {(p.utterance, p.emotion, p.cause) for p in self.spans or ()}
        others = (p for p in self.pairs or () if (p.utterance, p.emotion, p.cause) not in with_span)
        return [*(self.spans or ()), *others]

    @property
    def text_digest(self) -> str:
        """By which a tuned model knows it again, under any id."""
        return digest([u.text for u in self.utterances])[:16]

    def without_labels(self) -> Conversation:
        utterances = tuple(replace(u, emotion=None, unchecked=False) for u in self.utterances)
        return replace(self, utterances=utterances, pairs=None, spans=None, label_sources=())

    def key(self, utterance: Utterance) -> Key:
        return self.split, self.id, utterance.id

    def words(self, pair: Pair) -> str:
        """The words of a pair's span."""
        text = next((u.text for u in self.utterances if u.id == pair.cause), "")
        return " ".join(text.split()[slice(*pair.span)]) if pair.span else ""


def rows(conversations: Iterable[Conversation]) -> Iterator[tuple[Key, Utterance]]:
    for conversation in conversations:
        for utterance in conversation.utterances:
            yield conversation.key(utterance), utterance


def speaker_numbers(speakers: Iterable[str]) -> list[int]:
    """Speakers numbered as they first appear, and UNKNOWN_SPEAKER for those with no name."""
    numbers: dict[str, int] = {}
    return [numbers.setdefault(name.casefold(), len(numbers)) if name else UNKNOWN_SPEAKER for name in speakers]


def splits(conversations: Iterable[Conversation]) -> list[str]:
    return list(dict.fromkeys(c.split for c in conversations))


def emotion_names(conversations: Iterable[Conversation]) -> tuple[str, ...]:
    """The labels in use, with neutral always there and first."""
    found = {u.emotion for c in conversations for u in c.utterances if u.emotion}
    return (NEUTRAL, *sorted(found - {NEUTRAL}))


def select(conversations: Sequence[Conversation], names: Sequence[str], source: object) -> list[Conversation]:
    """The conversations of the named splits; with no names, `test` if it exists, else all of them."""
    known = splits(conversations)
    wanted = [split_name(name) for name in listed(names)] or (["test"] if "test" in known else known)
    for name in wanted:
        if name not in known:
            raise InputError(f'{source} has no split "{name}". Choose from: {", ".join(known)}.')
    return [c for c in conversations if c.split in wanted]


def describe_size(conversations: Sequence[Conversation]) -> str:
    utterances = sum(len(c.utterances) for c in conversations)
    return f"{counted(len(conversations), 'conversation')}, {counted(utterances, 'utterance')}"


def describe_choice(chosen: Sequence[Conversation], every: Sequence[Conversation]) -> str:
    """What a run takes of a corpus, and what it leaves out."""
    counts = describe_size(chosen)
    taken = splits(chosen)
    left_out = Counter(c.split for c in every if c.split not in taken)
    if not left_out:
        return f"all of it ({counts})"
    others = ", ".join(f'"{split}" ({count:,})' for split, count in left_out.items())
    names = ", ".join(f'"{split}"' for split in taken)
    return f"the {'split' if len(taken) == 1 else 'splits'} {names} ({counts}), and leaving out {others}"


def split_name(name: str) -> str:
    name = name.strip().lower()
    return "dev" if name in ("valid", "validation", "val") else name


def split_in_name(name: str) -> str | None:
    """The split that a whole word of a file's or folder's name stands for."""
    found = [split_name(word) for word in re.findall(r"[a-z]+", name.lower())]
    return next((word for word in reversed(found) if word in ("train", "dev", "test", "official")), None)


def only_meld_part(conversations: Iterable[Conversation]) -> str | None:
    """The split of MELD's that all the clips are from, if they are from one. Its clips' names repeat in each."""
    parts = {u.media.meld.partition("_")[0] for _, u in rows(conversations)} - {""}
    return parts.pop() if len(parts) == 1 else None


def episode_name(season: str, episode: str) -> str:
    return f"S{int(season):02}E{int(episode):02}"


def windows(length: int, core: int, before: int, after: int) -> list[tuple[range, range]]:
    """Cover `length` items with (seen, owned) ranges. Each item is owned once, and seen with its context."""
    if length <= before + core + after:
        return [(range(length), range(length))]
    return [
        (range(max(0, at - before), min(length, at + core + after)), range(at, min(length, at + core)))
        for at in range(0, length, core)
    ]
