"""What editors and transcription services add to a transcript: Markdown, notices, footers and labels for the blind."""

import itertools
import re
from collections.abc import Sequence

from emocause.data.readers import speakers, stamps

_NOTICE = re.compile(
    r"transcribed by (?:https?://|\w+\.\w+|turboscribe).*|.{1,80} (?:started|stopped) transcription"
    r"|.{1,80} (?:joined|left) the (?:meeting|conversation|chat|call)|(?:meeting|transcription) ended after .{1,20}"
    r"|this (?:editable )?transcript was (?:computer generated|generated|exported) .*|page \d+(?: of \d+)?"
    r"|(?:end|start|beginning) of (?:the )?(?:interview|recording|transcript|audio|call|file)\.?"
    r"|(?:interview|recording) (?:ends|ended|starts|started)|(?:opening|closing|ending|end) credits|commercial break"
    r"|(?-i:(?:The |THE )?(?:End|END))|exported from .{1,80} on .{1,40}\d:\d\d.{0,60}|action item: .* watch: https?:\S+"
    r"|(?:conversation|dialog(?:ue)?|chat|scene|part|section|interview|call) #?\d+:?"
    r"|(?:copyright )?©.*|user avatar|part \d+ of \d+ ends .{1,14}",
    re.IGNORECASE,
)
_DAY = re.compile(  # as it stands between the days of a chat
    r"(?:[A-Z][a-z]{2,8}, )?(?:[A-Z][a-z]{2,8} \d\d?,|\d\d? [A-Z][a-z]{2,8},?) \d{4}"
)
_NUMBER = re.compile(r"^\s*(\d{1,5})[.)]?(?:\s+|$)")
_RULE = re.compile(r"[-=_*~ ]{3,}")
_MARGIN = re.compile(r"^(?:> ?){0,5}(?:[-*+•] +)?")
_TITLE = re.compile(r"^#{1,6} +")
_TIMED_TITLE = re.compile(rf"#{{1,6}} +({stamps.TIME})(?: \{{#[\d:]+\}})?")
_LINK = re.compile(r"\[([^\[\]]{1,200})\]\((?:https?://|mailto:|#)[^\s()]{1,1000}\)")
_BOLD = re.compile(r"(?<![\d*])\*\*(?=[^\s*])(.{1,200}?)\*\*")
_ESCAPE = re.compile(r"\\([!#().*+_\[\]<>=~-])")
_EMPHASISED_LABEL = re.compile(r"(?<!\S)(__|[*_])([^*_]{1,80}?:|[^*_]{1,80}(?=[*_]{1,2}:)|[\[(][\d:.]+[\])])\1")
_TEAMS_TIME = re.compile(rf"{stamps.SPOKEN}\d[\d:]{{3,7}}")
_TEAMS_HEADING = re.compile(rf"(.{{1,80}}?) {stamps.SPOKEN}")


def is_notice(line: str) -> bool:
    words = line.strip("-=*_ \t")
    return bool(_NOTICE.fullmatch(words) or (_DAY.fullmatch(words) and line.startswith(("--", "=="))))


def without_title_marks(line: str) -> str:
    return _TITLE.sub("", line)


def plain(lines: Sequence[str], is_markdown: bool) -> list[str]:
    """As many lines, with rules made blank. The marks of Markdown's titles stay, since a title may be a name."""
    lines = [_without_markdown(line) for line in _without_numbers(lines)]
    return _without_teams_labels([_ESCAPE.sub(r"\1", line) for line in lines] if is_markdown else lines)


def _without_numbers(lines: Sequence[str]) -> Sequence[str]:
    """Researchers and courts number every line."""
    numbers = [int(found[1]) for line in lines if (found := _NUMBER.match(line))]
    counted = sum(following == number + 1 for number, following in itertools.pairwise(numbers))
    is_numbered = counted > 1 and counted + 1 >= speakers.MOST * sum(map(bool, lines))
    return [_NUMBER.sub("", line) for line in lines] if is_numbered else lines


def _without_markdown(line: str) -> str:
    if _RULE.fullmatch(line):
        return ""
    line = _LINK.sub(r"\1", _MARGIN.sub("", line))
    if timed := _TIMED_TITLE.fullmatch(line):
        return timed[1]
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
