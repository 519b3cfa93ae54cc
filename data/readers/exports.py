"""What helpdesks and chat services put in their tables beside speech: events, HTML and the dates of tickets."""

import html
import re
from dataclasses import replace

from emocause.data.readers import dates
from emocause.data.readers.records import Table, cell_text
from emocause.data.readers.source import Source

_HTML = re.compile(r"<(?:p|div)(?: [^<>]{0,500})?>")
_BREAK = re.compile(r"</?(?:p|div|br|li|tr|td|h\d|blockquote)\b[^<>]{0,500}>")
_TAG = re.compile(r"</?[a-z][^<>]{0,2000}>")
_NEED_EVERY_ROW = {"emotion", "causes", "spans", "media", "utterance"}


def tidied(source: Source, table: Table) -> Table:
    for field, name in (("start", "date"), ("end", "enddate")):
        cells = [cell for _, row in table.rows if (cell := cell_text(row.get(field)))]
        if cells and "media" not in table.columns and all(map(dates.is_date, cells)):
            table = _renamed(table, field, f"{name} (unused)" if name in table.columns else name)
    if "text" not in table.columns or "spans" in table.columns:
        return table
    rows = [(place, row | {"text": _without_html(row["text"])} if "text" in row else row) for place, row in table.rows]
    spoken = [(place, row) for place, row in rows if cell_text(row.get("text"))]
    if len(spoken) < len(rows) and not _NEED_EVERY_ROW & set(table.columns):
        source.notes.append(f"left out rows with no text ({len(rows) - len(spoken):,})")
        rows = spoken
    return replace(table, rows=rows)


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
