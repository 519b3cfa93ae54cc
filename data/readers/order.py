"""Putting the rows of a table back in the order in which they were said, where it was sorted by something else."""

import itertools
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from typing import Any

from emocause.data.readers import dates
from emocause.data.readers.records import Record, Table, cell_text
from emocause.data.readers.values import identifier, seconds

_MIN_ROWS = 6  # fewer may be in the order of some column by chance
_NUMBERED = re.compile(r"(.*\D|)(\d{1,20})")
_TURN_COLUMNS = ("turn", "turnid", "turnindex", "turnnumber", "seq", "sequence")
_DATE_COLUMN = re.compile(
    r"(?:created|sent|message|posted)?(?:at|on|date|time|datetime|timestamp)(?:utc|ms)?|created|sent"
)


def restored(table: Table, was_predicted: bool) -> list[Record]:
    """Ids need not ascend, so they decide only where the table shows that it was sorted. Dates always decide."""
    if "utterance" not in table.columns and {"causes", "spans"} & set(table.columns):
        return table.rows  # its causes count the rows as they stand
    groups: dict[tuple[str, str], list[Record]] = defaultdict(list)
    for row in table.rows:
        groups[_conversation(row)].append(row)
    is_sorted = cache(lambda: _was_sorted(table, [*groups.values()], was_predicted))
    ordered = [_in_order(rows, table.columns, is_sorted, was_predicted) for rows in groups.values()]
    return table.rows if ordered == [*groups.values()] else [row for rows in ordered for row in rows]


def _in_order(
    rows: list[Record], columns: Sequence[str], is_sorted: Callable[[], bool], was_predicted: bool
) -> list[Record]:
    """One conversation's. They stay as they are if their ids, starts or dates already rise."""
    date_column = next((name for name in columns if _DATE_COLUMN.fullmatch(name)), "")
    id_column = next((name for name in ("utterance", *_TURN_COLUMNS) if name in columns), "")
    numbers, moments = _numbers(_cells(rows, id_column)), dates.moments(_cells(rows, date_column))
    telling = [keys for keys in (numbers, _starts(rows), moments) if len(set(keys)) > 1]
    if not telling or any(keys == sorted(keys) for keys in telling):
        return rows
    has_no_gaps = bool(numbers) and max(numbers) - min(numbers) + 1 == len(numbers)
    keys = telling[0] if is_sorted() or (was_predicted and has_no_gaps) else moments
    if len(set(keys)) < 2:
        return rows
    places = list(range(len(rows)))
    if keys == sorted(keys, reverse=True):  # newest first, and so within one minute too
        places.reverse()
    return [rows[at] for at in sorted(places, key=keys.__getitem__)]


def _was_sorted(table: Table, groups: Sequence[Sequence[Record]], was_predicted: bool) -> bool:
    if len(table.rows) < _MIN_ROWS and not was_predicted:
        return False
    stretches = sum(1 for _ in itertools.groupby(table.rows, _conversation))
    are_interleaved = stretches > len(groups)
    return are_interleaved or _is_sorted_by_a_column(table, groups)


def _conversation(row: Record) -> tuple[str, str]:
    """EmoryNLP has a scene of an episode in the place of a conversation's id."""
    _, cells = row
    names = ("conversation",) if "conversation" in cells else ("season", "episode", "sceneid")
    return cell_text(cells.get("split")), " ".join(cell_text(cells.get(name)) for name in names)


def _cells(rows: Sequence[Record], column: str) -> list[str]:
    return [cell_text(cells.get(column)) for _, cells in rows] if column else []


def _numbers(ids: Sequence[str]) -> list[float]:
    """Of ids that differ only in the number that they end with. Empty for others."""
    with suppress(ValueError):
        found = [_NUMBERED.fullmatch(identifier(name)[:100]) for name in ids]
        if len({match[1] if match else None for match in found}) == 1:
            return [int(match[2]) for match in found if match]
    return []


def _starts(rows: Sequence[Record]) -> list[float]:
    """Empty unless all the rows have one, in the same recording."""
    with suppress(ValueError):
        starts = [start for cell in _cells(rows, "start") if (start := seconds(cell)) is not None]
        if len(starts) == len(rows) and len(set(_cells(rows, "media"))) == 1:
            return starts
    return []


def _is_sorted_by_a_column(table: Table, groups: Sequence[Sequence[Record]]) -> bool:
    if max(map(len, groups), default=0) < 3:  # any two rows are in some order
        return False
    keys: tuple[Callable[[str], Any], ...] = (float, str.casefold, lambda cell: re.sub(r"['-]", "", cell.casefold()))
    for column, key in itertools.product(set(table.columns) - {""}, keys):
        with suppress(ValueError):
            values = ([key(cell) for cell in _cells(rows, column) if cell] for rows in groups)
            directions = {a < b for some in values for a, b in itertools.pairwise(some) if a != b}
            if directions == {False} or (directions == {True} and column != "utterance"):
                return True
    return False
