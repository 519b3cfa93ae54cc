"""CSV, TSV and JSON Lines as records with lower-case column names, however they were saved."""

import csv
import io
import itertools
import re
from collections.abc import Iterator
from typing import Any

from emocause.data.readers.source import Source

Record = tuple[str, dict[str, Any]]
"""Where it stands ("row 14"), and its cells by column."""

TITLE_ROWS = 50  # how far down the header may stand
_QUOTES = 'its quotation marks do not pair up ({}). Inside a quoted cell, write " as "".'
_HEADERS = ({"text"}, {"media"}, {"utterance", "utterance_id"})
_SYNONYMS = {
    "conversation": ("conversationid", "dialogueid", "dialogid"),
    "utterance_id": ("utteranceid",),
    "causes": ("cause",),
    "spans": ("span",),
    "start": ("starttime",),
    "end": ("endtime",),
}
_COLUMNS = {synonym: column for column, synonyms in _SYNONYMS.items() for synonym in synonyms}


def _column(name: str) -> str:
    bare = re.sub(r"[\s_-]+", "", name.lower())
    return _COLUMNS.get(bare, bare)


def json_lines(source: Source) -> Iterator[Record]:
    for number, line in enumerate(source.text().split("\n"), 1):
        if line.strip():
            item = source.json(line, number)
            if not isinstance(item, dict):
                raise source.error(f"line {number}", 'expected one object a line, as in {"text": "Hello."}.')
            yield f"line {number}", {_column(key): value for key, value in item.items()}


def find_header(text: str) -> tuple[int, str, list[str]] | None:
    """The header's line (from 0), delimiter and columns. A title may hold a column's name, so the widest wins."""
    found = []
    for at, line in enumerate(itertools.islice(io.StringIO(text), TITLE_ROWS)):
        for delimiter in ",;\t|":
            cells = next(csv.reader([line[:10_000]], delimiter=delimiter, skipinitialspace=True), [])
            columns = [_column(cell) for cell in cells]
            if any(needed <= set(columns) for needed in _HEADERS):
                found.append((at, delimiter, columns))
    return max(found, key=lambda header: sum(map(bool, header[2])), default=None)


def delimited(source: Source) -> Iterator[Record]:
    text = source.text()
    header = find_header(text)
    if header is None:
        raise source.error("", 'found no header row with a "text" or "media" column. Add one.')
    at, delimiter, columns = header
    for column in filter(None, columns):
        if columns.count(column) > 1:
            raise source.error(f"row {at + 1}", f'there are two "{column}" columns. Remove or rename one.')
    body = itertools.islice(io.StringIO(text), at + 1, None)
    number = at + 1
    try:
        for cells in csv.reader(body, delimiter=delimiter, skipinitialspace=True, strict=True):
            number += 1
            if any(cell.strip() for cell in cells[len(columns) :]):
                problem = f"it has {len(cells)} cells and the header has {len(columns)}."
                raise source.error(f"row {number}", f"{problem} Quote any text that holds {delimiter!r}.")
            if any(line.count(delimiter) >= len(columns) - 1 > 0 for cell in cells for line in cell.split("\n")[1:-1]):
                raise source.error(f"row {number}", _QUOTES.format("a cell takes in the rows below it"))
            if any(cell.strip() for cell in cells) and [_column(cell) for cell in cells] != columns:
                yield (
                    f"row {number}",
                    dict(itertools.zip_longest(columns, cells[: len(columns)], fillvalue="")),
                )
    except csv.Error as error:
        raise source.error(f"row {number + 1}", _QUOTES.format(error)) from None
