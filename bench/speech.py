"""Transcribing with timed words, beside faster-whisper. All times include loading whisper-small, and no import."""

import re
import tempfile
import wave
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from bench import real_speech
from bench.measure import apart, timed
from emocause.cli.demo import SAMPLE
from emocause.data.corpus import Clip, rows
from emocause.data.readers import read_corpus
from emocause.data.storage.preprocessing import SAMPLE_RATE
from emocause.extract.media.clips import ClipReader
from emocause.extract.transcription import DEFAULT, transcript_of
from emocause.runtime.process import take_over

HEADER = [
    "speech",
    "seconds",
    "words",
    "ours: seconds, wrong words",
    "ours in fp32",
    "faster-whisper, int8",
    "the same, batched",
]


def _ours(samples: np.ndarray, precision: str) -> tuple[float, str]:
    take_over()
    import emocause.extract.transcription.transcribe  # noqa: F401

    with tempfile.TemporaryDirectory() as folder:
        recording = Path(folder, "talk.wav")
        with wave.open(str(recording), "wb") as file:
            file.setparams((1, 2, SAMPLE_RATE, 0, "NONE", ""))
            file.writeframes((samples.clip(-1, 1) * 32767).astype("<i2").tobytes())
        timing = timed(lambda: transcript_of(recording, recording.parent, device="cpu", precision=precision))
        return timing.seconds, " ".join(u.text for _, u in rows(read_corpus(recording.with_suffix(".vtt"))))


def _convert(folder: str) -> None:
    import ctranslate2

    converter = ctranslate2.converters.TransformersConverter(DEFAULT, copy_files=["tokenizer.json"])
    converter.convert(folder, quantization="int8", force=True)


def _theirs(samples: np.ndarray, converted: str, is_batched: bool) -> tuple[float, str]:
    """Greedy, with no prompt from the last window, and trying a window again when ours does. Batched, it never does."""
    from faster_whisper import BatchedInferencePipeline, WhisperModel

    from emocause.extract.transcription.search import MOST_COMPRESSIBLE, TEMPERATURES
    from emocause.runtime.devices import cores

    texts: list[str] = []

    def work() -> None:
        model = WhisperModel(converted, "cpu", compute_type="int8", cpu_threads=cores())
        settings = {"word_timestamps": True, "vad_filter": True, "condition_on_previous_text": False}
        retries = {"temperature": TEMPERATURES, "compression_ratio_threshold": MOST_COMPRESSIBLE}
        runner = BatchedInferencePipeline(model) if is_batched else model
        segments, _ = runner.transcribe(samples, beam_size=1, best_of=1, **settings, **retries)
        texts.extend(segment.text for segment in segments)

    return timed(work).seconds, " ".join(texts)


def _recordings() -> Iterator[tuple[str, np.ndarray, str]]:
    """First one of the sample's conversations, and twelve in a row. Those are only timed."""
    for count in (1, 12):
        clips = sorted((SAMPLE.parent / "clips").glob("*.mp4"))[:count]
        yield "synthetic", np.concatenate([np.asarray(ClipReader()(Clip(str(path)))) for path in clips]), ""
    yield from real_speech.recordings()


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.lower())


def speech() -> list[list[str]]:
    """Wrong words are those replaced, added or left out."""
    from rapidfuzz.distance import Levenshtein

    lines = []
    with tempfile.TemporaryDirectory() as converted:
        apart(_convert, converted)
        for title, samples, text in _recordings():
            said = _words(text)
            line = [title, f"{len(samples) / SAMPLE_RATE:.0f}", str(len(said) or "")]
            sides = (_ours, "auto"), (_ours, "fp32"), (_theirs, converted, False), (_theirs, converted, True)
            for side, *settings in sides:
                seconds, heard = apart(side, samples, *settings)
                line.append(f"{seconds:.1f}" + (f", {Levenshtein.distance(said, _words(heard))}" if said else ""))
            print(*line, sep=" | ", flush=True)
            lines.append(line)
    return lines
