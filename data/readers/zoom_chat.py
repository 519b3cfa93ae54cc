"""Zoom's chat: saved during a meeting, kept with a cloud recording, or copied from its window."""

import re

from emocause.data.corpus import Conversation
from emocause.data.readers import turns
from emocause.data.readers.source import Source
from emocause.data.readers.turns import Turn

_TIME = r"(?:\d{4}-\d\d-\d\d )?\d{1,2}:\d\d(?::\d\d)?(?: ?[AP]M)?"
_FROM_TO = r"(?:From|Von|De|Da|Van) {1,2}(?P<name>\S.{0,100}?)(?: {1,2}(?:[Tt]o|an|para|à|a|aan) {1,2}[^:]{1,100}?)?"
_HEADINGS = (
    re.compile(
        rf"{_TIME}\s{{1,8}}From {{1,2}}(?P<name>[^:]{{1,100}}?) {{1,2}}[Tt]o {{1,2}}Everyone ?:(?:\s+(?P<text>.*))?"
    ),
    re.compile(rf"{_TIME}\s{{1,8}}{_FROM_TO} ?:(?:\s+(?P<text>.*))?"),
    re.compile(rf"{_FROM_TO}:?\s{{1,8}}{_TIME}(?P<text>)"),
    re.compile(rf"(?P<name>\S.{{0,100}}?) to Everyone:?\s{{1,8}}{_TIME}(?P<text>)"),
    re.compile(r"\d\d:\d\d:\d\d\t(?P<name>[^\t]{1,100}):(?:\t(?P<text>.*))?"),
)
_QUOTED = r"[\"“].{0,200}?[\"”]"
_REACTION = re.compile(rf"Reacted to {_QUOTED} with .{{1,30}}|Removed an? .{{1,30}} from {_QUOTED}", re.DOTALL)
_REPLY = re.compile(rf"Replying to {_QUOTED}:?(?:\n|$|(?<=\.\.\.[\"”]) )", re.DOTALL)
_REACTORS = re.compile(r"([^:]{1,200}):[^\w\x00-\x7f]{1,12}")  # newer versions list them under the message


def recognises(source: Source) -> bool:
    return any(map(_heading, [line for line in source.lines[:10] if line][:3]))


def read(source: Source) -> list[Conversation]:
    messages: list[Turn] = []
    for number, line in enumerate(source.lines, 1):
        if heading := _heading(line):
            messages.append(Turn(f"line {number}", heading["name"], [heading["text"] or ""]))
        elif messages and not (any(messages[-1].parts[:2]) and _REACTORS.fullmatch(line.strip())):
            messages[-1].parts.append(line.strip())
    for message in messages:
        text = "\n".join(message.parts).strip()
        reply = _REPLY.match(text)
        message.parts = [] if _REACTION.fullmatch(text) else [text[reply.end() :] if reply else text]
    if reactions := sum(not message.parts for message in messages):
        source.notes.append(f"left out reactions ({reactions:,})")
    return turns.conversations(source, [messages])


def _heading(line: str) -> re.Match[str] | None:
    return next(filter(None, (pattern.fullmatch(line) for pattern in _HEADINGS)), None)
