"""Emotion labels as files spell them, to the names that are trained on and scored."""

import re
import unicodedata
from collections.abc import Mapping
from functools import lru_cache

from emocause.data.corpus import NEUTRAL
from emocause.data.readers.source import Source
from emocause.data.readers.values import identifier

_NO_EMOTION = ("none", "no", "no emotion", "no_emotion", "no-emotion", "neu", "neut", "ntr", "nothing")
_NO_LABEL = ("n/a", "n.a.", "na", "#n/a", "<na>", "nan", "null", "nil", "xxx", "tbd", "todo", "unk", "unknown")
_USUAL = {
    **dict.fromkeys(_NO_EMOTION, NEUTRAL),
    **dict.fromkeys((*_NO_LABEL, "unlabelled", "unlabeled", "undefined", "missing", "not applicable"), ""),
    "ang": "anger",
    "dis": "disgust",
    "exc": "excitement",
    "fea": "fear",
    "fru": "frustration",
    "hap": "happiness",
    "oth": "other",
    "sur": "surprise",
}


def emotion(source: Source, value: object, names: Mapping[str, str] | None = None) -> str | None:
    """None means unlabelled. `names` are a corpus's own spellings; --emotion may name either side of them."""
    written = _plain(identifier(value))
    if written in source.emotions:
        chosen = source.emotions[written]
        return _USUAL.get(chosen, chosen) or None
    usual = (names or {}).get(written, _USUAL.get(written, written))
    if usual.removeprefix("-").isdecimal():
        raise ValueError(f'the emotion "{usual}" is a number. Name each one, as in --emotion {usual}={NEUTRAL}.')
    if not any(character.isalnum() for character in usual) and (usual.isascii() or usual in "–—"):
        return None
    return source.emotions.get(usual, usual) or None


@lru_cache
def _plain(label: str) -> str:
    return re.sub(r"^(\w+)\.$", r"\1", unicodedata.normalize("NFKC", label).lower())


def has_causes(name: str | None) -> bool:
    return name not in (None, NEUTRAL)
