"""SRT, WebVTT and YouTube's SBV, as films, meetings and speech recognisers have them."""

import html
import re
from collections.abc import Iterator
from dataclasses import replace

from emocause.data.corpus import Conversation
from emocause.data.readers import cues, rolling
from emocause.data.readers.source import Faults, Source, repaired
from emocause.data.readers.turns import Turn
from emocause.data.readers.values import seconds

_TIME = r"(?:\d{1,4}:){1,2}-?\d{1,2}(?:[.,]-?\d{1,9}|:\d{3})?"  # Teams may start a cue before the recording
_TIMING = re.compile(rf"({_TIME})(?:\s*(?:[-–—]{{1,3}} ?>|→)\s*|(?<=\.\d{{3}}),)({_TIME})(?:\s+[\w-]+:\S+)*")
_BROKEN_TIMING = re.compile(r"[-\d:.,\s]{0,40}:[-\d:.,\s]{0,40}-->|\S{1,30} --> \d|(?:\d+:\d\d:\d\d[.,]\d{3}[-\s>]*)+$")
_CUE_ID = re.compile(r"\d{1,9}|[\da-f-]{8,40}(?:/\d+-\d+)?")
_NAMED_ID = re.compile(r'\d{1,9} "(.{1,200})" \(\d{1,20}\)')  # Webex's
_COMMENT = re.compile(r"(?:NOTE|STYLE|REGION)(?:\s|$)|WEBVTT")
_VOICE = re.compile(r"<v(?:\.[^\s<>]{0,80})?[ \t]([^<>]{1,200})>")
_MARKUP = re.compile(
    r"</?(?:[ibusvc]|em|strong|font|span|lang|ruby)(?:[ .][^<>]{0,200})?>|<rt>[^<]{0,200}</rt>|<\d[\d:.]{4,14}>"
    r"|\{\\[^{}]{0,200}\}|\{/?[ibu]\}",
    re.IGNORECASE,
)
_LINE_BREAK = re.compile(r"\n|<br ?/?>|(?<=[\s.,!?}])\\N")
_ENTITY = re.compile(r"&(?:[a-zA-Z]{2,8}|#\d{1,7}|#x[\da-fA-F]{1,6});")
_HEAD_LINES = 100  # within which the first cue stands


def recognises(source: Source) -> bool:
    if source.suffix in (".srt", ".vtt", ".sbv") or source.lines[0].startswith("WEBVTT"):
        return True
    return any(_TIMING.fullmatch(line.strip()) for line in source.lines[:_HEAD_LINES])


def read(source: Source) -> list[Conversation]:
    once = {(cue.start, cue.end, cue.speaker, cue.text): cue for cue in _cues(source)}  # streams repeat cues at joins
    marked = rolling.without_highlights(sorted(once.values(), key=lambda cue: cue.start or 0))
    is_film = any("<i>" in line for cue in marked for line in cue.parts)
    plain = [voice for cue in marked for voice in _voices(cue)]
    return cues.read(source, rolling.without_repeats(plain), is_film)


def _cues(source: Source) -> list[Turn]:
    lines = [line.strip() for line in source.lines]
    timings = {at: found for at, line in enumerate(lines) if (found := _TIMING.fullmatch(line))}
    faults = Faults(source)
    for at, line in enumerate(lines):
        if at not in timings and _BROKEN_TIMING.match(line):
            faults.add(f"line {at + 1}", 'its times cannot be read. Write "00:00:01,000 --> 00:00:02,500".')
    faults.check()
    if not timings:
        raise source.error("line 1", 'found no cue. Each needs times, as in "00:00:01,000 --> 00:00:02,500".')

    starts = list(timings)
    above_first = [line for line in lines[: starts[0]] if line]
    has_ids = bool(above_first and _CUE_ID.fullmatch(above_first[-1]))
    counts_milliseconds = _counts_milliseconds([time for found in timings.values() for time in found.groups()])
    found_cues = []
    for at, following in zip(starts, [*starts[1:], len(lines)]):
        body = lines[at + 1 : following]
        if following < len(lines):
            body = _without_next_id(body, has_ids)
        start, end = (_seconds(time, counts_milliseconds) for time in timings[at].groups())
        named = _NAMED_ID.fullmatch(lines[at - 1])
        found_cues.append(
            Turn(f"line {at + 1}", named[1] if named else "", list(_without_comments(body)), start, max(start, end))
        )
    return found_cues


def _counts_milliseconds(times: list[str]) -> bool:
    """Teams once padded nothing, so that 0:0:5.70 is 70 ms after 0:0:5.0."""
    unpadded = any(re.search(r":\d[:.]", time) for time in times)
    return unpadded and any(re.search(r"\.\d{3}$", time) for time in times)


def _seconds(time: str, counts_milliseconds: bool) -> float:
    if "-" in time:
        return 0.0
    whole, dot, fraction = time.partition(".")
    return (
        seconds(f"{whole}.{fraction:0>3}" if counts_milliseconds and dot else re.sub(r":(?=\d{3}$)", ".", time)) or 0.0
    )


def _without_next_id(body: list[str], has_ids: bool) -> list[str]:
    last = max((at for at, line in enumerate(body) if line), default=None)
    if last is None:
        return []
    heads_next_block = last == len(body) - 1 and last > 0 and not body[last - 1]
    return body[:last] if heads_next_block or (has_ids and _CUE_ID.fullmatch(body[last])) else body


def _without_comments(body: list[str]) -> Iterator[str]:
    in_comment = False
    for above, line in zip(["-->", *body], body):
        if not above:
            in_comment = bool(_COMMENT.match(line))
        if line and not in_comment:
            yield line


def _voices(cue: Turn) -> Iterator[Turn]:
    """One cue for each <v Name> in it, as plain text."""
    parts = [cue.speaker, *_VOICE.split("\n".join(cue.parts))]
    for name, text in zip(parts[::2], parts[1::2]):
        lines = [_plain(line) for line in _LINE_BREAK.split(text)]
        if any(lines):
            yield replace(cue, speaker=_plain(name), parts=list(filter(None, lines)))


def _plain(text: str) -> str:
    unescaped = _ENTITY.sub(lambda entity: html.unescape(entity[0]), _MARKUP.sub("", text))
    return repaired(unescaped)
