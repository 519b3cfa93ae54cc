"""The plain table, a row an utterance."""

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from emocause.data.corpus import Conversation, Media, Utterance, split_in_name, split_name
from emocause.data.own_output import is_own_output
from emocause.data.prediction_cells import PREDICTED, as_predicted, unguarded
from emocause.data.readers import columns, exports, meld, order, records
from emocause.data.readers.causes import TableRow, cause_ids, labels, span_items
from emocause.data.readers.emotions import emotion, has_causes
from emocause.data.readers.records import Table, cell_text
from emocause.data.readers.source import Faults, Source, clean
from emocause.data.readers.turns import SCENE_PAUSE, at_pauses, numbered
from emocause.data.readers.values import are_milliseconds, identifier, seconds

_SEAL = re.compile(r"; emocause:\w+$")

type Groups = dict[tuple[str, str], dict[str, TableRow]]
"""Rows by id, in conversations by split and id."""


def read(source: Source) -> list[Conversation]:
    found = [(table.sheet, c) for table in records.tables(source) for c in _conversations(source, table)]
    uses = Counter((c.split, c.id) for _, c in found)
    apart = [replace(c, id=f"{clean(sheet)}-{c.id}") if uses[c.split, c.id] > 1 else c for sheet, c in found]
    folder = str(source.path.absolute().parent)
    return [replace(c, folder=folder) if any(u.media.file for u in c.utterances) else c for c in apart]


def _conversations(source: Source, table: Table) -> list[Conversation]:
    _check_text_column(source, table)
    is_prediction = PREDICTED in table.columns
    if not is_prediction and not meld.recognises(table):
        table = exports.tidied(source, table)
        _check_other_columns(source, table)
    if not is_own_output(source.path) and (rows := order.restored(table, is_prediction)) != table.rows:
        source.notes.append("put its rows in the order of their ids or times")
        table = replace(table, rows=rows)
    faults = Faults(source)
    groups = _groups(source, table, faults)
    with_spans = {split for (split, _), group in groups.items() if any(row.spans for row in group.values())}
    with_causes = {split for (split, _), group in groups.items() if any(row.names_causes for row in group.values())}
    unnamed = clean(f"{source.name}-{table.sheet}") if table.sheet else source.name
    conversations = []
    for (split, name), group in groups.items():
        utterances = _with_ends([row.utterance for row in group.values()])
        whole = Conversation(split, name or unnamed, utterances)
        if split in with_causes and any(u.emotion for u in utterances):
            pairs, spans = labels(whole.id, group, faults, spans_add_causes=not is_prediction)
            has_spans = split in with_spans and bool(spans or not pairs)
            conversations.append(replace(whole, pairs=pairs, spans=spans if has_spans else None))
        elif name:
            conversations.append(whole)
        else:
            conversations += numbered(split, unnamed, at_pauses(source, utterances, SCENE_PAUSE))
    faults.check()
    return conversations


def _check_text_column(source: Source, table: Table) -> None:
    """A name such as "utterance" or "message" may stand over ids."""
    name = table.written.get("text", "text")
    if columns.bare(name) == "text" or "text" in source.columns or not table.rows:
        return
    if all(columns.is_id(str(cells.get("text")).strip()) for _, cells in table.rows):
        raise source.error("", f'its column "{name}" holds ids. Name the column of the words with --column text=NAME.')


def _check_other_columns(source: Source, table: Table) -> None:
    others = [name for name in dict.fromkeys(table.columns) if name and name not in columns.FIELDS]
    if "text" in table.columns and "conversation" not in (*table.columns, *source.columns):
        by_column, speakers = defaultdict(list), defaultdict(list)
        for _, cells in table.rows:
            for name, cell in cells.items():
                by_column[name].append(cell_text(cell))
                speakers[name].append(cell_text(cells.get("speaker")))
        for name in others:
            if columns.looks_like_conversation_id(name, by_column[name], speakers[name]):
                written = table.written[name]
                raise source.error(
                    f'sheet "{table.sheet}"' if table.sheet else "",
                    f'its column "{written}" looks like a conversation id. If it is one, add '
                    f'--column "conversation={written}". If all rows are one conversation, add --column conversation=',
                )
    renamed = [f for f in columns.FIELDS if f in table.columns and columns.bare(table.written[f]) != f]
    if renamed:
        source.notes.append("took " + ", ".join(f'"{table.written[field]}" as {field}' for field in renamed))
    if others:
        source.notes.append(f"ignored the columns {', '.join(table.written[name] for name in others)}")


def _groups(source: Source, table: Table, faults: Faults) -> Groups:
    is_benchmark = meld.recognises(table)
    is_guarded = PREDICTED in table.columns and source.suffix != ".xlsx"  # a workbook's cells are marked as text
    per_second = 1000 if are_milliseconds(cells for _, cells in table.rows) else 1
    if per_second > 1:
        source.notes.append("took its times for milliseconds")
    default_split = source.unlabelled_split
    if is_benchmark or any(cells.get("emotion") for _, cells in table.rows):
        default_split = source.split or split_in_name(table.sheet) or source.labelled_split
    groups: Groups = {}
    for place, cells in table.rows:
        with faults.at(place):
            if is_guarded:
                cells = {name: unguarded(cell) for name, cell in cells.items()}
            if is_benchmark:
                cells = meld.in_plain_columns(cells)
            split = source.split or split_name(_required(table, cells, "split")) or default_split
            name = _required(table, cells, "conversation")
            if not name and not {"text", "start", "causes"} & cells.keys():
                name = clean(cells.get("media"))  # a bare list of clips is no dialogue
            group = groups.setdefault((split, name), {})
            own_id = _required(table, cells, "utterance") or str(len(group) + 1)
            if own_id in group:
                raise ValueError(f'utterance "{own_id}" is already in {group[own_id].place}. Give each its own id.')
            # It holds the id meanwhile, so that a fault in this row is not also one in those that name it as a cause.
            group[own_id] = TableRow(place, Utterance(own_id), faulty=True)
            media = _media(cells, per_second)
            if is_benchmark:
                media = meld.with_clip_names(source, cells, media)
            group[own_id] = _row(source, place, own_id, cells, media)
    return groups


def _required(table: Table, cells: dict[str, Any], column: str) -> str:
    """A column that may be left out, but not left blank in some rows."""
    value = identifier(cells.get(column))
    if column in cells and not value:
        name = table.written.get(column, column)
        raise ValueError(f'its "{name}" cell is empty. Fill it in on every row, or remove the column.')
    return value


def _media(cells: dict[str, Any], per_second: int) -> Media:
    file = cells.get("media") or ""
    if not isinstance(file, str) or not file.strip().replace("\xa0", "").isprintable():
        raise ValueError('"media" must be the path of a file.')
    start, end = (time and time / per_second for time in map(seconds, (cells.get("start"), cells.get("end"))))
    if file.strip() and start is not None and end is not None and end < start:
        raise ValueError(f"it ends ({end} s) before it starts ({start} s). Mend the times.")
    return Media(file.strip(), start=start, end=end)


def _row(source: Source, place: str, own_id: str, cells: dict[str, Any], media: Media) -> TableRow:
    if not {"text", "media"} & cells.keys():
        raise ValueError('it has neither "text" nor "media". Add one of them.')
    label = emotion(source, cells.get("emotion"))
    speaker, text = clean(cells.get("speaker")), clean(cells.get("text"))
    utterance = Utterance(own_id, speaker, text, label, media, unchecked=_is_as_predicted(cells))
    causes, spans = cause_ids(cells.get("causes")), span_items(cells.get("spans"))
    if (causes or spans) and not clean(cells.get("emotion")) and PREDICTED not in cells:
        raise ValueError('it has causes but no emotion. Fill in its "emotion" cell.')
    names_causes = bool(causes or spans) or PREDICTED in cells
    if not has_causes(label):
        causes, spans = (), ()
    return TableRow(place, utterance, causes, spans, names_causes)


def _is_as_predicted(cells: dict[str, Any]) -> bool:
    """In the last row, the cell goes on with the file's seal."""
    if PREDICTED not in cells:
        return False
    now = as_predicted(*(identifier(cells.get(name)) for name in ("emotion", "causes", "spans")))
    then = _SEAL.sub("", cell_text(cells.get(PREDICTED)))
    return clean(now) == clean(then)


def _with_ends(utterances: Sequence[Utterance]) -> tuple[Utterance, ...]:
    """An utterance with a start and no end lasts until the next one in the same file starts."""
    ended = list(utterances)
    for at, (this, following) in enumerate(itertools.pairwise(u.media for u in utterances)):
        open_ended = this.file == following.file and this.start is not None and this.end is None
        if open_ended and (following.start or 0) > (this.start or 0):
            ended[at] = replace(ended[at], media=replace(this, end=following.start))
    return tuple(ended)
