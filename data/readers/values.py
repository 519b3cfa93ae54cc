"""The values that every layout spells alike: ids, times, spans and JSON lists. Bad ones raise ValueError."""

import re
import statistics
import string
from collections.abc import Container, Iterable, Mapping
from typing import Any

from emocause.data.readers.source import clean

NO_SPAN = (0, 0)
_EDGES = string.punctuation + string.whitespace
_MAX_ID = 500  # characters
_TIME = re.compile(r"(\d{1,9}:){0,2}(\d{1,9}([.,]\d*)?|[.,]\d+)([eE][-+]?\d\d?)?")
_TIMECODE = re.compile(r"(\d\d)[:;](\d\d)[:;](\d\d)[:;](\d\d)")
_FRAMES_PER_SECOND = 30  # a timecode does not state its rate. At 24 or 25, this is under 0.2 s out.
_SLOWEST_WORD = 20  # seconds. Speech takes about 0.4 s a word, which is 400 in milliseconds.


def identifier(value: object) -> str:
    """Spreadsheets and pandas write the id 3 as 3.0."""
    text = clean(value)
    return text[:-2] if text.endswith(".0") and text[:-2].isdecimal() else text


def leading_id(text: str, known: Container[str]) -> str | None:
    """The longest known id that `text` starts with, up to an underscore or its end."""
    start = text[:_MAX_ID]
    while start not in known:
        if "_" not in start:
            return None
        start = start.rpartition("_")[0]
    return start


def objects(item: Any, key: str) -> list[dict[str, Any]]:
    """The list of JSON objects that `item` holds under `key`."""
    found = item.get(key) if isinstance(item, dict) else None
    if not isinstance(found, list) or not all(isinstance(member, dict) for member in found):
        raise ValueError(f'expected "{key}", a list of objects.')
    return found


def seconds(value: object) -> float | None:
    """12.5, 12,5, 0:15:52,368, 15:52.368, or a video editor's 00:15:52:11."""
    text = clean(value)
    if not text:
        return None
    if timecode := _TIMECODE.fullmatch(text):
        hours, minutes, whole, frames = map(int, timecode.groups())
        return round(3600 * hours + 60 * minutes + whole + min(frames / _FRAMES_PER_SECOND, 0.99), 6)
    if not _TIME.fullmatch(text):
        raise ValueError(f'"{text}" is not a time. Write seconds (12.5) or hours:minutes:seconds (0:00:12.5).')
    parts = reversed(text.replace(",", ".").split(":"))
    return round(sum(float(part) * 60**power for power, part in enumerate(parts)), 6)


def are_milliseconds(rows: Iterable[Mapping[str, Any]]) -> bool:
    """Whether a table's rows have whole numbers for times, at a pace that nobody speaks at in seconds."""
    paces = []
    for row in rows:
        start, end, text = row.get("start"), row.get("end"), row.get("text")
        first, last = _whole_number(start), _whole_number(end)
        if first is not None and last is not None and text:
            paces.append((last - first) / (str(text).count(" ") + 1))
        elif start and end and text:
            return False
    return bool(paces) and statistics.median(paces) > _SLOWEST_WORD


def _whole_number(cell: object) -> float | None:
    try:
        number = float(str(cell).replace(",", "."))
    except ValueError:
        return None
    return number if number.is_integer() else None


def official_span(words: str, text: str) -> tuple[int, int]:
    """Where `words` first stand in `text`, by the official rule, which assumes that punctuation is set apart."""
    return _find(words.strip(_EDGES).split(), text.split())


def copied_span(words: str, text: str) -> tuple[int, int]:
    """As people copy whole words: `lunch` matches `lunch.`."""

    def bare(some: str) -> list[str]:
        return [word.strip(_EDGES + "“”‘’…") for word in some.split()]

    span = _find(bare(words.strip(_EDGES)), bare(text))
    return span if span != NO_SPAN else _find(words.split(), text.split())


def nearest_span(words: str, text: str) -> tuple[int, int]:
    """As `copied_span`, or else the words that a selection of characters reaches into."""
    span = copied_span(words, text)
    selected = words.strip(_EDGES)
    if span != NO_SPAN or not selected or selected not in text:
        return span
    start = text.count(" ", 0, text.index(selected))
    return start, start + len(selected.split())


def _find(wanted: list[str], present: list[str]) -> tuple[int, int]:
    text = f" {' '.join(present)} "
    at = text.find(f" {' '.join(wanted)} ")
    if at < 0 or not wanted:
        return NO_SPAN
    start = text.count(" ", 0, at)
    return start, start + len(wanted)
