"""Speech with no speakers, a line at a time: Whisper's plain text, or a video's transcript with its times."""

import itertools
import re
from collections import Counter
from dataclasses import replace

from emocause.data.corpus import Conversation
from emocause.data.readers import cues, decoration, speakers, stamps, turns
from emocause.data.readers.sentences import MAX_WORDS, Piece, sentences
from emocause.data.readers.source import Source
from emocause.data.readers.speech import ends_sentence, is_aside, split_sentences, without_sounds
from emocause.data.readers.turns import Turn
from emocause.data.readers.values import seconds

_NOT_SPEECH = re.compile(
    rf"^\W{{0,3}}(?:{stamps.TIME}|\d{{1,4}}[./-]\d{{1,2}}[./-]\d)"  # dates
    r"|\d:\d\d(?: ?[AP]M)?[\])]?:?$|\d:\d\d:\d\d|-->"  # times
    r"|\S\t|\s\|\s|^[\d\s.,;-]{5,}$|[^\W\d][,;][^\s,;]{1,40}[,;]\S"  # tables
    r"|^[{}#]|[{}]$|\s=\s|</?\w+>|\*\*"  # code and markup
)
_DOUBTFUL = 0.1  # the share of lines that may look like something else, as "10:30 suits me" does
_SPOKEN_TIME = re.compile(rf"^(\d{{1,2}}(?::\d\d){{1,2}}){stamps.SPOKEN}|^{stamps.SPOKEN}$")
_OFFSET = re.compile(
    r"(?:^[\[(]?|[-–>] ?)(\d{1,3}(?::\d\d){1,2}(?:[.,]\d{1,3})?|\d\d(?:[:;]\d\d){3})(?![;\d:]| ?[AaPp]\.?[Mm]\b)"
)


def first_doubt(source: Source) -> int | None:
    """The number of the first line that is not plain speech, if enough of them are not."""
    filled = {number: line.strip() for number, line in enumerate(source.lines, 1) if line}
    counts = Counter(filled.values())
    labels = speakers.regulars(speakers.split_label(line)[0] for line in filled.values())

    def is_doubtful(line: str) -> bool:
        label = speakers.split_label(line)[0]
        repeated_name = counts[line] > 1 and line.istitle() and speakers.is_bare_name(line) and not is_aside(line)
        return repeated_name or label in labels or speakers.is_field(label) or bool(_NOT_SPEECH.search(line[:300]))

    if speakers.open_with_names(list(filled.values())):
        return min(filled)
    doubts = [number for number, line in filled.items() if is_doubtful(line)]
    return doubts[0] if len(doubts) > _DOUBTFUL * len(filled) else None


def recognises(source: Source) -> bool:
    """A Word or Markdown document with no speakers is more likely prose."""
    return source.suffix == ".txt" and first_doubt(source) is None


def read(source: Source) -> list[Conversation]:
    has_margin = all(line[0].isspace() for line in source.lines if line)
    blocks: list[list[Turn]] = [[]]
    for number, line in enumerate(source.lines, 1):
        if not line:
            blocks.append([])
        elif line.startswith(("  ", "\t")) and blocks[-1] and not has_margin:
            blocks[-1][-1].parts.append(line.strip())
        elif not (is_aside(line.strip()) or stamps.ALONE.fullmatch(line.strip()) or decoration.is_notice(line)):
            blocks[-1] += [Turn(f"line {number}", parts=[text]) for text in _bounded(without_sounds(line.strip()))]
    blocks = [block for block in blocks if block]
    if 2 * sum(len(block) == 1 for block in blocks) >= len(blocks):  # double-spaced, not many conversations
        blocks = [[turn for block in blocks for turn in block]]
    return turns.conversations(source, [sentences([Piece(turn) for turn in block]) for block in blocks])


def _bounded(line: str) -> list[str]:
    """Some recognisers write a whole recording on one line."""
    return [line] if line.count(" ") < MAX_WORDS else split_sentences(line)


def recognises_timed(source: Source) -> bool:
    found = _timed(source)
    starts = [cue.start or 0 for cue in found]
    if len(found) < max(2, sum(map(bool, source.lines)) / 4) or starts != sorted(starts):
        return False
    texts = [line for cue in found for line in cue.parts]
    doubts = sum(bool(_NOT_SPEECH.search(line[:300])) for line in texts)
    return doubts <= _DOUBTFUL * len(texts) and not speakers.open_with_names(texts)


def read_timed(source: Source) -> list[Conversation]:
    found = _timed(source)
    for cue, following in itertools.pairwise(found):
        if cue.end is None:
            cue.end = max(cue.start or 0, following.start or 0)
    return cues.read(source, _without_chapters(source, found))


def _without_chapters(source: Source, found: list[Turn]) -> list[Turn]:
    """YouTube's page has one line under each time. A second is the next chapter's title, and the first is on top."""
    if _OFFSET.match(next(filter(None, source.lines), "").strip()):
        return found
    source.notes.append("left out what stands above the first time")
    titles = [line for cue in found for line in cue.parts[1:]]
    if 3 * len(titles) > len(found) or any(ends_sentence(title) or title[0].islower() for title in titles):
        return found
    return [replace(cue, parts=cue.parts[:1]) for cue in found]


def _timed(source: Source) -> list[Turn]:
    found: list[Turn] = []
    for number, line in enumerate(map(str.strip, source.lines), 1):
        line = _SPOKEN_TIME.sub(r"\1 ", line).strip()
        text = stamps.after_time(line)
        if _OFFSET.match(line) and (text or stamps.ALONE.fullmatch(line)):
            start, *end = (seconds(time) or 0.0 for time in _OFFSET.findall(line.removesuffix(text)))
            found.append(Turn(f"line {number}", "", [text] if text else [], start, max(start, *end) if end else None))
        elif line and found and not decoration.is_notice(line):
            found[-1].parts.append(line)
    return found
