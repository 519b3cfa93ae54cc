"""What editors and transcription services add to a transcript: Markdown, notices, footers and labels for the blind."""

import re
from collections.abc import Sequence

_NOTICE = re.compile(
    r"transcribed by (?:https?://|\w+\.\w+|turboscribe).*|.{1,80} (?:started|stopped) transcription"
    r"|.{1,80} (?:joined|left) the (?:meeting|conversation|chat|call)|(?:meeting|transcription) ended after .{1,20}"
    r"|this (?:editable )?transcript was (?:computer generated|generated|exported) .*|page \d+(?: of \d+)?"
    r"|[-=* ]{0,20}end of (?:the )?(?:interview|recording|transcript|audio|call|file)[-=*. ]{0,20}"
    r"|[-=* ]{0,20}(?:conversation|dialog(?:ue)?|chat|scene|part|section|interview|call) #?\d+[-=*: ]{0,20}"
    r"|part \d+ of \d+ ends .{1,14}",
    re.IGNORECASE,
)
_RULE = re.compile(r"[-=_*~ ]{3,}")
_MARGIN = re.compile(r"^(?:> ?){0,5}(?:[-*+•] +)?")
_TITLE = re.compile(r"^#{1,6} +")
_LINK = re.compile(r"\[([^\[\]]{1,200})\]\(https?://[^\s()]{1,1000}\)")
_BOLD = re.compile(r"\*\*(?=\S)(.{1,200}?)\*\*")
_EMPHASISED_LABEL = re.compile(r"(?<!\S)(__|[*_])([^*_]{1,80}?:|[^*_]{1,80}(?=[*_]{1,2}:)|[\[(][\d:.]+[\])])\1")
_SPOKEN_TIME = r"(?:\d+ (?:hour|minute|second)s? ?){1,3}"
_TEAMS_TIME = re.compile(rf"{_SPOKEN_TIME}\d[\d:]{{3,7}}")
_TEAMS_HEADING = re.compile(rf"(.{{1,80}}?) {_SPOKEN_TIME}")


def is_notice(line: str) -> bool:
    return bool(_NOTICE.fullmatch(line.strip()))


def without_title_marks(line: str) -> str:
    return _TITLE.sub("", line)


def plain(lines: Sequence[str]) -> list[str]:
    """As many lines, with rules made blank. The marks of Markdown's titles stay, since a title may be a name."""
    return _without_teams_labels([_without_markdown(line) for line in lines])


def _without_markdown(line: str) -> str:
    if _RULE.fullmatch(line):
        return ""
    line = _LINK.sub(r"\1", _MARGIN.sub("", line))
    return _EMPHASISED_LABEL.sub(r"\2", _BOLD.sub(r"\1", line))


def _without_teams_labels(lines: list[str]) -> list[str]:
    """Copied from Teams' page, a turn has initials, a name and a time, and then both again for screen readers."""
    times = [at for at, line in enumerate(lines) if _TEAMS_TIME.fullmatch(line)]
    if not times:
        return lines
    lines = [f"{found[1]}  0:00" if (found := _TEAMS_HEADING.fullmatch(line)) else line for line in lines]
    for at in times:
        has_initials = at > 1 and re.fullmatch("[A-Z]{1,2}", lines[at - 2])
        for above in range(max(0, at - (2 if has_initials else 1)), at + 1):
            lines[above] = ""
    return lines
