"""Transcripts and interviews: turns that open with a name, and perhaps a time, and run on to the next name."""

import re
from collections.abc import Container, Sequence
from dataclasses import replace

from emocause.data.corpus import Conversation
from emocause.data.readers import decoration, headings, screenplay, speakers, stamps, turns
from emocause.data.readers.colon_headings import Heading
from emocause.data.readers.sentences import Piece, sentences
from emocause.data.readers.source import Source
from emocause.data.readers.speech import ends_sentence, is_aside, without_directions, without_sounds
from emocause.data.readers.turns import Turn

_MAX_HEADER = 60  # lines above the first turn
_LONG_TURN = 10  # lines
_SKIPPED = "()"  # stands for a line that is neither speech nor blank
_SHORT_LINE = 60  # characters. A longer one may have been wrapped.
_TITLE = re.compile(r"\W{0,10}(?:full )?transcript:?", re.IGNORECASE)
_MANNER = re.compile(r"(.+?) ?[(\[](?:[a-z].*|[A-Z]\w+(?:ing|ly)|V\.O\.|O\.S\.|CONT.D)[)\]]")
_ASKER = re.compile(r"i|q|int|interviewer|question|moderator|researcher", re.IGNORECASE)
_NUMBERED_INTERVIEWER = re.compile(r"INT \d+")  # which opens like a scene
_ROLE = re.compile(r"interviewe[er]|participant|respondent|moderator|facilitator|researcher|name", re.IGNORECASE)


def recognises(source: Source) -> bool:
    lines, opening = _outline(source)
    if not opening:
        return False
    header = sum(map(bool, lines[: min(opening)]))
    body = sum(bool(line[:1].strip()) and line != _SKIPPED for line in lines[min(opening) :])
    names = [heading.name for heading in opening.values()]
    if all(heading.timed for heading in opening.values()):
        return len(opening) > 1 or header < body
    cast = speakers.regulars(names)
    if len(cast) > 1 or (cast and len(set(names)) > 1 and _LONG_TURN * len(opening) >= body):
        return header <= max(_MAX_HEADER, len(opening))
    if _opens_with_a_name(lines, opening):
        return True
    return 2 * len(opening) >= body and len(opening) >= min(header, 2) and header <= 5 * len(opening)


def _opens_with_a_name(lines: Sequence[str], opening: dict[int, Heading]) -> bool:
    """In a short interview or a talk, nobody may speak twice."""
    first = min(opening)
    above = [line for line in lines[:first] if line]
    are_plain = all(heading.name.istitle() and not heading.text[:1].islower() for heading in opening.values())
    if not are_plain or len(above) > _LONG_TURN or any(map(ends_sentence, above)):
        return False
    return len(opening) > 1 or (not above and bool(re.fullmatch(r"\w+(?: \d+)?", opening[first].name)))


def read(source: Source) -> list[Conversation]:
    lines, opening = _outline(source)
    if not opening:
        raise source.error("line 1", 'found no speakers. Start each turn with a name, as in "Ana: Hello."')
    first = min(opening)
    is_timed = opening[first].timed
    while first and not is_timed and ends_sentence(lines[first - 1]):  # said by nobody known
        first -= 1
        opening[first] = Heading("", lines[first])
    if any(lines[:first]):
        source.notes.append(f"left out what stands above the first turn, which is at line {first + 1}")
    splits = _blank_lines_end_conversations(lines, opening)
    groups: list[list[Turn]] = [[]]
    scenes = {at for at, line in enumerate(source.lines) if screenplay.starts_scene(line)}
    scenes -= {at for at, heading in opening.items() if _NUMBERED_INTERVIEWER.fullmatch(heading.name)}
    unnamed = _unnamed_turns(lines, opening) if splits and source.suffix == ".txt" else []
    opening |= {at: Heading("", lines[at]) for at in unnamed}
    new_scene = False
    for at in range(first, len(lines)):
        line, place = lines[at].strip(), f"line {at + 1}"
        if at in scenes or (new_scene and at not in opening):
            new_scene = True
        elif at in opening:
            if new_scene or (splits and _is_set_apart(lines, at)):
                groups.append([])
            new_scene = False
            groups[-1].append(Turn(place, opening[at].name, [opening[at].text]))
        elif stamps.ALONE.fullmatch(line):  # a long turn is timed again
            groups[-1].append(Turn(place, groups[-1][-1].speaker))
        elif is_timed and line.startswith(("[", "(")) and stamps.after_time(line):
            groups[-1].append(Turn(place, "", [stamps.after_time(line)]))
        elif line != _SKIPPED:
            groups[-1][-1].parts.append(line)
    for group in groups:
        for turn in group:
            turn.parts = [without_directions(turn.text) if scenes else without_sounds(turn.text)]
    if any(heading.name == "SPEAKER_00" for heading in opening.values()):  # WhisperX has a line a segment
        groups = [sentences([Piece(turn) for turn in group]) for group in groups]
    return turns.conversations(source, groups)


def _outline(source: Source) -> tuple[list[str], dict[int, Heading]]:
    """The lines, less those that are not speech, and those of them that open turns."""
    lines = decoration.plain(source.lines, source.suffix == ".md")
    opening = headings.find([decoration.without_title_marks(line) for line in lines])
    end = max(_end_of_header(lines, opening), _end_of_summary(lines, opening))
    opening = {at: heading for at, heading in opening.items() if at >= end and not _is_scene_note(lines[at], heading)}
    for at, line in enumerate(lines):
        if at not in opening and _is_not_speech(line.strip(), at > 0 and lines[at - 1] in ("", _SKIPPED)):
            lines[at] = _SKIPPED
    for at, heading in opening.items():  # a copied page has them in the place of a picture
        initials = "".join(word[0] for word in heading.name.split())
        if at and heading.timed and lines[at - 1].isupper() and lines[at - 1] == initials[:2]:
            lines[at - 1] = _SKIPPED
    cast = {heading.name for heading in opening.values()}
    return lines, {at: replace(heading, name=_without_manner(heading.name, cast)) for at, heading in opening.items()}


def _without_manner(name: str, cast: Container[str]) -> str:
    """Ana (sadly) is Ana, where the file also has her plain name."""
    found = _MANNER.fullmatch(name)
    return found[1] if found and found[1] in cast else name


def _is_scene_note(line: str, heading: Heading) -> bool:
    """[Scene: the kitchen], or the title "Scene 2:"."""
    return is_aside(line.strip()) or (not heading.text and decoration.is_notice(line))


def _is_not_speech(line: str, starts_block: bool) -> bool:
    words = stamps.after_time(line) or line
    label, value = speakers.split_label(line)
    if starts_block and speakers.is_field(label) and _is_value(value):
        return True
    is_title = decoration.without_title_marks(line) != line
    return is_title or decoration.is_notice(words) or (is_aside(words) and not stamps.ALONE.fullmatch(words))


def _end_of_header(lines: Sequence[str], opening: dict[int, Heading]) -> int:
    """Among `Date:` and `Place:`, "Interviewer: Ana Roca" is no turn, although "Interviewer" opens many."""
    end = 0
    in_fields = False
    for at, line in enumerate(lines[:_MAX_HEADER]):
        label, value = speakers.split_label(line.strip())
        if at in opening and (opening[at].timed or not _is_value(value)):
            break
        if speakers.is_field(label) or (_ROLE.fullmatch(label) and " " in value and value.istitle()):
            end, in_fields = at + 1, True
        elif not line and in_fields:
            end, in_fields = at, False
        elif not line and any(earlier in opening for earlier in range(end, at)):
            break
    return end if any(at >= end for at in opening) else 0


def _end_of_summary(lines: Sequence[str], opening: dict[int, Heading]) -> int:
    """Note-takers put the title "Transcript" under their summary, whose points are labelled as turns are."""
    title = next((at for at, line in enumerate(lines) if _TITLE.fullmatch(line)), 0)
    above = [heading.name for at, heading in opening.items() if at < title]
    return title if 2 * len(above) < len(opening) and not speakers.regulars(above) else 0


def _is_value(text: str) -> bool:
    is_short = 0 < len(text.split()) <= 6
    return is_short and not ends_sentence(text) and not text[0].islower()


def _unnamed_turns(lines: Sequence[str], opening: dict[int, Heading]) -> list[int]:
    """Where nothing is wrapped and no name stands above its text, a line with no name is a turn of its own."""
    others = [at for at in range(min(opening), len(lines)) if at not in opening and lines[at][:1].strip()]
    others = [at for at in others if lines[at] != _SKIPPED and not stamps.ALONE.fullmatch(lines[at])]
    are_whole = all(
        ends_sentence(lines[at - 1]) and len(lines[at - 1]) < _SHORT_LINE and not lines[at][0].islower()
        for at in others
    )
    return others if are_whole and all(heading.text for heading in opening.values()) else []


def _is_set_apart(lines: Sequence[str], at: int) -> bool:
    while at and lines[at - 1] == _SKIPPED:
        at -= 1
    return not lines[at - 1]


def _blank_lines_end_conversations(lines: Sequence[str], opening: dict[int, Heading]) -> bool:
    """They do where turns follow each other line by line. In interviews, or among times, they are only spacing."""
    if any(heading.timed or _ASKER.fullmatch(heading.name) for heading in opening.values()):
        return False
    others = (at for at in range(min(opening), len(lines)) if at not in opening and lines[at] not in ("", _SKIPPED))
    if any(not lines[at - 1] for at in others):
        return False
    later = sorted(opening)[1:]
    return 2 * sum(_is_set_apart(lines, at) for at in later) < max(1, len(later))
