"""Turns that open with `Name:`, told from lines of speech that happen to hold a colon."""

import re
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass

from emocause.data.readers import speakers, stamps
from emocause.data.readers.speech import ends_sentence

_TIME_BEFORE_COLON = re.compile(
    rf"([^:]{{1,{speakers.MAX_NAME}}}?)(?:,?{stamps.GAP}{stamps.TIME}|{stamps.MARKED}) ?[:：](?!\d)(.*)"
)
_TIME_AFTER_COLON = re.compile(rf"(?:{stamps.MARKED}|{stamps.BARE}(?=\t|  |$))\s*")
_QUESTION_OR_ANSWER = re.compile(r"^\s*([QA])\.\s")
_SAID = re.compile(r" said:$")  # as a copied page has it above each turn
_LINE_NUMBER = re.compile(r"^\d{1,5}(?:[.)]\s|\t)\s*")


@dataclass(frozen=True)
class Heading:
    name: str
    text: str = ""  # what follows it on the same line
    timed: bool = False


def find(lines: Sequence[str]) -> dict[int, Heading]:
    """By position. `lines` keep their indentation."""
    if {line.lstrip()[:2] for line in lines} >= {"Q.", "A."}:
        lines = [_QUESTION_OR_ANSWER.sub(r"\1: ", line) for line in lines]
    found = {at: heading for at, line in enumerate(lines) if (heading := _heading(line.strip()))}
    cast = speakers.regulars(heading.name for heading in found.values())
    timed = [heading.name for heading in found.values() if heading.timed]
    lines_with_times = sum(bool(stamps.after_time(line.strip())) for line in lines)
    if 2 * len(timed) > max(len(found), lines_with_times):
        cast |= {name for name in timed if not speakers.is_field(name)}
        return {at: heading for at, heading in found.items() if heading.name in cast}
    for at, heading in found.items():
        if heading.timed and not heading.text and stamps.ALONE.fullmatch(said := speakers.split_label(lines[at])[1]):
            found[at] = Heading(heading.name, said)  # "Ana: 10:30", where turns have no times

    habits = _Habits(lines, found, cast)
    return {at: heading for at, heading in found.items() if habits.opens_turn(at, heading)}


class _Habits:
    """How a file places the names of its regular speakers. A label that stands only once must be placed like them."""

    def __init__(self, lines: Sequence[str], found: Mapping[int, Heading], cast: Set[str]) -> None:
        self._lines, self._found, self._cast = lines, found, cast
        regular = [at for at, heading in found.items() if heading.name in cast]
        self._each_line_is_a_turn = all(at in found or not line[:1].strip() for at, line in enumerate(lines))
        self._most_labels_stand_alone = 2 * sum(not heading.text for heading in found.values()) > len(found)
        self._cast_follows_blank_lines = len(regular) > 2 and not any(lines[at - 1] for at in regular[1:])
        self._cast_stands_alone = len(cast) > 1 and not any(found[at].text for at in regular)
        self._all_are_indented = all(lines[at][0].isspace() for at in found)
        self._width = max(map(len, lines), default=0)

    def opens_turn(self, at: int, heading: Heading) -> bool:
        if heading.name in self._cast:
            return True
        if speakers.is_phrase(heading.name) or self._is_placed_unlike_the_cast(at, heading):
            return False
        runs_on = heading.text[:1].islower()  # as in "Paris: a city that"
        if speakers.is_capitalised(heading.name):
            return not (runs_on and (self._is_mid_sentence(at) or self._is_indented(at)))
        if self._is_indented(at):
            return False
        if self._each_line_is_a_turn:
            return True
        stands_like_most = (not heading.text) == self._most_labels_stand_alone
        return stands_like_most and not runs_on and not self._is_mid_sentence(at)

    def _is_placed_unlike_the_cast(self, at: int, heading: Heading) -> bool:
        if self._cast_stands_alone and heading.text:
            return True
        if self._cast_follows_blank_lines and self._above(at):
            return self._is_mid_sentence(at) or not speakers.is_capitalised(heading.name)
        return False

    def _above(self, at: int) -> str:
        return self._lines[at - 1].strip() if at else ""

    def _is_indented(self, at: int) -> bool:
        return self._lines[at][0].isspace() and not self._all_are_indented

    def _is_mid_sentence(self, at: int) -> bool:
        """The line above has no full stop, and is either no turn's first or too full to have taken the next word."""
        above, first_word = self._above(at), self._lines[at].split()[0]
        if not above or ends_sentence(above):
            return False
        was_wrapped = not self._each_line_is_a_turn and len(above) + len(first_word) >= self._width
        return was_wrapped or at - 1 not in self._found


def _heading(line: str) -> Heading | None:
    """A time may stand before the name, after it, or after the colon."""
    if ":" not in line and "：" not in line:
        return None
    line = _LINE_NUMBER.sub("", _SAID.sub(":", line) if line.count(" ") == 1 else line)
    timed = True
    if rest := stamps.after_time(line):
        line = rest
    elif between := _TIME_BEFORE_COLON.fullmatch(line):
        line = f"{between[1]}: {between[2]}"
    else:
        timed = False
    name, text = speakers.split_label(line)
    after = _TIME_AFTER_COLON.match(text)
    if after and not timed and not speakers.is_field(name):
        text, timed = text[after.end() :], True
    return Heading(name, text, timed) if name else None
