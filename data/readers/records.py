"""CSV, TSV, Excel sheets and JSON objects as tables with the plain table's column names, however they were saved."""

import csv
import functools
import io
import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from emocause.data.readers import columns, nested
from emocause.data.readers.source import Faults, Source, visible

TITLE_ROWS = 50  # how far down the header may stand
SUFFIXES = (".csv", ".tsv", ".xlsx")
_DELIMITERS = ",;\t|"
_QUOTES = 'its quotation marks do not pair up ({}). Inside a quoted cell, write " as "".'

type Record = tuple[str, dict[str, Any]]
"""Where a row stands ("row 14"), and its cells by column."""


@dataclass(frozen=True)
class Table:
    sheet: str  # its name, where a workbook has several
    columns: list[str]
    rows: list[Record]
    written: dict[str, str]  # each column's name in the file


def cell_text(cell: object) -> str:
    return "" if cell is None else str(cell).strip()


def is_table(source: Source) -> bool:
    """Spreadsheets save tab-separated tables as .txt, so there the header must show it."""
    if source.suffix in SUFFIXES:
        return True
    if source.documents:
        return columns.is_header(_fields(source, _keys(_flat(source, source.items[:TITLE_ROWS]))))
    at, delimiter, header = _delimited_header(source)
    known = sum(name in columns.FIELDS for name in header)
    return at >= 0 and (known > 1 or (delimiter == "\t" and at == 0 and all(map(str.isalnum, header))))


def delimited_columns(source: Source) -> set[str]:
    """The columns of a table that is saved as text, without reading its rows."""
    return set() if source.suffix == ".xlsx" else set(filter(None, _delimited_header(source)[2]))


def tables(source: Source) -> list[Table]:
    if source.suffix == ".xlsx":
        return _workbook(source)
    if source.suffix not in SUFFIXES and source.documents:
        return [_from_json(source)]
    at, delimiter, header = _delimited_header(source)
    if at < 0:
        raise _no_header(source, next(filter(None, source.lines), ""))
    return [_table(source, "", at, _split_rows(source, at, delimiter, len(header)), delimiter)]


def _fields(source: Source, header: Sequence[str]) -> list[str]:
    return columns.fields([visible(name) for name in header], source.columns)


def _no_header(source: Source, first_row: str) -> Exception:
    found = f'found no header row with a "text" or "media" column (it starts with: {first_row[:120]}).'
    return source.error("", f"{found} Add one, or name the column of the words with --column text=NAME.")


def _find_header(source: Source, rows: Sequence[Sequence[str]]) -> tuple[int, list[str]]:
    """Its position, or -1, and its columns. A title may hold a column's name, so the widest row wins."""
    best: tuple[int, list[str]] = (-1, [])
    width_above = 0
    for at, row in enumerate(rows[:TITLE_ROWS]):
        header = _fields(source, row)
        # Under a row as wide, one cell that says "message" is a value.
        is_value = 1 < _width(header) <= width_above and sum(name in columns.FIELDS for name in header) == 1
        if columns.is_header(header) and not is_value and _width(header) > _width(best[1]):
            best = at, header
        width_above = _width(header)
    return best


def _width(header: Sequence[str]) -> int:
    return sum(map(bool, header))


def _delimited_header(source: Source) -> tuple[int, str, list[str]]:
    lines = [line[:10_000].replace("\r", " ") for line in itertools.islice(io.StringIO(source.text()), TITLE_ROWS)]
    found = []
    for delimiter in _DELIMITERS:
        rows = [next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), []) for line in lines]
        at, header = _find_header(source, rows)
        found.append((at, delimiter, header))
    return max(found, key=lambda candidate: _width(candidate[2]))


def _split_rows(source: Source, at: int, delimiter: str, width: int) -> list[list[str]]:
    """The header and the rows under it."""
    lines = [line.rstrip(" ") + "\n" for line in source.text().split("\n")[at:]]
    plain = [line.rstrip("\n").split("\t") for line in lines]
    if source.suffix == ".docx" and delimiter == "\t":
        return plain
    rows: list[list[str]] = []
    try:
        for cells in csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True):
            if any(_holds_rows(cell, delimiter, width) for cell in cells if "\n" in cell):
                raise csv.Error("a cell takes in the rows below it")
            rows.append(cells)
    except csv.Error as error:
        # Most programs write tab-separated text with no quoting, and a quotation mark is then part of the words.
        if delimiter != "\t" or any(len(cells) < width and "".join(cells).strip() for cells in plain):
            raise source.error(f"row {at + len(rows) + 1}", _QUOTES.format(error)) from None
        return plain
    return rows


def _holds_rows(cell: str, delimiter: str, width: int) -> bool:
    """In prose a space follows a comma, and in a row none does."""
    separator = re.compile(re.escape(delimiter) + ("" if delimiter == "\t" else "(?! |$)"))
    return any(len(separator.findall(line)) >= width - 1 > 0 for line in cell.split("\n")[1:])


def _table(source: Source, sheet: str, at: int, rows: list[list[str]], delimiter: str = "") -> Table:
    """`rows` start with the header, which is row `at` of the file, from 0."""
    prefix = f'sheet "{sheet}", ' if sheet else ""
    header, faults = _fields(source, rows[0]), Faults(source)
    _check_chosen(source, header, rows[0])
    for field in columns.FIELDS:
        if header.count(field) > 1:
            faults.add(f"{prefix}row {at + 1}", f'there are two "{field}" columns. Remove or rename one.')
    written = [name.strip().lower() for name in rows[0]]
    found = []
    for number, cells in enumerate(rows[1:], at + 2):
        is_rule = delimiter == "|" and not "".join(cells).strip("-: ")  # under a Markdown table's header
        if is_rule or not "".join(cells).strip() or [cell.strip().lower() for cell in cells] == written:
            continue
        if delimiter and "".join(cells[len(header) :]).strip():
            problem = f"it has {len(cells)} cells and the header has {len(header)}."
            faults.add(f"row {number}", f"{problem} Quote any text that holds {delimiter!r}.")
        found.append((f"{prefix}row {number}", dict(itertools.zip_longest(header, cells[: len(header)], fillvalue=""))))
    faults.check()
    return Table(sheet, header, found, dict(zip(header, (name.strip() for name in rows[0]))))


def _check_chosen(source: Source, header: Sequence[str], written: Sequence[str]) -> None:
    names = {columns.bare(visible(name)) for name in written}
    for field, name in source.columns.items():
        if name and (columns.bare(name) not in names or field not in header):
            problem = f'it has no column "{name}" for --column {field}={name}.'
            raise source.error("", f"{problem} Choose from: {', '.join(filter(None, written))[:500]}.")


def _workbook(source: Source) -> list[Table]:
    headers = {name: _find_header(source, rows)[0] for name, rows in source.sheets.items()}
    usable = [name for name, at in headers.items() if at >= 0]
    filled = [name for name, rows in source.sheets.items() if any(map(any, rows))]
    if not usable:
        raise _no_header(source, ", ".join(next(filter(any, source.sheets[filled[0]]))) if filled else "")
    if others := [name for name in filled if name not in usable]:
        source.notes.append(f"left out the sheets with no text column: {', '.join(others)}")
    return [
        _table(source, name if len(usable) > 1 else "", headers[name], source.sheets[name][headers[name] :])
        for name in usable
    ]


def _flat(source: Source, items: Sequence[nested.Item]) -> list[nested.Item]:
    is_header = functools.cache(lambda keys: "text" in _fields(source, keys))
    return nested.flat(items, lambda keys: is_header(tuple(keys)))


def _keys(items: Sequence[nested.Item]) -> list[str]:
    return list(dict.fromkeys(key for _, item in items if isinstance(item, dict) for key in item))


def _from_json(source: Source) -> Table:
    items, faults = _flat(source, source.items), Faults(source)
    keys = _keys(items)
    header = _fields(source, keys)
    if not columns.is_header(header):
        raise _no_header(source, ", ".join(keys))
    _check_chosen(source, header, keys)
    renamed = dict(zip(keys, header))
    rows = []
    for place, item in items:
        if isinstance(item, dict):
            rows.append((place, {renamed[key]: value for key, value in item.items()}))
        else:
            faults.add(place, 'expected an object, as in {"text": "Hello."}.')
    faults.check()
    return Table("", header, rows, dict(zip(header, keys)))
