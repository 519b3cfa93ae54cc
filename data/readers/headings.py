"""The ways in which a transcript opens a turn. A file keeps to one of them, and that decides what its lines are."""

import itertools
import re
from collections.abc import Sequence

from emocause.data.readers import colon_headings, speakers, stamps
from emocause.data.readers.colon_headings import Heading
from emocause.data.readers.speech import is_aside
from emocause.data.readers.stamps import BARE, GAP, MARKED, TIME

_NAME = rf"(?P<name>\S.{{0,{speakers.MAX_NAME}}}?)"
_NAME_THEN_TIME = re.compile(rf"{_NAME},?{GAP}{TIME}")
_COLUMNS = (  # Ana [0:03] Hello.   [Ana] Hello.   Ana - Hello.
    re.compile(rf"{_NAME}(?P<time>{GAP}{MARKED}|\s{{2,20}}{BARE}|\t{BARE}){GAP}(?P<text>\S.*)"),
    re.compile(r"(?P<name>\[[^\[\]]{1,80}\]|<[^<>]{1,80}>|[^\t]{1,80}(?=\t))\s+(?P<text>\S.*)"),
    re.compile(rf"{_NAME}(?: [-–—|]| ?>) (?P<text>\S.*)"),
)


def find(lines: Sequence[str]) -> dict[int, Heading]:
    """The lines that open turns, by position, in the way that accounts for most. `lines` keep their indentation."""
    filled = {at: line.strip() for at, line in enumerate(lines) if line.strip()}
    ways = [
        colon_headings.find(lines),
        _names_with_times(filled),
        _names_beside_times(filled),
        *(_names_in_a_column(filled, pattern) for pattern in _COLUMNS),
        _names_alone(filled),
    ]
    return max(ways, key=len)


def _names_with_times(lines: dict[int, str]) -> dict[int, Heading]:
    """A line with only a name and a time, in either order, above the text."""
    name_first, time_first = {}, {}
    for at, line in lines.items():
        if ":" not in line or len(line) > 2 * speakers.MAX_NAME or stamps.ALONE.fullmatch(line):
            continue
        if found := _NAME_THEN_TIME.fullmatch(line):
            name_first[at] = speakers.bare_name(found["name"])
        elif rest := stamps.after_time(line):
            time_first[at] = speakers.bare_name(rest)
    names = max(name_first, time_first, key=len)
    cast = speakers.regulars(name for name in names.values() if speakers.could_be_name(name) and ":" not in name)
    headings: dict[int, Heading] = {}
    for at, name in names.items():
        # Straight under a heading, "Maybe 10:30" is what was said.
        if name in cast or (at - 1 not in headings and speakers.is_bare_name(name)):
            headings[at] = Heading(name, timed=True)
    above_text = sum(at in headings and below not in headings for at, below in itertools.pairwise(lines))
    return headings if 2 * above_text > len(names) else {}


def _names_beside_times(lines: dict[int, str]) -> dict[int, Heading]:
    """The time on a line of its own, with the name on the line above it or below it."""
    times = {at for at, line in lines.items() if stamps.ALONE.fullmatch(line)}
    if 2 * len(times) >= len(lines):  # there is no room for a name
        return {}
    above = [at for at, below in itertools.pairwise(lines) if below in times]
    below = [at for above, at in itertools.pairwise(lines) if above in times]
    for beside in (above, below):
        names = {at: lines[at] for at in beside if speakers.is_bare_name(lines[at])}
        if 3 * len(times) <= len(lines) and speakers.are_names([lines[at] for at in beside]):
            return {at: Heading(name, timed=True) for at, name in names.items()}
        # A long turn may be timed again, with no name.
        names = {at: name for at, name in names.items() if speakers.is_capitalised(name) and not is_aside(name)}
        if 4 * len(names) > len(times) and speakers.regulars(names.values()) and speakers.are_names([*names.values()]):
            return {at: Heading(name, timed=True) for at, name in names.items()}
    return {}


def _names_alone(lines: dict[int, str]) -> dict[int, Heading]:
    """Only a name, on the first line of each block or on every other line."""
    tops = [at for at in lines if at - 1 not in lines and at + 1 in lines]
    for places in (tops, list(lines)[:-1:2], list(lines)[1:-1:2]):
        names = [lines[at] for at in places]
        if speakers.are_names(names) and speakers.regulars(names):
            cast = set(filter(speakers.is_bare_name, names))
            return {at: Heading(line) for at, line in lines.items() if line in cast}
    return {}


def _names_in_a_column(lines: dict[int, str], pattern: re.Pattern[str]) -> dict[int, Heading]:
    """With no colon to go by, it takes many of the lines to show that their first words are names."""
    headings = {}
    for at, line in lines.items():
        rest = stamps.after_time(line)
        if found := pattern.fullmatch(rest or line):
            timed = bool(rest) or "time" in pattern.groupindex
            headings[at] = Heading(speakers.bare_name(found["name"]), found["text"], timed)
    if 3 * len(headings) <= len(lines) or not speakers.are_names([heading.name for heading in headings.values()]):
        return {}
    return {at: heading for at, heading in headings.items() if speakers.is_bare_name(heading.name)}
