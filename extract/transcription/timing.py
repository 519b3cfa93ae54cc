"""When each token ends, from where Whisper's decoder attends as it reads the token."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

_SMOOTHED_OVER = 7  # frames
_LEAST_SPREAD = 1e-20


def end_frames(attention: Tensor) -> np.ndarray:
    """[tokens, timing heads, frames] -> [tokens]."""
    spread, mean = torch.std_mean(attention, 0, correction=0)
    scores = (attention - mean) / spread.clamp(min=_LEAST_SPREAD)
    if scores.shape[-1] > _SMOOTHED_OVER:
        scores = F.pad(scores, [_SMOOTHED_OVER // 2] * 2, "reflect").unfold(-1, _SMOOTHED_OVER, 1).median(-1).values
    return _entries(scores.mean(1).double().numpy())


def _entries(scores: np.ndarray) -> np.ndarray:
    """Dynamic time warping: where the path from corner to corner with the highest total enters each row."""
    totals = scores.cumsum(1)
    best = totals[0]
    arrivals = []  # for each later row and each column, the best way to enter there less that row's scores before it
    for row in range(1, len(scores)):
        from_above = np.maximum(best, np.append(-np.inf, best[:-1]))
        arrivals.append((from_above - totals[row] + scores[row], from_above > best))
        best = np.maximum.accumulate(arrivals[-1][0]) + totals[row]
    entries, last = [], scores.shape[1] - 1
    for merits, is_diagonal in reversed(arrivals):
        entries.append(int(merits[: last + 1].argmax()))
        last = entries[-1] - is_diagonal[entries[-1]]
    return np.array([0, *reversed(entries)])
