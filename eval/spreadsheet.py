"""Predictions as a plain table, a row an utterance, which someone can correct and emocause can read again."""

import csv
import io
import re
import string
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from emocause.data.corpus import NEUTRAL, Conversation
from emocause.data.own_output import BLANK_SEAL, sealed, sealed_archive
from emocause.data.prediction_cells import PREDICTED, as_predicted, guarded
from emocause.eval.data_frames import data_frame
from emocause.eval.shown import MIN_PROBABILITY, Cause, Line, emotions_in, ids_repeat, shown_lines

if TYPE_CHECKING:
    import pandas

type Record = dict[str, Any]
_PLAIN = ("conversation", "utterance", "speaker", "text", "emotion", "causes", "spans", "start", "end")
_SEPARATORS = re.compile(r"[\s,;|\[\]]+")
_NO_WORD = string.punctuation + " “”‘’…"
_WIDTHS = {"text": 70, "spans": 45, PREDICTED: 45}  # in characters
_OTHER_WIDTH = 14


def to_pandas(predictions: Sequence[Conversation], min_probability: float = MIN_PROBABILITY) -> pandas.DataFrame:
    """The rows of the CSV, less the `predicted` column, and with no apostrophes added."""
    columns = [name for name in _columns(predictions) if name != PREDICTED]
    return data_frame(_records(predictions, min_probability), columns)


def as_csv(predictions: Sequence[Conversation], min_probability: float = MIN_PROBABILITY) -> bytes:
    """The byte-order mark tells Excel the encoding."""
    records = _records(predictions, min_probability)
    if records:
        records[-1][PREDICTED] += f"; {BLANK_SEAL}"
    columns = _columns(predictions)
    buffer = io.StringIO()
    writer = csv.writer(buffer, quoting=csv.QUOTE_ALL)  # so that a semicolon starts no new cell in any locale
    writer.writerow(columns)
    writer.writerows([guarded(record.get(name)) for name in columns] for record in records)
    content = buffer.getvalue().encode("utf-8-sig")
    return sealed(content) if records else content


def as_xlsx(predictions: Sequence[Conversation], min_probability: float = MIN_PROBABILITY) -> bytes:
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell
    from openpyxl.utils import get_column_letter

    book = Workbook(write_only=True)
    sheet = book.create_sheet("utterances")

    def typed(value: object) -> object:
        """Text stays text, whatever it looks like, and so does what is typed in its place."""
        if not isinstance(value, str):
            return value
        cell = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub(" ", value))
        cell.data_type, cell.number_format = "s", "@"
        return cell

    columns, records = _columns(predictions), _records(predictions, min_probability)
    for number, name in enumerate(columns, 1):
        sheet.column_dimensions[get_column_letter(number)].width = _WIDTHS.get(name, _OTHER_WIDTH)
    sheet.freeze_panes = "A2"
    sheet.auto_filter.ref = f"A1:{get_column_letter(len(columns))}{len(records) + 1}"
    sheet.append([typed(name) for name in columns])
    for record in records:
        sheet.append([typed(record.get(name)) for name in columns])
    buffer = io.BytesIO()
    book.save(buffer)
    return sealed_archive(buffer.getvalue())


def _columns(predictions: Sequence[Conversation]) -> list[str]:
    split = ["split"] if ids_repeat(predictions) else []
    chances = [f"p_{emotion}" for emotion in (NEUTRAL, *emotions_in(predictions))]
    return [*split, *_PLAIN, "probability", *chances, "cause_probabilities", PREDICTED]


def _records(predictions: Sequence[Conversation], min_probability: float) -> list[Record]:
    records = []
    for conversation in predictions:
        ids = _ids(conversation)
        records += [_record(conversation, line, ids) for line in shown_lines(conversation, min_probability)]
    return records


def _record(conversation: Conversation, line: Line, ids: Mapping[str, str]) -> Record:
    utterance = line.utterance
    names = [ids[cause.utterance.id] for cause in line.causes]
    causes = " ".join(dict.fromkeys(names))
    spans = " | ".join(filter(None, map(_span, line.causes, names)))
    chances = [cause.probability for cause in line.causes if cause.probability is not None]
    return {
        "split": conversation.split,
        "conversation": conversation.id,
        "utterance": ids[utterance.id],
        "speaker": utterance.speaker,
        "text": utterance.text,
        "emotion": line.emotion,
        "causes": causes,
        "spans": spans,
        "start": utterance.media.start,
        "end": utterance.media.end,
        "probability": line.probability,
        **{f"p_{emotion}": chance for emotion, chance in (utterance.probabilities or {}).items()},
        "cause_probabilities": " ".join(f"{chance:.2f}" for chance in chances),
        PREDICTED: as_predicted(line.emotion or "", causes, spans),
    }


def _ids(conversation: Conversation) -> dict[str, str]:
    """The utterances' ids as the table has them: with nothing that would cut them in two in `causes` or `spans`."""
    ids = {u.id: _SEPARATORS.sub("-", u.id) for u in conversation.utterances}
    if len(set(ids.values())) < len(ids):
        return {name: str(number) for number, name in enumerate(ids, 1)}
    return ids


def _span(cause: Cause, name: str) -> str | None:
    """A bar separates the items of `spans`, so a span that holds one is cut down to its longest run without it."""
    words = max(re.split(r"\S*\|\S*", cause.words), key=len).strip()
    return f"{name}_{words}" if cause.span and words.strip(_NO_WORD) else None
