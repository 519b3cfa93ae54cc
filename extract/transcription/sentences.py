"""Timed words to timed sentences."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from emocause.data.readers.speech import ends_in_a_stop

LONG_PAUSE = 1.5  # seconds of silence that end a sentence, with or without a full stop
SHORT_PAUSE = 0.1
LONGEST = 30.0  # seconds; Whisper sometimes leaves out all punctuation
_INITIAL = re.compile(r"\b[A-HJ-Z]\.$")
_SOUND = re.compile(r"\[[^\]]*\]|\([^)]*\)|\*[^*]*\*|♪[^♪]*♪?")  # Whisper learned "[Music]" from subtitles


@dataclass(frozen=True)
class Word:
    text: str  # with the space before it, in languages that have one
    start: float
    end: float
    opens_line: bool = False  # it is the first of one of Whisper's own segments


@dataclass(frozen=True)
class Sentence:
    text: str
    start: float
    end: float
    speaker: str = ""


def sentences(words: Sequence[Word], speaker: str = "") -> list[Sentence]:
    """Of one voice. What holds nothing but a sound's name or punctuation is left out."""
    found = []
    for group in _grouped(words):
        for part in _bounded(group):
            text = "".join(word.text for word in part).strip()
            if re.search(r"\w", _SOUND.sub("", text)):
                found.append(Sentence(text, part[0].start, part[-1].end, speaker))
    return found


def _grouped(words: Sequence[Word]) -> Iterator[Sequence[Word]]:
    first = 0
    for at in range(1, len(words) + 1):
        if at == len(words) or _ends_sentence(words[at - 1], words[at]):
            yield words[first:at]
            first = at


def _ends_sentence(word: Word, following: Word) -> bool:
    if following.start - word.end >= LONG_PAUSE:
        return True
    if word.text[-1:].isalpha():  # where Whisper leaves out punctuation, it still starts a sentence with a capital
        capital = following.text.lstrip()[:1].isupper() and not re.match(r" I\b", following.text)
        return capital and following.opens_line and following.start - word.end >= SHORT_PAUSE
    runs_on = _INITIAL.search(word.text) or following.text.lstrip()[:1].islower()
    return ends_in_a_stop(word.text) and not runs_on


def _bounded(words: Sequence[Word]) -> list[Sequence[Word]]:
    """Cut at the longest pause, and among equal pauses nearest the middle, until no part is too long."""
    if len(words) == 1 or words[-1].end - words[0].start <= LONGEST:
        return [words]

    def merit(at: int) -> tuple[float, float]:
        return round(words[at].start - words[at - 1].end, 1), -abs(at - len(words) / 2)

    cut = max(range(1, len(words)), key=merit)
    return _bounded(words[:cut]) + _bounded(words[cut:])
