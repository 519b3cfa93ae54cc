"""Predictions in the format that a file's extension asks for."""

from collections.abc import Sequence
from pathlib import Path

from emocause.data import official
from emocause.data.corpus import Conversation, splits
from emocause.eval import listing
from emocause.runtime.errors import InputError
from emocause.runtime.files import write_file

FORMATS = ("json", "zip", "csv", "html", "txt")


def format_of(path: Path) -> str:
    kind = path.suffix.lower()[1:]
    if kind not in FORMATS or path.is_dir():
        raise InputError(f"Cannot tell a format from {path}. End -o in one of: .{', .'.join(FORMATS)}.")
    return kind


def render(predictions: Sequence[Conversation], kind: str, subtask: int | None = None) -> str | bytes:
    """With no `subtask`, a zip holds both where there are spans, and the other formats Subtask 2."""
    if subtask == 1 and all(c.spans is None for c in predictions):
        raise InputError("The model was trained without causes, so it has no spans. Leave out --subtask 1.")
    if kind != "txt" and len({c.id for c in predictions}) < len(predictions):
        raise InputError(
            f"Conversation ids repeat across the splits. Set --split to one of: {', '.join(splits(predictions))}."
        )
    if kind == "zip":
        return official.submission(
            predictions, [subtask] if subtask else [1, 2] if any(c.spans is not None for c in predictions) else [2]
        )
    if kind == "html":
        from emocause.eval.report import prediction_report
        from emocause.extract.media.previews import thumbnails

        return prediction_report(predictions, subtask or 2, thumbnails(predictions))
    if kind == "json":
        return official.dumps(predictions, subtask or 2)
    return (listing.as_csv if kind == "csv" else listing.as_text)(predictions, subtask or 2)


def save_predictions(predictions: Sequence[Conversation], path: str | Path, subtask: int | None = None) -> None:
    """As the official JSON, a submission zip, CSV, an HTML report or text."""
    write_file(Path(path), render(predictions, format_of(Path(path)), subtask))
