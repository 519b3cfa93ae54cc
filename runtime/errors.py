"""The error that users see, and keeping what it quotes harmless."""

import re

# With the codes that reverse the direction of whatever follows them on the line.
_CONTROL_CODES = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


class InputError(Exception):
    """Something the user can mend. The message names the file, the place and the fix."""


def printable(message: str) -> str:
    """With control codes spelled out, so that a quoted file or name cannot steer the terminal."""
    return _CONTROL_CODES.sub(lambda code: ascii(code[0])[1:-1], message)


def brief(error: BaseException) -> str:
    """A library's own message, cut to fit inside one of ours."""
    return " ".join(str(error).split())[:200]
