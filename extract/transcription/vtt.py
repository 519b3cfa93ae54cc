"""Writing a transcript as WebVTT, with a note that says which recording it is of."""

import html
import re
from collections.abc import Sequence
from pathlib import Path

from emocause.extract.transcription.sentences import Sentence
from emocause.runtime.wording import clock

_DIGEST = re.compile(rb"emocause recording ([0-9a-f]{32})")


def as_text(sentences: Sequence[Sentence], name: str, digest: str, model: str) -> str:
    note = f"NOTE emocause recording {digest}: {_escaped(name)}, transcribed by {_escaped(model)}"
    return "\n\n".join(["WEBVTT", note, *map(_cue, sentences)]) + "\n"


def recording_digest(transcript: Path) -> str | None:
    """None where there is no note of ours, as in a transcript that someone else made."""
    found = _DIGEST.search(transcript.read_bytes().replace(b"\0", b""))  # an editor may have saved it as UTF-16
    return found[1].decode() if found else None


def _cue(sentence: Sentence) -> str:
    voice = f"<v {sentence.speaker}>" if sentence.speaker else ""
    return f"{clock(sentence.start)} --> {clock(sentence.end)}\n{voice}{_escaped(sentence.text)}"


def _escaped(text: str) -> str:
    """On one line, with no tag and no arrow. A file's name may hold bytes that are no text."""
    return html.escape(" ".join(text.split()), quote=False).encode(errors="replace").decode()
