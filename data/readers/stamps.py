"""Times as transcripts show them beside speech: offsets, ranges and times of day, with or without a date."""

import re

_CLOCK = r"\d{1,3}(?::|;(?=\d\d;))\d\d?(?:[:;]\d\d?)?(?:[.,]\d{1,3}|[:;]\d\d)?(?: ?[AaPp]\.? ?[Mm]\b\.?)?"
_DATE = r"\d{1,4}[./-]\d{1,2}[./-]\d{1,4}|\d\d?/\d\d?|[A-Z][a-z]{1,6}day|[A-Z][a-z]{2,8} \d{1,2},? \d{4}"
BARE = rf"(?:(?:{_DATE})(?:,? |,? at |T))?{_CLOCK}Z?(?: ?(?:-|–|-->) ?{_CLOCK})?"
MARKED = rf"(?:\[ ?{BARE} ?\]|\( ?{BARE} ?\))"
TIME = rf"(?:{MARKED}|{BARE})"
GAP = r"(?:\s{0,20}[-–—|•·]\s{1,20}|\s{1,20})"
# As screen readers are given it, and as it is copied from a page along with the text.
SPOKEN = r"(?:(?:1 (?:hour|minute|second)(?:s(?![a-z]))?|(?!1 )\d{1,2} (?:hour|minute|second)s),? ?){1,3}"

ALONE = re.compile(rf"{TIME}:?")
_FIRST = re.compile(rf"(?:{MARKED}:?{GAP}?|{BARE}:?{GAP})(\S.*)")


def after_time(line: str) -> str:
    """What follows the time that a line starts with. Empty if it starts with none, or has nothing more."""
    found = _FIRST.fullmatch(line)
    return found[1] if found and not ALONE.fullmatch(line) else ""
