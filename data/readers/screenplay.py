"""Screenplays, indented or in Fountain: a name in capitals above its dialogue. A scene is a conversation."""

import re
from collections.abc import Container, Iterator, Sequence

from emocause.data.corpus import Conversation
from emocause.data.readers import speakers, turns
from emocause.data.readers.source import Source
from emocause.data.readers.turns import Turn

_SCENE = re.compile(r"(?:\d{1,4}[A-Z]?\.?\s{1,20})?(?:INT|EXT|INT\.?/EXT|I/E)[. ]")
_TRANSITION = re.compile(r"(?:FADE|CUT|DISSOLVE|SMASH|BACK TO|THE END|\(?CONTINUED)\b.*|.* TO:|\d{1,3}\.")
_EXTENSION = re.compile(r"\([^()]{0,40}\)|\^$|^@")  # (V.O.), (CONT'D), and Fountain's marks
_PARENTHETICAL = re.compile(r"\([^()]{0,200}\)")
_PART_OF_PARENTHETICAL = re.compile(r"\([^()]*\)?|[^()]*\)")
_RAGGED = 2  # spaces by which a line of dialogue may stand out


def recognises(source: Source) -> bool:
    names = _names(source.lines)
    if any(_SCENE.match(line.strip()) for line in source.lines):
        return bool(names)
    indented = [name for at, name in names.items() if _indent(source.lines[at]) > _indent(_below(source.lines, at))]
    return len(indented) > 1 or (len(names) > 2 and speakers.are_names(list(names.values())))


def read(source: Source) -> list[Conversation]:
    lines, names = source.lines, _names(source.lines)
    scenes: list[list[Turn]] = [[]]
    for at, line in enumerate(lines):
        if _SCENE.match(line.strip()):
            scenes.append([])
        elif at in names:
            dialogue = " ".join(_dialogue(lines, at, names))
            scenes[-1].append(Turn(f"line {at + 1}", names[at], [_PARENTHETICAL.sub(" ", dialogue)]))
    if len(scenes) > 1 and len(scenes[0]) == 1:
        scenes[0].clear()  # the title, above its author
    return turns.conversations(source, scenes)


def _dialogue(lines: Sequence[str], name_at: int, names: Container[int]) -> Iterator[str]:
    """It ends at a blank line, or where the action starts further to the left."""
    margin = None
    for at in range(name_at + 1, len(lines)):
        words = lines[at].strip()
        if at in names or _SCENE.match(words) or _TRANSITION.fullmatch(words):
            return
        if margin is not None and (not words or _indent(lines[at]) < margin - _RAGGED):
            return
        if margin is None and words and not _PART_OF_PARENTHETICAL.fullmatch(words):
            margin = _indent(lines[at])
        yield words


def _indent(line: str) -> int:
    spaced = line.expandtabs()
    return len(spaced) - len(spaced.lstrip())


def _below(lines: Sequence[str], at: int) -> str:
    """The next line. One that is indented may be a blank line away, as in double-spaced scripts."""
    following = [*lines[at + 1 : at + 3], "", ""]
    return following[0] or (following[1] if _indent(lines[at]) and _indent(following[1]) else "")


def _names(lines: Sequence[str]) -> dict[int, str]:
    """The lines that name who speaks next, by position."""
    names = {}
    for at, line in enumerate(lines):
        words = line.strip()
        name = " ".join(_EXTENSION.sub("", words).split())
        if not name.isupper() or not speakers.could_be_name(name) or ":" in name or name.endswith(("-", "..")):
            continue
        below = _below(lines, at)
        if _SCENE.match(words) or _TRANSITION.fullmatch(words) or not below or at - 1 in names:
            continue
        if at == 0 or not lines[at - 1] or _indent(line) > _indent(below) or _SCENE.match(lines[at - 1].strip()):
            names[at] = name
    margin = max((_indent(lines[at]) for at in names), default=0)
    flush_left = [at for at in names if _indent(lines[at]) < margin / 3]
    if 2 * len(flush_left) < len(names):  # beside indented names, these are shots, such as CLOSE ON THE PAN
        for at in flush_left:
            del names[at]
    return names
