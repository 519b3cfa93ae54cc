"""What helpdesks put in their tables beside speech: events, HTML, dates, and names inside the text."""

import html
import itertools
import re
from dataclasses import replace

from emocause.data.readers import colon_headings, dates, speakers
from emocause.data.readers.records import Record, Table, cell_text
from emocause.data.readers.source import Source

_TIME_OF_DAY = re.compile(r"[\d:]{4,8}\s?[AP]M", re.IGNORECASE)
_HTML = re.compile(r"<(?:p|div)(?: [^<>]{0,500})?>")
_BREAK = re.compile(r"</?(?:p|div|br|li|tr|td|h\d|blockquote)\b[^<>]{0,500}>")
_TAG = re.compile(r"</?[a-z][^<>]{0,2000}>")
_NEED_EVERY_ROW = {"emotion", "causes", "spans", "media", "utterance"}


def tidied(source: Source, table: Table) -> Table:
    for field, name in (("start", "date"), ("end", "enddate")):
        cells = [cell for _, row in table.rows if (cell := cell_text(row.get(field)))]
        if cells and "media" not in table.columns and all(dates.is_date(c) or _TIME_OF_DAY.fullmatch(c) for c in cells):
            table = _renamed(table, field, f"{name} (unused)" if name in table.columns else name)
    if "text" not in table.columns or "spans" in table.columns:
        return table
    rows = [(place, row | {"text": _without_html(row["text"])} if "text" in row else row) for place, row in table.rows]
    spoken = [(place, row) for place, row in rows if cell_text(row.get("text"))]
    if len(spoken) < len(rows) and not _NEED_EVERY_ROW & set(table.columns):
        source.notes.append(f"left out rows with no text ({len(rows) - len(spoken):,})")
        rows = spoken
    return _with_a_row_a_turn(source, replace(table, rows=rows))


def _with_a_row_a_turn(source: Source, table: Table) -> Table:
    """Some keep a whole call in one cell, as lines of "Name: text"."""
    if {"speaker", "start", *_NEED_EVERY_ROW} & set(table.columns):
        return table
    calls = [cell_text(row.get("text")).splitlines() for _, row in table.rows]
    if 2 * sum(len(lines) > 1 for lines in calls) <= len(calls):
        return table
    openings = [colon_headings.find(lines) for lines in calls]
    names = [heading.name for opening in openings for heading in opening.values()]
    if sum(len(opening) > 1 and 0 in opening for opening in openings) < speakers.MOST * len(calls):
        return table
    if len(speakers.regulars(names)) < 2:
        return table
    rows: list[Record] = []
    for number, ((place, row), lines, opening) in enumerate(zip(table.rows, calls, openings), 1):
        for start, end in itertools.pairwise([*sorted({0, *opening}), len(lines)]):
            heading = opening.get(start, colon_headings.Heading("", "".join(lines[:1])))
            turn = {"speaker": heading.name, "text": " ".join([heading.text, *lines[start + 1 : end]])}
            rows.append((place, {"conversation": row.get("conversation", number)} | turn))
    source.notes.append("took each of its text cells for a transcript")
    fields = ["conversation", "speaker", "text"]
    return Table(table.sheet, fields, rows, {field: table.written.get(field, field) for field in fields})


def _renamed(table: Table, old: str, new: str) -> Table:
    def name(column: str) -> str:
        return new if column == old else column

    rows = [(place, {name(column): cell for column, cell in row.items()}) for place, row in table.rows]
    return Table(table.sheet, list(map(name, table.columns)), rows, table.written | {new: table.written[old]})


def _without_html(cell: object) -> object:
    """Only a cell that is HTML from end to end, since a message may also quote a tag."""
    if isinstance(cell, str) and _HTML.match(cell) and cell.rstrip().endswith(("</p>", "</div>")):
        return html.unescape(_TAG.sub("", _BREAK.sub(" ", cell)))
    return cell
