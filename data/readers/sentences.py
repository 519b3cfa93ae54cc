"""Joining the pieces of a sentence that was cut across cues or lines."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from emocause.data.readers.speech import SENTENCE_BREAK, ends_sentence
from emocause.data.readers.turns import Turn

MAX_WORDS = 80
MAX_SECONDS = 30.0
MAX_GAP = 3.0  # seconds of silence inside a sentence
_NO_PAUSE = 0.5  # seconds
_MAX_INTERJECTIONS = 3
_SHORT_REMARK = 4  # words, which people type with no full stop
_LONG_ENOUGH = 25  # words, after which an utterance ends with its sentence even in the middle of a cue
_PUNCTUATED = 0.1  # the least share of pieces with a full stop, in a file that uses them
_ELLIPSES = ("...", "…")


@dataclass(frozen=True)
class Piece:
    turn: Turn
    opens: bool = False  # a dash says that somebody else starts here


def sentences(pieces: Sequence[Piece]) -> list[Turn]:
    """Where a file has no punctuation, nothing says where sentences end, and its pieces stay as they are."""
    stops = sum(ends_sentence(p.turn.text) or bool(SENTENCE_BREAK.search(p.turn.text)) for p in pieces)
    if stops < _PUNCTUATED * len(pieces):
        return [piece.turn for piece in pieces]
    turns: list[Turn] = []
    for piece in pieces:
        if turns and not piece.opens and _continues(turns[-1], piece.turn):
            turns[-1:] = _joined(turns[-1], piece.turn)
        elif (at := _talked_over(turns, piece.turn)) is not None:
            turns[at], *rest = _joined(turns[at], piece.turn)
            turns += rest
        else:
            turns.append(piece.turn)
    return turns


def _talked_over(turns: Sequence[Turn], turn: Turn) -> int | None:
    """The position of the sentence that `turn` carries on with no pause, while others put in a word."""
    recent = reversed(range(max(0, len(turns) - _MAX_INTERJECTIONS - 1), len(turns)))
    at = next((at for at in recent if turn.speaker and turns[at].speaker == turn.speaker), None)
    if at is None or turn.start is None or (end := turns[at].end) is None:
        return None
    others_overlap = all((other.start or 0) < end for other in turns[at + 1 :])
    return at if others_overlap and turn.start - end <= _NO_PAUSE and _continues(turns[at], turn) else None


def _continues(first: Turn, second: Turn) -> bool:
    before, after = first.text, second.text
    if second.speaker not in ("", first.speaker) or before.count(" ") + after.count(" ") + 2 > MAX_WORDS:
        return False
    if first.start is None or first.end is None or second.start is None or second.end is None:
        # With no times to go by, the words must show it.
        is_cut_before_i = after.startswith(("I ", "I'")) and before.count(" ") >= _SHORT_REMARK
        runs_on = after[:1].islower() or is_cut_before_i or before.endswith(",")
        return runs_on and not ends_sentence(before)
    if second.start - first.end > MAX_GAP or second.end - first.start > MAX_SECONDS:
        return False
    if before.endswith(_ELLIPSES):
        return after.startswith(_ELLIPSES) or after[:1].islower()
    return not ends_sentence(before)


def _joined(first: Turn, second: Turn) -> list[Turn]:
    before, after = first.text, second.text
    if after.startswith(_ELLIPSES):  # they mark the cut, and are no hesitation
        before, after = before.rstrip(".…"), after.lstrip(".… ")
    end = None if second.end is None else max(first.end or 0, second.end)
    breaks = [found.end() for found in SENTENCE_BREAK.finditer(after)]
    if not breaks or ends_sentence(after) or before.count(" ") + after.count(" ") < _LONG_ENOUGH:
        return [replace(first, parts=[before, after], end=end)]
    cut, time = breaks[-1], None
    if second.start is not None and second.end is not None:
        time = round(second.start + (second.end - second.start) * cut / len(after), 3)
    return [
        replace(first, parts=[before, after[:cut]], end=time),
        replace(second, speaker=first.speaker, parts=[after[cut:].strip()], start=time),
    ]
