"""What speech recognisers write: the JSON, TSV and timed text of Whisper, WhisperX and their ports."""

import math
import re
from typing import Any

from emocause.data.corpus import Conversation
from emocause.data.readers import cues, records
from emocause.data.readers.source import Faults, Source, clean
from emocause.data.readers.speech import split_sentences
from emocause.data.readers.turns import Turn
from emocause.data.readers.values import are_milliseconds, objects, seconds

_LISTS = ("segments", "chunks", "transcription")  # Whisper's name, that of transformers, and whisper.cpp's
_SEGMENT_KEYS = {"id", "seek", "start", "end", "duration", "speaker", "text", "words", "tokens", "temperature"}
_SEGMENT_KEYS |= {"avg_logprob", "compression_ratio", "no_speech_prob", "confidence"}
_TEXT_KEYS = {"text", "task", "language", "duration", "usage", "logprobs", "words"}
_TIME = r"\d[\d:.,]{0,14}"
_TIMED_LINE = re.compile(rf"\[({_TIME})s? ?-{{1,2}}> ?({_TIME})s?\]\s*(.*)")
_CONSOLE_NOTICE = re.compile(r"Detect(?:ing|ed) language|whisper_\w+:|main:|system_info:|.*Warning: |\s*warnings\.warn")


def recognises_json(source: Source) -> bool:
    return _segments(source) is not None


def _segments(source: Source) -> Any:
    """Some programs write the list alone, and OpenAI's service by default only the text."""
    document = source.document
    if isinstance(document, list):
        keys = {key for item in document[:10] if isinstance(item, dict) for key in item}
        return document if {"start", "text"} <= keys <= _SEGMENT_KEYS else None
    if not isinstance(document, dict):
        return None
    lists = _LISTS if "text" not in document else (*_LISTS, "utterances")  # AssemblyAI has both
    if found := [document[key] for key in lists if isinstance(document.get(key), list)]:
        return found[0]
    if source.suffix == ".json" and isinstance(document.get("text"), str) and document.keys() <= _TEXT_KEYS:
        return [{"text": text} for text in split_sentences(document["text"])]
    return None


def read_json(source: Source) -> list[Conversation]:
    faults, found = Faults(source), []
    with faults.at(""):
        segments = objects({"segments": _segments(source)}, "segments")
        per_second = 1000 if are_milliseconds(segments) else 1
        for number, segment in enumerate(segments, 1):
            with faults.at(f"segment {number}"):
                found.append(_segment(f"segment {number}", segment, per_second))
    faults.check()
    return cues.read(source, found)


def _segment(place: str, segment: dict[str, Any], per_second: int) -> Turn:
    if "text" not in segment:
        raise ValueError('it has no "text". Give each segment "start", "end" and "text".')
    if isinstance(offsets := segment.get("offsets"), dict):
        return _cue(place, segment | {"start": offsets.get("from"), "end": offsets.get("to")}, per_second=1000)
    if isinstance(times := segment.get("timestamp"), list):
        return _cue(place, segment | dict(zip(("start", "end"), times)))
    if "end" not in segment and (duration := seconds(segment.get("duration"))):  # as YouTube's transcripts have it
        return _cue(place, segment | {"end": (seconds(segment.get("start")) or 0) + duration})
    # WhisperX writes NaN for the times of what it could not align.
    known = {key: value for key, value in segment.items() if not (isinstance(value, float) and math.isnan(value))}
    return _cue(place, known, per_second)


def _cue(place: str, cells: dict[str, Any], per_second: int = 1) -> Turn:
    start, end = seconds(cells.get("start")), seconds(cells.get("end"))
    turn = Turn(place, clean(cells.get("speaker")), [clean(cells.get("text"))])
    if start is not None:
        turn.start = start / per_second
        turn.end = None if end is None else max(start, end) / per_second
    return turn


def recognises_table(source: Source) -> bool:
    """It has these columns alone, and counts in milliseconds."""
    if records.delimited_columns(source) - {"speaker"} != {"start", "end", "text"}:
        return False
    return are_milliseconds([cells for table in records.tables(source) for _, cells in table.rows])


def read_table(source: Source) -> list[Conversation]:
    faults, found = Faults(source), []
    for table in records.tables(source):
        for place, cells in table.rows:
            with faults.at(place):
                found.append(_cue(place, cells, per_second=1000))
    faults.check()
    return cues.read(source, found)


def recognises_text(source: Source) -> bool:
    lines = [line for line in source.lines if line and not _CONSOLE_NOTICE.match(line)]
    return 2 * sum(bool(_TIMED_LINE.match(line.strip())) for line in lines) > len(lines)


def read_text(source: Source) -> list[Conversation]:
    faults = Faults(source)
    found: list[Turn] = []
    for number, line in enumerate(source.lines, 1):
        with faults.at(f"line {number}"):
            if timed := _TIMED_LINE.match(line.strip()):
                found.append(_cue(f"line {number}", dict(zip(("start", "end", "text"), timed.groups()))))
            elif found and line and not _CONSOLE_NOTICE.match(line):
                raise ValueError('expected times and text, as in "[00:01.000 --> 00:03.000] Hello." Mend or remove it.')
    faults.check()
    return cues.read(source, found)
