"""The plain table, a row an utterance, and MELD's tables, which are the same under other names."""

import itertools
import logging
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from emocause.data.corpus import Conversation, Media, Pair, Utterance, episode_name, split_in_name, split_name
from emocause.data.readers.records import Record
from emocause.data.readers.source import (
    Source,
    clean,
    find_span,
    identifier,
    label,
    seconds,
)

log = logging.getLogger("emocause")
_COLUMNS = {
    "split",
    "conversation",
    "utterance",
    "speaker",
    "text",
    "emotion",
    "causes",
    "spans",
    "media",
    "start",
    "end",
}


@dataclass(frozen=True)
class _Row:
    place: str
    utterance: Utterance
    causes: tuple[str, ...]
    spans: tuple[str, ...]


def read(source: Source, records: Iterable[Record]) -> list[Conversation]:
    groups: dict[tuple[str, str], dict[str, _Row]] = {}
    seen: set[str] = set()
    for place, cells in records:
        try:
            cells = _in_plain_columns(source, cells)
            seen |= cells.keys()
            split = source.split or split_name(_required(cells, "split")) or source.default_split
            name = _required(cells, "conversation")
            if not name and not {"text", "start", "causes"} & cells.keys():
                name = clean(cells.get("media"))  # a bare list of clips is no dialogue
            group = groups.setdefault((split, name), {})
            row = _row(place, cells, str(len(group) + 1))
            if row.utterance.id in group:
                first = group[row.utterance.id].place
                raise ValueError(f'utterance "{row.utterance.id}" is already in {first}. Give each its own id.')
            group[row.utterance.id] = row
        except ValueError as error:
            raise source.error(place, str(error)) from None

    if "MELD clip" not in seen and (ignored := sorted(seen - _COLUMNS - {"", "utterance_id"})):
        log.info("%s: ignoring the columns %s", source.path, ", ".join(ignored))

    with_spans = {split for (split, _), group in groups.items() if any(r.spans for r in group.values())}
    with_causes = {split for (split, _), group in groups.items() if any(r.causes for r in group.values())}
    folder = str(source.path.absolute().parent)
    conversations = []
    for (split, name), group in groups.items():
        utterances = _with_ends([row.utterance for row in group.values()])
        whole = Conversation(split, name or clean(source.path.stem), utterances)
        if split in with_causes | with_spans and any(u.emotion for u in utterances):
            pairs, spans = _labels(source, whole, group)
            has_spans = split in with_spans and bool(spans or not pairs)
            conversations.append(replace(whole, pairs=pairs, spans=spans if has_spans else None))
        else:
            conversations += [whole] if name else source.at_pauses(split, utterances)
    return [replace(c, folder=folder) if any(u.media.file for u in c.utterances) else c for c in conversations]


def _required(cells: dict[str, Any], column: str) -> str:
    """A column that may be left out, but not left blank in some rows."""
    value = identifier(cells.get(column))
    if column in cells and not value:
        raise ValueError(f'its "{column}" cell is empty. Fill it in on every row, or remove the column.')
    return value


def _in_plain_columns(source: Source, cells: dict[str, Any]) -> dict[str, Any]:
    """MELD keeps the text under "Utterance" and the id under "Utterance_ID"."""
    if "utterance_id" not in cells:
        return cells
    plain = cells | {"utterance": cells["utterance_id"]}
    if "utterance" not in cells or "text" in cells:
        return plain
    dialogue, utterance = _required(cells, "conversation"), _required(cells, "utterance_id")
    season, episode = identifier(cells.get("season")), identifier(cells.get("episode"))
    return plain | {
        "text": cells["utterance"],
        "MELD clip": f"{split_in_name(source.path.stem) or source.default_split}_dia{dialogue}_utt{utterance}",
        "MELD episode": episode_name(season, episode) if season.isdecimal() and episode.isdecimal() else "",
    }


def _with_ends(utterances: Sequence[Utterance]) -> tuple[Utterance, ...]:
    """An utterance with a start and no end lasts until the next one in the same file starts."""
    ended = list(utterances)
    for at, (this, following) in enumerate(itertools.pairwise(u.media for u in utterances)):
        open_ended = this.file == following.file and this.start is not None and this.end is None
        if open_ended and (following.start or 0) > (this.start or 0):
            ended[at] = replace(ended[at], media=replace(this, end=following.start))
    return tuple(ended)


def _row(place: str, cells: dict[str, Any], position: str) -> _Row:
    if not {"text", "media"} & cells.keys():
        raise ValueError('it has neither "text" nor "media". Add one of them.')
    file = cells.get("media") or ""
    if not isinstance(file, str) or not file.strip().replace("\xa0", "").isprintable():
        raise ValueError('"media" must be the path of a file.')
    media = Media(
        file=file.strip(),
        meld=cells.get("MELD clip", ""),
        episode=cells.get("MELD episode", ""),
        start=seconds(cells.get("start")),
        end=seconds(cells.get("end")),
    )
    if media.file and media.start is not None and media.end is not None and media.end < media.start:
        raise ValueError(f"it ends ({media.end} s) before it starts ({media.start} s). Mend the times.")
    name = _required(cells, "utterance") or position
    speaker, text, emotion = (
        clean(cells.get("speaker")),
        clean(cells.get("text")),
        label(cells.get("emotion")),
    )
    causes, spans = _items(cells.get("causes"), r"[\s,;\[\]]+"), _items(cells.get("spans"), r"\|")
    if (causes or spans) and not emotion:
        raise ValueError('it has causes but no emotion. Fill in its "emotion" cell.')
    return _Row(place, Utterance(name, speaker, text, emotion, media), causes, spans)


def _items(cell: Any, separator: str) -> tuple[str, ...]:
    items = cell if isinstance(cell, list) else re.split(separator, clean(cell))
    return tuple(filter(None, map(identifier, items)))


def _labels(
    source: Source, conversation: Conversation, rows: dict[str, _Row]
) -> tuple[tuple[Pair, ...], tuple[Pair, ...]]:
    pairs, spans = [], []
    for name, row in rows.items():
        emotion = row.utterance.emotion or ""
        for cause in row.causes:
            if cause not in rows:
                first, last = conversation.utterances[0].id, conversation.utterances[-1].id
                problem = f'cause "{cause}" is not an utterance of conversation "{conversation.id}"'
                raise source.error(row.place, f"{problem} (it has {first} to {last}).")
            pairs.append(Pair(name, emotion, cause))
        for item in row.spans:
            cause = max((other for other in rows if item.startswith(f"{other}_")), key=len, default="")
            text = rows[cause].utterance.text if cause else ""
            span = find_span(item[len(cause) + 1 :], text, attached_punctuation=True)
            if span == (0, 0):
                problem = f'"{item}" is not a span of this conversation.'
                raise source.error(row.place, f"{problem} Write an utterance's id, _, and words copied from it.")
            pairs.append(Pair(name, emotion, cause))
            spans.append(Pair(name, emotion, cause, span))
    return tuple(dict.fromkeys(pairs)), tuple(dict.fromkeys(spans))
