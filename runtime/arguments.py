"""Arguments of the Python API that take one value or several."""

from collections.abc import Sequence
from pathlib import Path

USUAL_ENCODING = "utf-8"
type Places = Sequence[str | Path] | str | Path


def listed(given: Places) -> list[str]:
    """A lone string is one value, not a sequence of letters."""
    return [str(given)] if isinstance(given, str | Path) else list(map(str, given))
