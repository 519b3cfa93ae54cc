"""A recording to timed sentences: find the speech, tell the voices apart, and give each to Whisper."""

import itertools
import math
from collections.abc import Callable, Sequence
from pathlib import Path

from emocause.data.storage.preprocessing import SAMPLE_RATE
from emocause.extract.media.container import FILE_FAULTS, Absent, reason_for
from emocause.extract.transcription.listening import listen
from emocause.extract.transcription.model import Model
from emocause.extract.transcription.passages import passages
from emocause.extract.transcription.sentences import Sentence, Word, sentences
from emocause.extract.transcription.voices import Voice, voices
from emocause.extract.transcription.whisper import words_in
from emocause.runtime.devices import runtimes
from emocause.runtime.errors import InputError
from emocause.runtime.progress import progress


def transcribe(recording: Path, model: str, device: str, precision: str) -> list[Sentence]:
    """In order of time. No model is fetched for a recording in which nobody speaks."""
    runtime = runtimes(device, precision)[0]
    heard = _voices_in(recording)
    found = _sentences(recording, heard, Model(model, runtime)) if heard else []
    if not found:
        raise InputError(
            f"{recording}: no speech was heard in it, only silence, noise or music. "
            "Check that it is the right file. If there is speech, give a transcript in its place."
        )
    return sorted(found, key=lambda sentence: sentence.start)


def _voices_in(recording: Path) -> list[Voice]:
    try:
        return voices(listen(recording))
    except Absent:
        raise InputError(f"{recording} has no audio track to transcribe. Give its subtitles in its place.") from None
    except FILE_FAULTS as fault:
        raise InputError(
            f"{recording} cannot be transcribed ({reason_for(fault)}). Copy or export the recording again."
        ) from None


def _sentences(recording: Path, heard: Sequence[Voice], whisper: Model) -> list[Sentence]:
    """The voice with most to say goes first, since it is the better guide to the language."""
    found = []
    for voice in sorted(heard, key=lambda voice: -voice.samples):
        found += sentences(_words(recording, voice, whisper), voice.speaker)
    return found


def _words(recording: Path, voice: Voice, whisper: Model) -> list[Word]:
    words = []
    title = f"Transcribing {recording.name} {voice.speaker}".strip()
    with progress(title, math.ceil(voice.samples / SAMPLE_RATE), "seconds of speech") as advance:
        meter = _Meter(advance)
        for batch in itertools.batched(passages(recording, voice), whisper.windows_at_once, strict=False):
            meter.begin(sum(passage.seconds for passage in batch))
            words += words_in(batch, whisper, meter.report)
            meter.report(1)
    return words


class _Meter:
    """From shares of each batch to the whole seconds that the progress bar counts."""

    def __init__(self, advance: Callable[[int], None]) -> None:
        self._advance = advance
        self._before = self._length = 0.0
        self._shown = 0

    def begin(self, seconds: float) -> None:
        self._before += self._length
        self._length = seconds

    def report(self, share: float) -> None:
        reached = max(self._shown, math.ceil(self._before + share * self._length))
        self._advance(reached - self._shown)
        self._shown = reached
