"""A first pass over a recording: how loud each channel is, and how likely to hold speech, 31 times a second."""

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
_BLOCK_SECONDS = 32  # a whole number of frames
_PADDING_MS = 150  # Silero is late at the start of a word, and early at its end
_SHORTEST_PAUSE_MS = 300
_SHORTEST_SPEECH_MS = 150  # as in "No."
_LONGEST_SPAN_SECONDS = 60
_SURE, _SURE_FRAMES = 0.9, 3  # a struck note can pass Silero's threshold of 0.5; even "Oh!" holds 0.9 for 11 frames
_BESIDE = SAMPLE_RATE  # a doubtful span this near to sure speech is kept
_QUIETEST = 1e-9  # power, so that digital silence has a level
Span = tuple[int, int]  # the first sample, and the one after the last
log = logging.getLogger("emocause")


@dataclass(frozen=True)
class Activity:
    """Each is [signals, frames]. The signals are the mix and then, of a two-channel recording, left and right."""

    speech: np.ndarray  # probabilities
    decibels: np.ndarray


def listen(recording: Path) -> Activity:
    with closing(Soundtrack(str(recording))) as track:
        two_channels, stated = track.channels == 2, math.ceil(track.stated_seconds)
    speech, power = [], []
    with (
        closing(Soundtrack(str(recording), "stereo" if two_channels else "mono")) as track,
        progress(f"Finding speech in {recording.name}", stated, "seconds") as advance,
        _silero() as silero,
    ):
        detector = silero.load_silero_vad()
        for block in _blocks(track):
            signals = np.vstack([block.mean(0), block]) if two_channels else block
            frames = torch.from_numpy(signals).unflatten(1, (-1, FRAME))
            speech.append(torch.cat([detector(frame, SAMPLE_RATE) for frame in frames.unbind(1)], 1).numpy())
            power.append(frames.var(2).numpy())
            step = min(stated, _BLOCK_SECONDS)
            stated -= step
            advance(step)
        if track.damage:
            log.warning(
                "%s is damaged, first at %.0f s. What cannot be decoded is silence.", recording, track.damage[0]
            )
    return Activity(np.hstack(speech), 10 * np.log10(np.hstack(power) + _QUIETEST))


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
    return [(low, high) for low, high in candidates if _surely_speech(speech, low - _BESIDE, high + _BESIDE)]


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
