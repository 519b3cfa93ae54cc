"""A `Memory` in 8 bits. Each token reads all of its window's, which for whisper-small is 110 MB in floats."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy import float32
from torch import Tensor

from emocause.extract.encoders.fast.row_kernels import HEAD_WIDTH, LARGEST, SCORE_TO_POWER, TINY, compiled, two_to_the
from emocause.extract.encoders.fast.row_threads import by_rows

_KEYS, _VALUES = 0, 1


class ByteMemory:
    """Each channel of each window has its own centre and step."""

    def __init__(self, windows: Iterable[Tensor], count: int, frames: int, heads: int) -> None:
        self._whole = np.empty((count, 2, heads, frames, HEAD_WIDTH), np.int8)
        self._centres, self._steps = np.empty((2, count, 2, heads, HEAD_WIDTH), float32)
        for number, window in enumerate(windows):
            parts = [self._whole[number], self._centres[number], self._steps[number]]
            by_rows(_to_bytes, [*parts, np.arange(2)], window.numpy())

    def attend(self, queries: Tensor, windows: Sequence[int]) -> tuple[Tensor, Tensor]:
        _, _, heads, frames, _ = self._whole.shape
        attended, weights = queries.clone(), queries.new_empty(len(windows), heads, frames)
        jobs = np.array([(window, head) for window in windows for head in range(heads)])
        by_job = [weights.flatten(0, 1).numpy(), attended.flatten(0, 1).numpy(), jobs]
        by_rows(_attend, by_job, self._whole, self._centres, self._steps, cost=HEAD_WIDTH // 8)
        return attended, weights


@compiled
def _to_bytes(whole: np.ndarray, centres: np.ndarray, steps: np.ndarray, parts: np.ndarray, window: np.ndarray) -> None:
    """`parts` tells which of keys and values the other three are to hold."""
    frames, _, heads, _ = window.shape
    for number, part in enumerate(parts):
        low, high = window[0, part].flatten(), window[0, part].flatten()
        for frame in range(frames):
            row = window[frame, part].ravel()
            for at in range(len(row)):
                low[at], high[at] = min(low[at], row[at]), max(high[at], row[at])
        centres[number] = ((high + low) / 2).reshape(heads, HEAD_WIDTH)
        steps[number] = ((high - low) / (2 * LARGEST) + TINY).reshape(heads, HEAD_WIDTH)
        per_step = float32(1) / steps[number]
        for frame, head in np.ndindex(frames, heads):
            for at in range(HEAD_WIDTH):
                centred = window[frame, part, head, at] - centres[number, head, at]
                whole[number, head, frame, at] = np.int32(np.rint(centred * per_step[head, at]))


@compiled
def _attend(
    weights: np.ndarray, rows: np.ndarray, jobs: np.ndarray, whole: np.ndarray, centres: np.ndarray, steps: np.ndarray
) -> None:
    """A job is one head of one window. Its row holds the query, then the result. Softmax ignores the keys' centre."""
    for job in range(len(jobs)):
        window, head = jobs[job]
        keys, values, own = whole[window, _KEYS, head], whole[window, _VALUES, head], weights[job]
        query, mixed = rows[job] * steps[window, _KEYS, head] * SCORE_TO_POWER, np.zeros(HEAD_WIDTH, float32)
        largest = np.int32(-(2**31))
        for frame in range(len(own)):
            score = float32(0)
            for at in range(HEAD_WIDTH):
                score += query[at] * float32(keys[frame, at])
            own[frame], largest = score, max(largest, np.int32(score))
        for frame in range(len(own)):
            own[frame] = two_to_the(own[frame] - float32(largest))
        own /= own.sum()
        for frame in range(len(own)):
            weight = own[frame]
            for at in range(HEAD_WIDTH):
                mixed[at] += weight * float32(values[frame, at])
        rows[job] = mixed * steps[window, _VALUES, head] + centres[window, _VALUES, head]
