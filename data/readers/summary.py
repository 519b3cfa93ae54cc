"""Telling the user what was read, and what was not."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from emocause.data.corpus import Conversation, describe_size, rows
from emocause.runtime.errors import printable
from emocause.runtime.wording import counted

log = logging.getLogger("emocause")
_MAX_NAMED = 20  # files in one list


@dataclass(frozen=True)
class Reading:
    path: Path
    layout: str
    conversations: Sequence[Conversation]
    notes: Sequence[str]


def log_left_out(folder: Path, left_out: Mapping[str, Sequence[Path]]) -> None:
    for reason, paths in left_out.items():
        names = [str(path.relative_to(folder)) for path in paths[:_MAX_NAMED]]
        more = f" and {len(paths) - _MAX_NAMED:,} more" if len(paths) > _MAX_NAMED else ""
        _say(f"Left out of {folder}, {reason}: {', '.join(names)}{more}")


def log_read(readings: Sequence[Reading]) -> None:
    """A line for each file, or for each layout where the files are many."""
    if len(readings) <= _MAX_NAMED:
        for reading in readings:
            _say(f"Read {reading.path} ({reading.layout}): {_counts(reading.conversations)}")
    else:
        by_layout = defaultdict(list)
        for reading in readings:
            by_layout[reading.layout].append(reading)
        for layout, members in by_layout.items():
            conversations = [c for reading in members for c in reading.conversations]
            _say(f"Read {counted(len(members), 'file')} ({layout}): {_counts(conversations)}")
    notes = [f"{reading.path}: {note}" for reading in readings for note in reading.notes]
    for note in notes[:_MAX_NAMED]:
        _say(note)
    if len(notes) > _MAX_NAMED:
        _say(f"There are {len(notes) - _MAX_NAMED:,} more such notes. Read a file alone to see its own.")


def _counts(conversations: Sequence[Conversation]) -> str:
    speakers = {u.speaker for _, u in rows(conversations)} - {""}
    return f"{describe_size(conversations)}, {counted(len(speakers), 'speaker') if speakers else 'speakers unknown'}"


def _say(message: str) -> None:
    log.info("%s", printable(message))
