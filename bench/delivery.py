"""Whether one thread can take in what many decode workers make, when encoding costs nothing.

python -m bench.delivery
"""

import itertools
import time
from contextlib import closing
from dataclasses import dataclass

import numpy as np

from emocause.data.corpus import Clip
from emocause.data.storage.preprocessing import FRAMES, SAMPLE_RATE
from emocause.eval.tables import table
from emocause.extract.media.clips import Decoded
from emocause.extract.media.pictures import Frames
from emocause.extract.media.workers import decode_all

WORKERS = 16
TARGETS = {"video": 150, "audio": 1500}  # clips a second that a GPU can encode
HEADROOM = 1.5  # together, the workers could decode this many times the target
MEAN_SECONDS, MEDIAN_SECONDS = 3.2, 2.5  # of ECF's utterances
SIDE = 224
HEADER = ["delivery", "clips a second", "goal", "parent's CPU ms each", "parent's limit a second"]


@dataclass(frozen=True)
class Delivery:
    clips_a_second: float
    cpu_seconds_each: float  # of the receiving process


@dataclass(frozen=True)
class _SleepingReader:
    """Sleeps in place of decoding, longer for a longer clip, so that sixteen workers need no sixteen cores."""

    modality: str

    def __call__(self, clip: Clip) -> Decoded:
        seconds = clip.end or 0
        time.sleep(seconds / MEAN_SECONDS * WORKERS / (HEADROOM * TARGETS[self.modality]))
        if self.modality == "audio":
            return np.zeros(int(seconds * SAMPLE_RATE), np.float32)
        return Frames(np.zeros((FRAMES, SIDE, SIDE, 3), np.uint8), np.arange(FRAMES), np.zeros(FRAMES))


def measure(modality: str, seconds: float = 8.0) -> Delivery:
    """Times as many clips as the target gives in `seconds`, once the workers have started and before they run out."""
    timed = int(TARGETS[modality] * seconds)
    untimed = 40 * WORKERS
    spread = np.sqrt(2 * np.log(MEAN_SECONDS / MEDIAN_SECONDS))
    lengths = np.random.default_rng(0).lognormal(np.log(MEDIAN_SECONDS), spread, timed + 2 * untimed)
    clips = [Clip(f"{number:06}", 0, length) for number, length in enumerate(lengths.tolist())]
    with closing(decode_all(clips, _SleepingReader(modality), WORKERS)) as decoded:
        for _ in itertools.islice(decoded, untimed):
            pass
        started, cpu = time.perf_counter(), time.process_time()
        for _ in itertools.islice(decoded, timed):
            pass
        return Delivery(timed / (time.perf_counter() - started), (time.process_time() - cpu) / timed)


def delivery() -> list[list[str]]:
    """A line for each modality, under `HEADER`."""
    lines = []
    for modality, target in TARGETS.items():
        found = measure(modality)
        rate, cost = found.clips_a_second, found.cpu_seconds_each
        lines.append([modality, f"{rate:,.0f}", f"{target:,}", f"{1000 * cost:.2f}", f"{1 / cost:,.0f}"])
    return lines


if __name__ == "__main__":
    print(table(HEADER, delivery()))
