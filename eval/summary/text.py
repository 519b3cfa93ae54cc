"""The summary for a terminal."""

import math
from collections import Counter
from collections.abc import Sequence

from emocause.eval.listing import on_one_line
from emocause.eval.summary.counting import Summary
from emocause.eval.summary.rows import Outcome, Stretch
from emocause.eval.tables import table

_ROWS = 10
_CAUSES = 3  # of each emotion
_WORDS_WIDTH = 50
_SHADES = ".123456789#"  # tenths of a stretch's lines


def speaker_name(speaker: str) -> str:
    return speaker or "(unnamed)"


def listed_counts(counts: Counter[str]) -> str:
    return ", ".join(f"{emotion} {count}" for emotion, count in counts.most_common())


def summary_text(summary: Summary) -> str:
    """The top of each table. A table with no rows is left out."""
    speakers = [
        [speaker_name(row.speaker), row.lines, *(row.counts[emotion] for emotion in summary.emotions)]
        for row in summary.speakers.rows
    ]
    influences = [
        [speaker_name(row.cause_speaker), speaker_name(row.speaker), listed_counts(row.counts)]
        for row in summary.between_speakers()
    ]
    causes = [
        [emotion, _shortened(row.words), speaker_name(row.cause_speaker), f"{row.conversation}, line {row.cause}"]
        for emotion, strongest in summary.strongest(_CAUSES).items()
        for row in strongest
    ]
    timelines = [[stretches[0].conversation, _strip(stretches)] for stretches in summary.timelines().values()]
    parts = [
        on_one_line(summary.basis),
        _section(
            "Conversations, the most negative first",
            ["conversation", "negative", "worst for", "because of", "ended in"],
            [_outcome(row) for row in summary.conversations.rows],
        ),
        _section("Emotions by speaker", ["speaker", "lines", *summary.emotions], speakers),
        _section("Whose words cause whose emotions", ["words of", "felt by", "emotions"], influences),
        _section("The strongest causes", ["emotion", "words", "said by", "in"], causes, limit=len(causes)),
        _section(
            "Timelines: tenths of the lines that are negative, # for all", ["conversation", "start to end"], timelines
        ),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def _section(title: str, header: Sequence[str], rows: Sequence[Sequence[object]], limit: int = _ROWS) -> str:
    if not rows:
        return ""
    cut = f" ({limit} of {len(rows):,})" if len(rows) > limit else ""
    cells = [[on_one_line(str(cell)) for cell in row] for row in rows[:limit]]
    return f"{title}{cut}\n\n{table([on_one_line(name) for name in header], cells)}"


def _outcome(row: Outcome) -> list[str]:
    worst_for = "" if row.worst_for is None else speaker_name(row.worst_for)
    ended = f"{row.ended} ({row.ended_by})" if row.ended_by else row.ended
    return [row.conversation, f"{row.negative} of {row.lines}", worst_for, _shortened(row.cause or ""), ended]


def _shortened(words: str) -> str:
    return words if len(words) <= _WORDS_WIDTH else f"{words[: _WORDS_WIDTH - 3]}..."


def _strip(stretches: Sequence[Stretch]) -> str:
    return "".join(_SHADES[math.ceil(10 * stretch.negative / stretch.lines)] for stretch in stretches)
