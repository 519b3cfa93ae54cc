"""The page of predictions: the summary, then every conversation."""

import base64
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from urllib.parse import quote

from emocause.data.corpus import Clip, Conversation, Key, rows
from emocause.eval.report.dialogue import Label, LabelsByLine, dialogues
from emocause.eval.report.page import render
from emocause.eval.shown import shown_lines
from emocause.eval.summary.counting import Summary

_LOWEST_BAR = 0.2  # to which a reader can lower it; below that, nearly every line has some emotion


def prediction_report(
    conversations: Sequence[Conversation], summary: Summary, thumbnails: Mapping[Key, bytes], folder: Path
) -> str:
    """`folder` is where the page will lie, and so where its paths to recordings start."""
    lowest = min(_LOWEST_BAR, summary.min_probability)
    lines = dict(rows(conversations))
    return render(
        "predictions.html",
        summary.emotions,
        summary=summary,
        dialogues=dialogues(conversations, [_labels(c, lowest, summary.min_probability) for c in conversations]),
        lowest_bar=lowest if any(u.probabilities for u in lines.values()) else None,
        pictures={key: base64.b64encode(picture).decode() for key, picture in thumbnails.items()},
        recordings={
            key: _address(u.clip, folder) for key, u in lines.items() if u.clip and os.path.isfile(u.clip.path)
        },
    )


def _labels(conversation: Conversation, lowest: float, bar: float) -> LabelsByLine:
    """Those under the bar are on the page too, hidden until the reader lowers it."""
    return [
        [Label(str(line.emotion), line.probability, line.causes, at_bar.is_emotional)] if line.is_emotional else []
        for line, at_bar in zip(shown_lines(conversation, lowest), shown_lines(conversation, bar))
    ]


def _address(clip: Clip, folder: Path) -> str:
    """A relative URL, whose media fragment names the line's stretch."""
    try:
        file = quote(os.fsencode(Path(os.path.relpath(clip.path, folder)).as_posix()))
    except ValueError:  # it is on another drive
        file = Path(clip.path).absolute().as_uri()
    end = "" if clip.end is None else f",{clip.end:.3f}"
    return f"{file}#t={clip.start or 0:.3f}{end}"
