"""A conversation as both pages draw it: rows of text, each with labels that point at the words of their causes."""

import itertools
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from emocause.data.corpus import Conversation, Utterance
from emocause.eval.shown import Cause, conversation_names


@dataclass(frozen=True, slots=True)
class Label:
    """An emotion of one line. The last three fields are for the score report."""

    emotion: str
    probability: float | None
    causes: Sequence[Cause]
    shown: bool = True  # when the page opens
    side: str = ""
    differs: bool = False  # from the emotion that the other side gives the line
    cause_faults: Mapping[Cause, str] = field(default_factory=dict)

    @property
    def is_wrong(self) -> bool:
        return self.differs or bool(self.cause_faults)


@dataclass(frozen=True, slots=True)
class Piece:
    """A run of words, and the keys of the labels whose causes take them in."""

    words: str
    keys: Sequence[int]
    shown: bool


@dataclass(frozen=True, slots=True)
class ShownRow:
    """`labels` are by a key that no other label of the conversation has."""

    utterance: Utterance
    pieces: Sequence[Piece]
    labels: Mapping[int, Label]

    @property
    def shown(self) -> bool:
        return any(label.shown for label in self.labels.values())


@dataclass(frozen=True, slots=True)
class Dialogue:
    number: int  # its position on the page
    name: str
    conversation: Conversation
    rows: Sequence[ShownRow]


type LabelsByLine = Sequence[Sequence[Label]]
"""Those of each utterance of a conversation."""


def dialogues(conversations: Sequence[Conversation], labels: Sequence[LabelsByLine]) -> list[Dialogue]:
    named = enumerate(zip(conversation_names(conversations), conversations, labels))
    return [Dialogue(number, name, c, _rows(c, own)) for number, (name, c, own) in named]


def _rows(conversation: Conversation, labels: LabelsByLine) -> list[ShownRow]:
    keys = itertools.count()
    keyed = [{next(keys): label for label in own} for own in labels]
    by_key = {key: label for own in keyed for key, label in own.items()}
    causing = defaultdict(list)
    for key, label in by_key.items():
        for cause in label.causes:
            causing[cause.at].append((key, cause))
    shown = {key for key, label in by_key.items() if label.shown}
    return [ShownRow(u, _pieces(u.text, causing[at], shown), keyed[at]) for at, u in enumerate(conversation.utterances)]


def _pieces(text: str, causes: Sequence[tuple[int, Cause]], shown: set[int]) -> list[Piece]:
    """The text, cut wherever a cause starts or ends. A space goes with the words around it only if both are marked."""
    words = text.split()
    spans = [(key, *(cause.span or (0, len(words)))) for key, cause in causes]
    edges = sorted({0, len(words), *(min(edge, len(words)) for _, start, end in spans for edge in (start, end))})

    def piece(content: str, first: int, last: int) -> Piece:
        keys = [key for key, start, end in spans if start <= first and last < end]
        return Piece(content, keys, not shown.isdisjoint(keys))

    pieces = []
    for start, end in itertools.pairwise(edges):
        if start:
            pieces.append(piece(" ", start - 1, start))
        pieces.append(piece(" ".join(words[start:end]), start, end - 1))
    return pieces
