"""What the writer and the reader of a table of predictions agree on."""

import re

PREDICTED = "predicted"  # the column by which such a table is known
_FORMULA = re.compile(r"'*[=+\-@]")


def as_predicted(emotion: str, causes: str, spans: str) -> str:
    """What the column PREDICTED holds: the three cells that people correct, as they were written."""
    return f"{emotion}; {causes}; {spans}"


def guarded(cell: object) -> object:
    """A spreadsheet would run a cell that starts like a formula, so an apostrophe goes before it."""
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def unguarded(cell: object) -> object:
    return cell[1:] if isinstance(cell, str) and cell.startswith("'") and _FORMULA.match(cell) else cell
