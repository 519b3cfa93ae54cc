"""How loud each channel of a recording is, and how likely to hold speech, 31 times a second."""

import itertools
import logging
import math
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from emocause.data.storage.preprocessing import SAMPLE_RATE
from emocause.extract.media.audio import Soundtrack
from emocause.extract.media.container import BadClip
from emocause.runtime.progress import progress

FRAME = 512  # samples; what Silero VAD takes at 16 kHz
_BLOCK_SECONDS = 8  # a whole number of frames
_PADDING_MS = 150  # Silero is late at the start of a word, and early at its end
_SHORTEST_PAUSE_MS = 300
_SHORTEST_SPEECH_MS = 150  # as in "No."
_LONGEST_SPAN_SECONDS = 60
_LONG_SPAN = 10 * SAMPLE_RATE
_BREATH = np.hanning(11)  # weights of the frames around a short pause
_NO_SPEECH = 0.35  # Silero's own threshold for the end of speech
_SURE, _SURE_FRAMES = 0.9, 5  # a struck note can pass 0.9 for three frames; even "Up" stays there for five
_BESIDE = SAMPLE_RATE  # a doubtful span this near to sure speech is kept
_QUIETEST = 1e-9  # power, so that digital silence has a level
_USUAL_POWER = 0.03  # of loud speech: 15 dB below full scale
_LOUDEST_FRAMES = 15  # half a second, so that a click does not set a recording's level
type Span = tuple[int, int]  # the first sample, and the one after the last
log = logging.getLogger("emocause")


@dataclass(frozen=True)
class Activity:
    """Each is [signals, frames]. The signals are the mix and then, of a two-channel recording, left and right."""

    speech: np.ndarray  # probabilities
    decibels: np.ndarray


def listen(recording: Path) -> Activity:
    with closing(Soundtrack(str(recording))) as track:
        layout = "stereo" if track.channels == 2 else "mono"
        if track.others:
            log.warning("%s has %d audio tracks. Only the main one is transcribed.", recording, track.others + 1)
    with closing(Soundtrack(str(recording), layout)) as track:
        power = np.hstack([frames.var(2) for frames in _framed(track)])
        if track.damage:
            log.warning(
                "%s is damaged, first at %.0f s. What cannot be decoded is silence.", recording, track.damage[0]
            )
    power += _QUIETEST
    return Activity(_speech(recording, layout, power), 10 * np.log10(power))


def _speech(recording: Path, layout: str, power: np.ndarray) -> np.ndarray:
    """Silero misses speech that is very faint or very loud, so it hears each signal at a usual level."""
    loud = np.sort(power)[:, -_LOUDEST_FRAMES:][:, 0]
    gains = np.sqrt(_USUAL_POWER / loud)[:, None, None]
    speech = []
    with (
        closing(Soundtrack(str(recording), layout)) as track,
        progress(f"Finding speech in {recording.name}", _seconds(power.shape[1]), "seconds") as advance,
        _silero() as silero,
    ):
        detector = silero.load_silero_vad(onnx=True)  # its default is TorchScript, which torch 2.16 cannot load
        for frames in _framed(track):
            levelled = torch.from_numpy(gains * frames).unbind(1)
            speech.append(torch.cat([detector(frame, SAMPLE_RATE) for frame in levelled], 1).numpy())
            advance(_seconds(len(levelled)))
    return np.hstack(speech)


def _seconds(frames: int) -> int:
    return math.ceil(frames * FRAME / SAMPLE_RATE)


def _framed(track: Soundtrack) -> Iterator[np.ndarray]:
    """[signals, frames, FRAME], a block at a time."""
    for block in _blocks(track):
        signals = np.vstack([block.mean(0), block]) if len(block) == 2 else block
        yield signals.reshape(len(signals), -1, FRAME)


def _blocks(track: Soundtrack) -> Iterator[np.ndarray]:
    """[channels, samples] from the start of the container's clock, each a whole number of frames."""
    for low in itertools.count(0, _BLOCK_SECONDS * SAMPLE_RATE):
        high = low + _BLOCK_SECONDS * SAMPLE_RATE
        if not track.advance(low, high):
            break
        yield track.samples(low, high)
    if shortfall := track.shortfall():
        raise BadClip(shortfall)
    yield track.samples(low, low + max(1, math.ceil((track.reached - low) / FRAME)) * FRAME)


def spans(speech: np.ndarray) -> list[Span]:
    """The stretches of speech, given its probability in each frame."""
    with _silero() as silero:
        found = silero.get_speech_timestamps_from_probs(
            speech.tolist(),
            min_speech_duration_ms=_SHORTEST_SPEECH_MS,
            max_speech_duration_s=_LONGEST_SPAN_SECONDS,
            min_silence_duration_ms=_SHORTEST_PAUSE_MS,
            speech_pad_ms=_PADDING_MS,
        )
    candidates = [(span["start"], span["end"]) for span in found]
    kept = [(low, high) for low, high in candidates if _surely_speech(speech, low - _BESIDE, high + _BESIDE)]
    return [part for low, high in kept for part in _cut_at_breaths(speech, low, high)]


def _cut_at_breaths(speech: np.ndarray, low: int, high: int) -> list[Span]:
    """A long span is cut at its clearest short pauses, if it has any, so that passages can fill Whisper's window."""
    if high - low <= _LONG_SPAN:
        return [(low, high)]
    first, last = (low + _LONG_SPAN // 5) // FRAME, (high - _LONG_SPAN // 5) // FRAME
    smoothed = np.convolve(speech[first:last], _BREATH / _BREATH.sum(), "valid")
    if smoothed.min() > _NO_SPEECH:
        return [(low, high)]
    cut = (first + int(smoothed.argmin()) + len(_BREATH) // 2) * FRAME
    return _cut_at_breaths(speech, low, cut) + _cut_at_breaths(speech, cut, high)


def _surely_speech(speech: np.ndarray, low: int, high: int) -> bool:
    sure = speech[max(0, low) // FRAME : high // FRAME] > _SURE
    return int(sure.sum()) >= _SURE_FRAMES


@contextmanager
def _silero() -> Iterator[Any]:
    """Importing it leaves torch with one thread, which suits its small model and nothing after it."""
    threads = torch.get_num_threads()
    try:
        import silero_vad

        torch.set_num_threads(1)
        with torch.no_grad(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*deprecated")  # of how it loads its weights, which users cannot mend
            yield silero_vad
    finally:
        torch.set_num_threads(threads)
