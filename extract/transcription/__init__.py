"""A transcript for a recording that has none. It is made once, and kept as WebVTT for people to correct."""

import logging
import tempfile
from pathlib import Path

from emocause.extract.transcription import vtt
from emocause.runtime.errors import InputError
from emocause.runtime.files import file_digest, write_file

DEFAULT = "openai/whisper-small"
log = logging.getLogger("emocause")


def transcript_of(
    recording: Path, folder: Path, *, model: str = DEFAULT, device: str = "auto", precision: str = "auto"
) -> Path:
    """`<folder>/<stem>.vtt`, transcribed only if it does not exist yet.

    Where that file is the transcript of another recording, the name gains the start of this one's hash.
    """
    if not recording.is_file():
        raise InputError(f"{recording}: there is no such recording. Check the path.")
    digest = file_digest(recording)
    path = _place(folder, recording.stem, digest)
    if path.exists():
        log.info("Using the transcript %s. Delete it to transcribe %s again.", path, recording.name)
        return path

    from emocause.extract.transcription.transcribe import transcribe

    folder.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=folder).close()  # a folder that cannot be written must show before the work
    sentences = transcribe(recording, model, device, precision)
    path = _place(folder, recording.stem, digest)  # another run may have written one meanwhile
    if not path.exists():
        write_file(path, vtt.as_text(sentences, recording.name, digest, model))
    log.info("The transcript is in %s. Correct it there: it is read, and never made again.", path)
    return path


def _place(folder: Path, stem: str, digest: str) -> Path:
    plain, distinct = folder / f"{stem}.vtt", folder / f"{stem}-{digest[:8]}.vtt"
    if distinct.exists():
        return distinct
    if plain.exists() and vtt.recording_digest(plain) not in (None, digest):
        log.info("%s is the transcript of another recording, and is left alone.", plain)
        return distinct
    return plain
