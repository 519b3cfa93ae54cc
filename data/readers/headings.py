"""The ways in which a transcript opens a turn. A file keeps to one of them, and that decides what its lines are."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from emocause.data.readers import speakers
from emocause.data.readers.speech import ends_sentence

_CLOCK = r"\d{1,3}:\d\d?(?::\d\d?)?(?:[.,]\d{1,3})?(?: ?[AaPp]\.? ?[Mm]\b\.?)?"
_DATE = r"\d{1,4}[./-]\d{1,2}[./-]\d{1,4}|Today|Yesterday|[A-Z][a-z]{2,8} \d{1,2},? \d{4}"
_TIMES = rf"(?:(?:{_DATE})(?:,? |,? at |T))?{_CLOCK}Z?(?: ?(?:-|–|-->) ?{_CLOCK})?"
_MARKED = rf"\[ ?{_TIMES} ?\]|\( ?{_TIMES} ?\)|#{_TIMES}(?:-\d)?#"
TIME = rf"(?:{_MARKED}|{_TIMES})"
_GAP = r"(?:\s{0,20}[-–—|•·]\s{1,20}|\s{1,20})"
_NAME = rf"(?P<name>\S.{{0,{speakers.MAX_NAME}}}?)"

TIME_ALONE = re.compile(rf"{TIME}:?")
TIME_FIRST = re.compile(rf"(?:(?:{_MARKED}):?{_GAP}?|{_TIMES}:?{_GAP})(?P<text>\S.*)")
_TIME_BEFORE_COLON = re.compile(rf"{_NAME}(?:,?{_GAP}{TIME}|{_MARKED}) ?[:：](?!\d)\s*(?P<text>.*)")
_TIME_AFTER_COLON = re.compile(rf"(?:{_MARKED}|{_TIMES}(?=\t|  |$))\s*")
_NAME_THEN_TIME = re.compile(rf"{_NAME},?{_GAP}{TIME}")
_TIME_BETWEEN = re.compile(rf"{_NAME}(?:{_GAP}(?:{_MARKED})|\s{{2,20}}{_TIMES}|\t{_TIMES}){_GAP}(?P<text>\S.*)")
_SET_APART = re.compile(r"(?P<name>\[[^\[\]]{1,80}\]|<[^<>]{1,80}>|[^\t]{1,80}(?=\t))\s+(?P<text>\S.*)")
_DASHED = re.compile(rf"{_NAME} [-–—] (?P<text>\S.*)")
_LINE_NUMBER = re.compile(r"\d{1,5}[.)]\s+|\d{1,5}\t")


@dataclass(frozen=True)
class Heading:
    name: str
    text: str = ""  # what follows it on the same line
    timed: bool = False


def find(lines: Sequence[str]) -> dict[int, Heading]:
    """The lines that open turns, by position. `lines` keep their indentation."""
    stripped = [line.strip() for line in lines]
    styles = [
        _labels(lines),
        _names_and_times_above(stripped),
        _names_beside_times(stripped),
        _names_in_a_column(stripped, _time_between),
        _names_in_a_column(stripped, lambda line: _after_any_time(line, _SET_APART)),
        _names_in_a_column(stripped, lambda line: _after_any_time(line, _DASHED)),
        _names_above(stripped),
    ]
    return max(styles, key=len)


def _without_time(line: str) -> tuple[str, bool]:
    timed = TIME_FIRST.fullmatch(line)
    return (timed["text"], True) if timed else (line, False)


def _label(line: str) -> Heading | None:
    """`Name: text`, with a time before the name, after it, or after the colon."""
    if ":" not in line and "：" not in line:
        return None
    if number := _LINE_NUMBER.match(line):
        line = line[number.end() :]
    line, timed = _without_time(line)
    between = _TIME_BEFORE_COLON.fullmatch(line)
    if between and ":" not in between["name"]:
        name, text = speakers.split_label(f"{between['name']}: {between['text']}")
        timed = True
    else:
        name, text = speakers.split_label(line)
    if after := _TIME_AFTER_COLON.match(text):
        if not timed and not speakers.is_field(name):
            text, timed = text[after.end() :], True
    return Heading(name, text, timed) if name else None


def _labels(lines: Sequence[str]) -> dict[int, Heading]:
    found = {at: heading for at, line in enumerate(lines) if (heading := _label(line.strip()))}
    cast = speakers.regulars(heading.name for heading in found.values())
    timed = [heading for heading in found.values() if heading.timed]
    if 2 * len(timed) > len(found):
        timed_lines = sum(bool(TIME_FIRST.match(line.strip())) for line in lines)
        if 2 * len(timed) > timed_lines:
            cast |= {heading.name for heading in timed if not speakers.is_field(heading.name)}
            return {at: heading for at, heading in found.items() if heading.name in cast}
    line_a_turn = all(at in found or not line[:1].strip() for at, line in enumerate(lines))

    def opens_turn(at: int, heading: Heading) -> bool:
        if heading.name in cast or speakers.is_phrase(heading.name):
            return heading.name in cast
        above = lines[at - 1].strip() if at else ""
        mid_sentence = above and at - 1 not in found and not ends_sentence(above)
        if heading.name.istitle() or heading.name.isupper():
            return not (heading.text[:1].islower() and (mid_sentence or lines[at][0].isspace()))
        if lines[at][0].isspace() and not lines[min(found)][0].isspace():
            return False
        return line_a_turn or not (mid_sentence or heading.text[:1].islower() or not heading.text)

    return {at: heading for at, heading in found.items() if opens_turn(at, heading)}


def _names_and_times_above(lines: Sequence[str]) -> dict[int, Heading]:
    """A line with only a name and a time, in either order, above the text."""
    name_first, time_first = {}, {}
    for at, line in enumerate(lines):
        if ":" not in line or len(line) > 2 * speakers.MAX_NAME or TIME_ALONE.fullmatch(line):
            continue
        if found := _NAME_THEN_TIME.fullmatch(line):
            name_first[at] = speakers.bare_name(found["name"])
        elif found := TIME_FIRST.fullmatch(line):
            time_first[at] = speakers.bare_name(found["text"])
    names = max(name_first, time_first, key=len)
    filled = [at for at, line in enumerate(lines) if line]
    above_text = sum(at in names and below not in names for at, below in zip(filled, filled[1:]))
    cast = speakers.regulars(name for name in names.values() if speakers.could_be_name(name))
    headings = {at: Heading(name, timed=True) for at, name in names.items() if name in cast or _is_name(name)}
    return headings if min(above_text, len(headings)) >= len(names) / 2 + 0.1 else {}


def _is_name(name: str) -> bool:
    return speakers.is_bare_name(name.removesuffix(".") if name.istitle() and " " in name else name)


def _names_beside_times(lines: Sequence[str]) -> dict[int, Heading]:
    """The time on a line of its own, with the name on the line above it or below it."""
    filled = [at for at, line in enumerate(lines) if line]
    times = [rank for rank, at in enumerate(filled) if TIME_ALONE.fullmatch(lines[at])]
    if 3 * len(times) > len(filled):  # there is no room for both a name and a text
        return {}
    for step in (-1, 1):
        beside = [filled[rank + step] for rank in times if 0 <= rank + step < len(filled)]
        if speakers.are_names([lines[at] for at in beside]):
            return {at: Heading(lines[at], timed=True) for at in beside if _is_name(lines[at])}
    return {}


def _names_above(lines: Sequence[str]) -> dict[int, Heading]:
    """Only a name, on the first line of each block or on every other line."""
    filled = [at for at, line in enumerate(lines) if line]
    tops = [at for at in filled if (at == 0 or not lines[at - 1]) and at + 1 < len(lines) and lines[at + 1]]
    for places in (tops, filled[:-1:2], filled[1:-1:2]):
        names = [lines[at] for at in places]
        if speakers.are_names(names) and speakers.regulars(names):
            cast = set(filter(_is_name, names))
            return {at: Heading(lines[at]) for at in filled if lines[at] in cast}
    return {}


def _time_between(line: str) -> Heading | None:
    found = _TIME_BETWEEN.fullmatch(line) if ":" in line else None
    return Heading(speakers.bare_name(found["name"]), found["text"], True) if found else None


def _after_any_time(line: str, pattern: re.Pattern[str]) -> Heading | None:
    line, timed = _without_time(line)
    found = pattern.fullmatch(line)
    return Heading(speakers.bare_name(found["name"]), found["text"], timed) if found else None


def _names_in_a_column(lines: Sequence[str], parse: Callable[[str], Heading | None]) -> dict[int, Heading]:
    """With no colon to go by, it takes most of the lines to show that their first words are names."""
    found = {at: heading for at, line in enumerate(lines) if (heading := parse(line))}
    if 2 * len(found) <= sum(map(bool, lines)) or not speakers.are_names([h.name for h in found.values()]):
        return {}
    return {at: heading for at, heading in found.items() if speakers.could_be_name(heading.name)}
