"""Turns that open with `Name:`, told from lines of speech that happen to hold a colon."""

import re
from collections.abc import Sequence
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

    line_a_turn = all(at in found or not line[:1].strip() for at, line in enumerate(lines))
    names_stand_alone = 2 * sum(not heading.text for heading in found.values()) > len(found)
    regular = [at for at, heading in found.items() if heading.name in cast]
    cast_is_set_apart = len(regular) > 2 and not any(lines[at - 1] for at in regular[1:])
    cast_stands_alone = len(cast) > 1 and not any(found[at].text for at in regular)
    width = max(map(len, lines), default=0)
    has_margin = all(lines[at][0].isspace() for at in found)

    def opens_turn(at: int, heading: Heading) -> bool:
        """A label that stands only once must be placed like the others."""
        if heading.name in cast or speakers.is_phrase(heading.name):
            return heading.name in cast
        if heading.text and cast_stands_alone:
            return False
        above = lines[at - 1].strip() if at else ""
        was_wrapped = not line_a_turn and len(above) + len(lines[at].split()[0]) >= width
        mid_sentence = bool(above) and (was_wrapped or at - 1 not in found) and not ends_sentence(above)
        is_capitalised = speakers.is_capitalised(heading.name)
        if cast_is_set_apart and (mid_sentence or (above and not is_capitalised)):
            return False
        indented = lines[at][0].isspace() and not has_margin
        runs_on = heading.text[:1].islower()
        if is_capitalised:
            return not (runs_on and (mid_sentence or indented))
        if line_a_turn or indented:
            return not indented
        return not mid_sentence and not runs_on and bool(heading.text) != names_stand_alone

    return {at: heading for at, heading in found.items() if opens_turn(at, heading)}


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
