"""The marks of Fountain (fountain.io), taken out so that what is left reads as any other screenplay."""

import re
from collections.abc import Sequence

_HIDDEN = re.compile(r"/\*(?:(?!/\*).)*?\*/|\[\[[^\[\]]*\]\]", re.DOTALL)  # cuts and notes
_EMPHASIS = re.compile(r"(?<!\\)\*{1,3}|(?<!\w)_|_(?!\w)|\\(?=[*_])")


def plain(lines: Sequence[str]) -> list[str]:
    """As many lines."""
    shown = _HIDDEN.sub(lambda hidden: "\n" * hidden[0].count("\n"), "\n".join(lines))
    return [_line(line.rstrip()) for line in shown.split("\n")]


def _line(line: str) -> str:
    if re.match(r"\.[^.]", line):
        return f"INT. {line[1:]}"
    if line.startswith("@"):
        return line[1:].upper()
    if line.startswith("~"):
        return "(sings)"
    return "" if line.startswith(("!", "#", "=", ">")) else _EMPHASIS.sub("", line)
