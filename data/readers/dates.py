"""The dates in a table's column, as numbers by which its rows can be ordered."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime

_EPOCH = re.compile(r"\d{10}(?:\d{3})?(?:\.\d{1,9})?")
_ISO = re.compile(r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d.{0,20}")
_LOCAL = re.compile(r"(\d\d?)[./-](\d\d?)[./-](\d{4}|\d\d),? (\d\d?):(\d\d)(?::(\d\d))?\s?([AP]M)?", re.IGNORECASE)


def is_date(cell: str) -> bool:
    """With a time of day."""
    return any(pattern.fullmatch(cell) for pattern in (_EPOCH, _ISO, _LOCAL))


def moments(cells: Sequence[str]) -> list[float]:
    """Empty unless every cell is a date, and it does not matter to their order whether days or months come first."""
    readings = []
    for day_first in (True, False):
        with suppress(ValueError):
            readings.append([_moment(cell, day_first) for cell in cells])
    orders = {tuple(sorted(range(len(cells)), key=reading.__getitem__)) for reading in readings}
    return readings[0] if len(orders) == 1 else []


def _moment(cell: str, day_first: bool) -> float:
    if _EPOCH.fullmatch(cell):
        return float(cell)
    if _ISO.fullmatch(cell):
        moment = datetime.fromisoformat(cell.removesuffix(" UTC"))
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    if not (found := _LOCAL.fullmatch(cell)):
        raise ValueError(f'"{cell}" is not a date.')
    first, second, year, hour, minute, seconds = (int(part or 0) for part in found.groups()[:6])
    if found[7]:
        hour = hour % 12 + (12 if found[7].upper() == "PM" else 0)
    day, month = (first, second) if day_first else (second, first)
    return datetime(year + 2000 * (year < 100), month, day, hour, minute, seconds, tzinfo=UTC).timestamp()
