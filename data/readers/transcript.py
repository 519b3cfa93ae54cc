"""Transcripts and interviews: turns that open with a name, and perhaps a time, and run on to the next name."""

import re
from collections.abc import Sequence

from emocause.data.corpus import Conversation
from emocause.data.readers import headings, speakers, turns
from emocause.data.readers.headings import Heading
from emocause.data.readers.source import Source
from emocause.data.readers.speech import ends_sentence, is_aside, without_sounds
from emocause.data.readers.turns import Turn

_MAX_HEADER = 60  # lines above the first turn
_NOTICE = re.compile(
    r"transcribed by (?:https?://|\w+\.\w+|turboscribe).*|.{1,80} (?:started|stopped) transcription"
    r"|.{1,80} (?:joined|left) the (?:meeting|conversation|chat|call)|(?:meeting|transcription) ended after .{1,20}"
    r"|this (?:editable )?transcript was (?:computer generated|generated|exported) .*|page \d+(?: of \d+)?"
    r"|[-=* ]{0,20}end of (?:the )?(?:interview|recording|transcript|audio|call|file)[-=*. ]{0,20}"
    r"|(?:\d+ (?:hour|minute|second)s? ?){2,3}|[-=_*~ ]{3,}",
    re.IGNORECASE,
)
_MARKDOWN_MARGIN = re.compile(r"^(?:> ?)*(?:[-*+•] +)?")
_MARKDOWN_HEADING = re.compile(r"#{1,6} +")
_EMPHASIS = re.compile(r"\*\*(?=\S)(.{1,200}?)\*\*|^(?:__|\*|_)([^*_]{1,80}?:|[^*_]{1,80}(?=[*_]{1,2}:))(?:__|\*|_)")


def recognises(source: Source) -> bool:
    lines, opening = _outline(source)
    if not opening:
        return False
    header = sum(map(bool, lines[: min(opening)]))
    body = sum(bool(line[:1].strip()) for line in lines[min(opening) :])
    names = [heading.name for heading in opening.values()]
    if header > _MAX_HEADER:
        return False
    if all(heading.timed for heading in opening.values()):
        return len(opening) > 1 or header < body
    people_take_turns = len(set(names)) > 1 and bool(speakers.regulars(names))
    return people_take_turns or (2 * len(opening) >= body and len(opening) >= min(header, 2))


def read(source: Source) -> list[Conversation]:
    lines, opening = _outline(source)
    if not opening:
        raise source.error("line 1", 'found no speakers. Start each turn with a name, as in "Ana: Hello."')
    first = min(opening)
    if header := sum(map(bool, lines[:first])):
        source.notes.append(f"left out what stands above the first turn, at line {first + 1} ({header} of its lines)")
    splits = _blank_lines_end_conversations(lines, opening)
    groups: list[list[Turn]] = [[]]
    for at in range(first, len(lines)):
        line, place = lines[at].strip(), f"line {at + 1}"
        if at in opening:
            if splits and not lines[at - 1]:
                groups.append([])
            groups[-1].append(Turn(place, opening[at].name, [opening[at].text]))
        elif headings.TIME_ALONE.fullmatch(line):  # a long turn is timed again
            groups[-1].append(Turn(place, groups[-1][-1].speaker))
        elif opening[first].timed and (timed := headings.TIME_FIRST.fullmatch(line)) and line[0] in "[(":
            if not _NOTICE.fullmatch(timed["text"]) and not is_aside(timed["text"]):
                groups[-1].append(Turn(place, "", [timed["text"]]))
        elif not is_aside(line) and not _MARKDOWN_HEADING.match(line):
            groups[-1][-1].parts.append(line)
    for group in groups:
        for turn in group:
            turn.parts = [without_sounds(turn.text)]
    return turns.conversations(source, groups)


def _outline(source: Source) -> tuple[list[str], dict[int, Heading]]:
    """The lines, with notices made blank, and those of them that open turns."""
    lines = [_without_markdown(line) for line in source.lines]
    opening = headings.find([_MARKDOWN_HEADING.sub("", line, 1) if line[:1] == "#" else line for line in lines])
    for at, line in enumerate(lines):
        if (at not in opening and _NOTICE.fullmatch(line.strip())) or is_aside(line.strip()):
            opening.pop(at, None)
            lines[at] = "()"  # an aside, which is skipped and yet is no blank line
    end = _end_of_header(lines, opening)
    return lines, {at: heading for at, heading in opening.items() if at >= end}


def _without_markdown(line: str) -> str:
    if re.fullmatch(r"[-* ]+", line):
        return line
    return _EMPHASIS.sub(lambda found: found[1] or found[2], _MARKDOWN_MARGIN.sub("", line))


def _end_of_header(lines: Sequence[str], opening: dict[int, Heading]) -> int:
    """Among `Date:` and `Place:`, "Interviewer: Ana Roca" is no turn, although "Interviewer" opens many."""
    end = 0
    in_fields = False
    for at, line in enumerate(lines[:_MAX_HEADER]):
        heading = opening.get(at)
        if heading and (heading.timed or not _is_value(heading.text)):
            break
        if not heading and speakers.is_field(speakers.split_label(line.strip())[0]):
            end, in_fields = at + 1, True
        elif not line and in_fields:
            end, in_fields = at, False
        elif not line and any(earlier in opening for earlier in range(end, at)):
            break
    return end if any(at >= end for at in opening) else 0


def _is_value(text: str) -> bool:
    is_short = 0 < len(text.split()) <= 6
    return is_short and not ends_sentence(text) and not text[0].islower()


def _blank_lines_end_conversations(lines: Sequence[str], opening: dict[int, Heading]) -> bool:
    """They do where turns follow each other line by line. Among paragraphs or times they are only spacing."""
    later = sorted(opening)[1:]
    set_apart = sum(not lines[at - 1] for at in later)
    paragraphs = any(
        lines[at] and at not in opening and not lines[at - 1] and not is_aside(lines[at]) and lines[at][0] != "#"
        for at in range(min(opening), len(lines))
    )
    return 2 * set_apart < len(later) and not paragraphs and not any(h.timed for h in opening.values())
