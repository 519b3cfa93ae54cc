"""Predictions in the format that a file's extension asks for, written where they replace nobody's work."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from emocause.data import official
from emocause.data.corpus import Conversation, splits
from emocause.data.own_output import BLANK_SEAL, is_own_output, sealed, sealed_json
from emocause.data.storage.index import is_index, read_index
from emocause.eval import listing, spreadsheet
from emocause.eval.shown import MIN_PROBABILITY, ids_repeat
from emocause.eval.summary.counting import summarise
from emocause.runtime.errors import InputError
from emocause.runtime.files import write_file

FORMATS = ("json", "zip", "csv", "xlsx", "html", "txt")


def format_of(path: Path) -> str:
    kind = path.suffix.lower()[1:]
    if kind not in FORMATS or path.is_dir():
        raise InputError(f"Cannot tell a format from {path}. End -o in one of: .{', .'.join(FORMATS)}.")
    return kind


def check_output(path: Path, inputs: Iterable[Path]) -> None:
    """Refuse to replace one of the files, folders or indexes in `inputs`, or any other file that is somebody's work."""
    if not path.exists():
        return
    inputs = [given for given in inputs if given.exists()]
    for given in inputs:
        if path.samefile(given):
            raise InputError(f"{path} is also the input, which would be lost. Name another output.")
        if is_index(given) and any(source.exists() and path.samefile(source) for source in _index_sources(given)):
            raise InputError(f"{path} is what {given} was made from, and would be lost. Name another output.")
    if is_own_output(path) or not path.stat().st_size:
        return
    among_inputs = any(path.resolve().is_relative_to(given.resolve()) for given in inputs)
    if among_inputs or path.suffix.lower() != ".html":  # a page is neither a corpus nor part of a model
        raise InputError(
            f"{path} would be lost: emocause did not write it as a prediction, or it has been edited since. "
            "Name another output, or remove that file first."
        )


def official_json(predictions: Sequence[Conversation], subtask: int | None = None) -> str:
    _check_official(predictions, subtask)
    return official.dumps(predictions, subtask or 2)


def save_predictions(
    predictions: Sequence[Conversation],
    path: str | Path,
    subtask: int | None = None,
    *,
    min_probability: float = MIN_PROBABILITY,
    negative: Sequence[str] = (),
) -> None:
    """As the official JSON or a submission zip, or for people: a CSV or XLSX table, an HTML page or text.

    With no `subtask`, the JSON is of Subtask 2, and a zip holds both where there are spans. `min_probability` is the
    bar for what people are shown, and `negative` names the emotions by which the page ranks conversations.
    """
    path = Path(path)
    kind = format_of(path)
    check_output(path, _sources(predictions))
    content: str | bytes
    if kind == "json":
        content = sealed_json(official_json(predictions, subtask).encode())
    elif kind == "zip":
        content = _submission(predictions, subtask)
    elif kind == "csv":
        content = spreadsheet.as_csv(predictions, min_probability)
    elif kind == "xlsx":
        content = spreadsheet.as_xlsx(predictions, min_probability)
    elif kind == "txt":
        content = sealed(f"{listing.as_text(predictions, min_probability)}\n{BLANK_SEAL}\n".encode())
    else:
        from emocause.eval.report.predictions import prediction_report
        from emocause.extract.media.previews import thumbnails

        summary = summarise(predictions, min_probability, negative)
        content = prediction_report(predictions, summary, thumbnails(predictions), path.parent)
    write_file(path, content)


def _sources(conversations: Iterable[Conversation]) -> set[Path]:
    return {Path(source) for c in conversations for source in c.sources}


def _index_sources(index: Path) -> set[Path]:
    return _sources(read_index(index).conversations)


def _submission(predictions: Sequence[Conversation], subtask: int | None) -> bytes:
    _check_official(predictions, subtask)
    available = [1, 2] if any(c.spans is not None for c in predictions) else [2]
    return official.submission(predictions, [subtask] if subtask else available)


def _check_official(predictions: Sequence[Conversation], subtask: int | None) -> None:
    if subtask == 1 and all(c.spans is None for c in predictions):
        raise InputError("The model was trained without causes, so it has no spans. Leave out --subtask 1.")
    if ids_repeat(predictions):
        raise InputError(
            f"Conversation ids repeat across the splits. Set --split to one of: {', '.join(splits(predictions))}."
        )
