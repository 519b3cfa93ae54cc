"""The `causes` and `spans` cells of the plain table, as pairs."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from emocause.data.corpus import Pair, Utterance
from emocause.data.readers.source import Faults, clean
from emocause.data.readers.values import NO_SPAN, copied_span, identifier, leading_id


@dataclass(frozen=True)
class TableRow:
    place: str
    utterance: Utterance
    causes: tuple[str, ...] = ()
    spans: tuple[str, ...] = ()
    names_causes: bool = False  # even if they were dropped, as those of a neutral row are
    faulty: bool = False


def cause_ids(cell: Any) -> tuple[str, ...]:
    items = cell if isinstance(cell, list) else re.split(r"[\s,;\[\]]+", clean(cell))
    return tuple(filter(None, map(identifier, items)))


def span_items(cell: Any) -> tuple[str, ...]:
    """A bar starts another span only where an id and an underscore follow it, since words may hold bars too."""
    items = cell if isinstance(cell, list) else re.split(r"\|(?= ?[^\s|_]{1,200}_)", clean(cell).strip("| "))
    return tuple(filter(None, map(clean, items)))


def labels(
    conversation: str, rows: dict[str, TableRow], faults: Faults, spans_add_causes: bool
) -> tuple[tuple[Pair, ...], tuple[Pair, ...]]:
    """The pairs and the spans. In a corrected prediction `causes` has the last word, so spans add none."""
    pairs, spans = [], []
    for name, row in rows.items():
        emotion = row.utterance.emotion or ""
        for cause in row.causes:
            if cause not in rows:
                problem = f'cause "{cause}" is not an utterance of conversation "{conversation}"'
                faults.add(row.place, f"{problem} (it has {next(iter(rows))} to {next(reversed(rows))}).")
            pairs.append(Pair(name, emotion, cause))
        for cause, span in _spans(row, rows, faults, spans_add_causes):
            pairs.append(Pair(name, emotion, cause))
            spans.append(Pair(name, emotion, cause, span))
    return tuple(dict.fromkeys(pairs)), tuple(dict.fromkeys(spans))


def _spans(
    row: TableRow, rows: dict[str, TableRow], faults: Faults, spans_add_causes: bool
) -> Iterator[tuple[str, tuple[int, int]]]:
    for item in row.spans:
        cause = leading_id(item, rows) or ""
        if (cause and rows[cause].faulty) or not (spans_add_causes or cause in row.causes):
            continue
        span = copied_span(item[len(cause) + 1 :], rows[cause].utterance.text) if cause else NO_SPAN
        if span == NO_SPAN:
            problem = f'"{item}" is not a span of this conversation.'
            faults.add(row.place, f"{problem} Write an utterance's id, _, and words copied from it.")
        yield cause, span
