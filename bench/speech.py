"""Transcribing with timed words, beside faster-whisper. Both times include loading whisper-small, and no import."""

import tempfile
import wave
from pathlib import Path

import numpy as np

from bench.measure import apart, timed
from emocause.cli.demo import SAMPLE
from emocause.data.corpus import Clip
from emocause.data.storage.preprocessing import SAMPLE_RATE
from emocause.extract.media.clips import ClipReader
from emocause.extract.transcription import DEFAULT, transcript_of
from emocause.runtime.process import take_over

HEADER = ["seconds of speech", "ours", "faster-whisper, int8"]


def _ours(recording: Path) -> float:
    take_over()
    import transformers.models.whisper.modeling_whisper  # noqa: F401

    return timed(lambda: transcript_of(recording, recording.parent, device="cpu")).seconds


def _theirs(samples: np.ndarray, folder: str) -> float:
    """Greedy and with no prompt from the last window, as ours is."""
    import ctranslate2
    from faster_whisper import WhisperModel

    from emocause.runtime.devices import cores

    converter = ctranslate2.converters.TransformersConverter(DEFAULT, copy_files=["tokenizer.json"])
    converted = converter.convert(f"{folder}/converted", quantization="int8")

    def work() -> None:
        model = WhisperModel(converted, "cpu", compute_type="int8", cpu_threads=cores())
        settings = {"word_timestamps": True, "vad_filter": True, "condition_on_previous_text": False}
        list(model.transcribe(samples, beam_size=1, **settings)[0])

    return timed(work).seconds


def speech() -> list[list[str]]:
    """On one of the sample's conversations, and on twelve in a row."""
    lines = []
    for count in (1, 12):
        clips = sorted((SAMPLE.parent / "clips").glob("*.mp4"))[:count]
        samples = np.concatenate([np.asarray(ClipReader()(Clip(str(path)))) for path in clips])
        with tempfile.TemporaryDirectory() as folder:
            recording = Path(folder, "talk.wav")
            with wave.open(str(recording), "wb") as file:
                file.setparams((1, 2, SAMPLE_RATE, 0, "NONE", ""))
                file.writeframes((samples.clip(-1, 1) * 32767).astype("<i2").tobytes())
            seconds = apart(_ours, recording), apart(_theirs, samples, folder)
        lines.append([f"{len(samples) / SAMPLE_RATE:.0f}", *(f"{each:.1f}" for each in seconds)])
    return lines
