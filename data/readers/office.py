"""Word documents as lines of text, and Excel workbooks as rows of text. Both raise ValueError for a bad file."""

import itertools
import re
import warnings
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

_WORD = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
_TITLE_STYLE = re.compile(r"Title|Subtitle|Heading\d")
_TWIPS_PER_SPACE = 144  # ten characters to the inch
_MAX_INDENT = 80
_MAX_ROWS = 2**20  # Excel's own limit


@contextmanager
def _damage_reported(path: Path) -> Iterator[None]:
    try:
        yield
    except PermissionError:
        raise
    except Exception as error:  # a damaged part may raise anything, from the zip, XML or number parsers
        raise ValueError(
            f"it cannot be opened as {path.suffix} ({type(error).__name__}). Save it again, with no password."
        ) from None


def _check_size(path: Path, max_bytes: int) -> None:
    with _damage_reported(path), zipfile.ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
    if size > max_bytes:
        raise ValueError(f"it unpacks to over {max_bytes // 2**20} MiB. Split it up.")


def document_text(path: Path, max_bytes: int) -> str:
    """A line for each paragraph, and for each row of a table, with tabs between its cells. Titles are Markdown's."""
    import docx

    _check_size(path, max_bytes)
    with _damage_reported(path):
        document = docx.Document(str(path))
        indents = {style.get(_WORD + "styleId"): _indent(style) for style in document.styles.element.style_lst}
        return "\n".join(_lines(document.element.body, indents))


def _lines(parent: Any, indents: Mapping[str, int]) -> Iterator[str]:
    """`indents` are those of the styles."""
    for element in parent:
        if element.tag == _WORD + "p":
            yield _paragraph(element, indents)
        elif element.tag == _WORD + "tr":
            cells = element.findall(_WORD + "tc")
            yield "\t".join(" ".join(" ".join(_lines(cell, indents)).split()) for cell in cells)
        else:
            yield from _lines(element, indents)


def _paragraph(element: Any, indents: Mapping[str, int]) -> str:
    # Paragraph.text would lose the words that were inserted with changes tracked.
    runs = element.xpath(".//w:r[not(ancestor::w:del or ancestor::w:moveFrom or ancestor::w:txbxContent)]")
    text = "".join(run.text for run in runs)
    if _TITLE_STYLE.fullmatch(element.style or "") and text.strip()[-1:].isalnum():
        return f"# {text}"
    return " " * (_indent(element) or indents.get(element.style, 0)) + text


def _indent(element: Any) -> int:
    """Of the first line, in spaces."""
    twips = ["".join(element.xpath(f"./w:pPr/w:ind/@w:{name}")) for name in ("left", "hanging")]
    left, hanging = (int(value) if value.isdecimal() else 0 for value in twips)
    return min(max(0, left - hanging) // _TWIPS_PER_SPACE, _MAX_INDENT)


def sheets(path: Path, max_bytes: int) -> tuple[dict[str, list[list[str]]], list[str]]:
    """The sheets that are shown, by name, and the names of the hidden ones. A formula gives its last value."""
    import openpyxl

    _check_size(path, max_bytes)
    with _damage_reported(path), warnings.catch_warnings(), path.open("rb") as file:
        warnings.simplefilter("ignore")  # they are about styles and validation rules
        book = openpyxl.load_workbook(file, read_only=True, data_only=True)
        hidden = [sheet.title for sheet in book.worksheets if sheet.sheet_state != "visible"]
        return {sheet.title: _rows(sheet) for sheet in book.worksheets if sheet.title not in hidden}, hidden


def _rows(sheet: Any) -> list[list[str]]:
    sheet.reset_dimensions()  # many writers state a wrong size, which would cut the sheet short
    rows = itertools.islice(sheet.iter_rows(values_only=True), _MAX_ROWS)
    return [[_cell(value) for value in row] for row in rows]


def _cell(value: object) -> str:
    from openpyxl.utils.escape import unescape

    if isinstance(value, bool):
        return str(value).upper()
    return "" if value is None else unescape(str(value))
