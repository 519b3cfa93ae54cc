"""Screenplays, indented or in Fountain: a name in capitals above its dialogue. A scene is a conversation."""

import itertools
import re
from collections.abc import Container, Iterator, Sequence

from emocause.data.corpus import Conversation
from emocause.data.readers import fountain, speakers, turns
from emocause.data.readers.source import Source
from emocause.data.readers.speech import ends_sentence, is_aside, without_directions
from emocause.data.readers.turns import Turn

_SCENE = re.compile(
    r"(?:#+ )?(?:\d{1,4}[A-Z]?\.?\s{1,20})?(?:INT|EXT|INT\.?/EXT|I/E)[. ]|(?:ACT|SCENE) [IVX]+\b|\[Scene\b"
)
_TRANSITION = re.compile(r"(?:FADE|CUT|DISSOLVE|SMASH|BACK TO|THE END|\(?CONTINUED)\b.*|.* TO:|\d{1,3}\.")
_EXTENSION = re.compile(r"\([^()]{0,40}\)|\^$")  # (V.O.), (CONT'D), and Fountain's mark of dual dialogue
_PART_OF_PARENTHETICAL = re.compile(r"\([^()]*\)?|[^()]*\)")
_RAGGED = 2  # spaces by which a line of dialogue may stand out


def starts_scene(line: str) -> bool:
    return bool(_SCENE.match(line.strip()))


def recognises(source: Source) -> bool:
    lines, _ = _script(source)
    names = _names(lines)
    labels = [speakers.split_label(line.strip())[0] for line in lines if not _TRANSITION.fullmatch(line.strip())]
    cast = speakers.regulars(labels)
    if sum(label in cast for label in labels) > len(names):  # its turns are written "Name: text"
        return False
    if any(map(starts_scene, lines)):
        return bool(names)
    indented = [name for at, name in names.items() if _indent(lines[at]) > _indent(_below(lines, at))]
    return len(indented) > 1 or (len(names) > 2 and speakers.are_names(list(names.values())))


def read(source: Source) -> list[Conversation]:
    lines, numbers = _script(source)
    names = _names(lines)
    scenes: list[list[Turn]] = [[]]
    for at, line in enumerate(lines):
        if starts_scene(line):
            scenes.append([])
        elif at in names:
            dialogue = " ".join(_dialogue(lines, at, names))
            scenes[-1].append(Turn(f"line {numbers[at]}", names[at], [without_directions(dialogue)]))
    if len(scenes) > 1 and len(scenes[0]) == 1:
        scenes[0].clear()  # the title, above its author
    return turns.conversations(source, scenes)


def _script(source: Source) -> tuple[list[str], list[int]]:
    """Its lines, with their numbers in the file."""
    lines = fountain.plain(source.lines) if source.suffix == ".fountain" else source.lines
    numbered = list(enumerate(lines, 1))
    if _was_pasted(lines):
        numbered = _set_apart([(number, line) for number, line in numbered if line])
    return [line for _, line in numbered], [number for number, _ in numbered]


def _was_pasted(lines: Sequence[str]) -> bool:
    """From a page, a script loses its indents, and has a blank line under every paragraph or under none."""
    names = [at for at, line in enumerate(lines) if _name(line) and not line.endswith(".")]
    if not any(map(starts_scene, lines)) or any(_indent(lines[at]) for at in names):
        return False
    as_in_a_script = [at for at in names if (at == 0 or not lines[at - 1]) and _below(lines, at)]
    return 2 * len(as_in_a_script) < len(names)


def _set_apart(numbered: Sequence[tuple[int, str]]) -> list[tuple[int, str]]:
    """With blank lines between the speeches and the action again. A speech is taken to be one paragraph."""
    spaced: list[tuple[int, str]] = []
    for (_, above), (number, line) in itertools.pairwise([(0, "."), *numbered]):
        if _name(line) or not _carries_on(above, line):
            spaced.append((number, ""))
        spaced.append((number, line))
    return spaced


def _carries_on(above: str, line: str) -> bool:
    is_mid_sentence = line[0].islower() or not ends_sentence(above)
    return bool(_name(above)) or is_aside(above) or is_aside(line) or is_mid_sentence


def _dialogue(lines: Sequence[str], name_at: int, names: Container[int]) -> Iterator[str]:
    """It ends at a blank line, or where the action starts further to the left."""
    margin = None
    for at in range(name_at + 1, len(lines)):
        words = lines[at].strip()
        # A page's number stands apart, and one that is spoken stands in line.
        is_spoken_number = words[:1].isdigit() and bool(lines[at - 1]) and margin in (None, _indent(lines[at]))
        if at in names or starts_scene(words) or (_TRANSITION.fullmatch(words) and not is_spoken_number):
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


def _name(line: str) -> str:
    """Empty for a line that could not be one. Printed plays put a full stop after it."""
    words = line.strip()
    name = " ".join(_EXTENSION.sub("", words).split())
    if not name.isupper() or not speakers.could_be_name(name) or ":" in name or name.endswith(("-", "..")):
        return ""
    if starts_scene(words) or _TRANSITION.fullmatch(words):
        return ""
    return name.removesuffix(".") if name.count(".") == 1 else name


def _names(lines: Sequence[str]) -> dict[int, str]:
    """The lines that name who speaks next, by position."""
    names: dict[int, str] = {}
    for at, line in enumerate(lines):
        if not (name := _name(line)) or not (below := _below(lines, at)) or at - 1 in names:
            continue
        if at == 0 or not lines[at - 1] or _indent(line) > _indent(below) or starts_scene(lines[at - 1]):
            names[at] = name
    margin = max((_indent(lines[at]) for at in names), default=0)
    flush_left = [at for at in names if _indent(lines[at]) < margin / 3]
    if 2 * len(flush_left) < len(names):  # beside indented names, these are shots, such as CLOSE ON THE PAN
        for at in flush_left:
            del names[at]
    return names
