"""Speech with no speakers, a line at a time: Whisper's plain text, or a video's transcript with a time for each line."""

import itertools
import re
from collections import Counter

from emocause.data.corpus import Conversation
from emocause.data.readers import cues, speakers, turns
from emocause.data.readers.headings import TIME, TIME_ALONE, TIME_FIRST
from emocause.data.readers.sentences import MAX_WORDS, Piece, sentences
from emocause.data.readers.source import Source
from emocause.data.readers.speech import SENTENCE_BREAK, is_aside, without_sounds
from emocause.data.readers.turns import Turn

_NOT_SPEECH = re.compile(
    rf"^\W{{0,3}}(?:{TIME}|\d{{1,4}}[./-]\d{{1,2}}[./-]\d)|\d:\d\d(?: ?[AP]M)?[\])]?:?$|\d:\d\d:\d\d|-->|\S\t"
    r"|[{}|=]|</?\w+>|^#|^[\W\d_]{4,}$|\S,\S+,\S"
)
_DOUBTFUL = 0.1  # the share of lines that may look like something else, as "10:30 suits me" does
_OFFSET = re.compile(r"[\[(]?(?:(\d{1,2}):)?(\d{1,3}):(\d\d(?:[.,]\d{1,3})?)(?![\d:.,]| ?[AaPp]\.?[Mm]\b)")


def first_doubt(source: Source) -> int | None:
    """The number of the first line that is not plain speech, if enough of them are not."""
    filled = {number: line.strip() for number, line in enumerate(source.lines, 1) if line}
    counts = Counter(filled.values())
    labels = speakers.regulars(speakers.split_label(line)[0] for line in filled.values())

    def is_doubtful(line: str) -> bool:
        label = speakers.split_label(line)[0]
        repeated_name = counts[line] > 1 and line.istitle() and speakers.is_bare_name(line) and not is_aside(line)
        return repeated_name or label in labels or speakers.is_field(label) or bool(_NOT_SPEECH.search(line[:300]))

    doubts = [number for number, line in filled.items() if is_doubtful(line)]
    return doubts[0] if len(doubts) > _DOUBTFUL * len(filled) else None


def recognises(source: Source) -> bool:
    """A Word or Markdown document with no speakers is more likely prose."""
    return source.suffix == ".txt" and first_doubt(source) is None


def read(source: Source) -> list[Conversation]:
    blocks: list[list[Turn]] = [[]]
    for number, line in enumerate(source.lines, 1):
        if not line:
            blocks.append([])
        elif line.startswith(("  ", "\t")) and blocks[-1] and not source.lines[0][:1].isspace():
            blocks[-1][-1].parts.append(line.strip())
        elif not is_aside(line.strip()) and not TIME_ALONE.fullmatch(line.strip()):
            blocks[-1] += [Turn(f"line {number}", parts=[text]) for text in _bounded(without_sounds(line.strip()))]
    blocks = [block for block in blocks if block]
    if 2 * sum(len(block) == 1 for block in blocks) >= len(blocks):  # double-spaced, not many conversations
        blocks = [[turn for block in blocks for turn in block]]
    return turns.conversations(source, [sentences([Piece(turn) for turn in block]) for block in blocks])


def _bounded(line: str) -> list[str]:
    """Some recognisers write a whole recording on one line."""
    if line.count(" ") < MAX_WORDS:
        return [line]
    cuts = [0, *(found.end() for found in SENTENCE_BREAK.finditer(line)), len(line)]
    return [line[start:end].strip() for start, end in itertools.pairwise(cuts)]


def recognises_timed(source: Source) -> bool:
    found = _timed(source)
    starts = [cue.start or 0 for cue in found]
    clean = not any(_NOT_SPEECH.search(line[:300]) for cue in found[:20] for line in cue.parts[:1])
    return len(found) >= max(2, sum(map(bool, source.lines)) / 4) and starts == sorted(starts) and clean


def read_timed(source: Source) -> list[Conversation]:
    found = _timed(source)
    for cue, following in itertools.pairwise(found):
        cue.end = max(cue.start or 0, following.start or 0)
    return cues.read(source, found)


def _timed(source: Source) -> list[Turn]:
    found: list[Turn] = []
    for number, line in enumerate(map(str.strip, source.lines), 1):
        offset = _OFFSET.match(line)
        with_text = None if TIME_ALONE.fullmatch(line) else TIME_FIRST.fullmatch(line)
        if offset and (with_text or TIME_ALONE.fullmatch(line)):
            start = int(offset[1] or 0) * 3600 + int(offset[2]) * 60 + float(offset[3].replace(",", "."))
            found.append(Turn(f"line {number}", parts=[with_text["text"]] if with_text else [], start=start))
        elif line and found:
            found[-1].parts.append(line)
    return found
