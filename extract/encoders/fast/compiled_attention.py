"""The steps of attention that torch is slow at on a CPU. They serve beside 8-bit products, which load numba anyway."""

import math

import numba
import numpy as np
import torch
from numpy import float32
from torch import Tensor

from emocause.extract.encoders.fast.row_threads import by_rows

_HEAD_WIDTH = 64  # that of every usual encoder. Known in advance, its loops are unrolled.
_SHORT = 32  # tokens; past this torch's products win
_POWER_OF_TWO = float32(0.079083), float32(0.224940), float32(0.695976), float32(1)  # from 0 to 1, good to 0.0002
_EXPONENT_BIAS, _FRACTION_BITS = 127, 23  # of a float

_compiled = numba.njit(cache=True, nogil=True, fastmath={"contract", "reassoc", "nsz"}, error_model="numpy")


def softmax_in_place(scores: Tensor) -> Tensor:
    """Of bf16 scores, over the last axis, two to three times as fast as torch's own."""
    by_rows(_softmax, [scores.view(torch.uint16).view(-1, scores.shape[-1]).numpy()])
    return scores


def is_short(qkv: Tensor) -> bool:
    """Whether `attend_short` takes it."""
    return qkv.shape[1] <= _SHORT and qkv.shape[-1] == _HEAD_WIDTH and qkv.dtype == torch.float32


def attend_short(qkv: Tensor) -> Tensor:
    """[sequences, length, 3, heads, head width] -> [sequences, length, heads, head width]."""
    attended = qkv.new_zeros(qkv[:, :, 0].shape)
    by_rows(_attend, [qkv.numpy(), attended.numpy()])
    return attended


@_compiled
def _attend(qkv: np.ndarray, attended: np.ndarray) -> None:
    count, length, heads, _ = attended.shape
    scores = np.empty((length, length), float32)
    powers = scores.reshape(-1)
    for number, head in np.ndindex(count, heads):
        for query in range(length):
            largest = float32(-1e30)
            for key in range(length):
                q, k, total = qkv[number, query, 0, head], qkv[number, key, 1, head], float32(0)
                for at in range(_HEAD_WIDTH):
                    total += q[at] * k[at]
                scores[query, key], largest = total, max(largest, total)
            for key in range(length):
                scores[query, key] -= largest
        for at in range(len(powers)):
            powers[at] = _two_to_the(powers[at] * float32(_HEAD_WIDTH**-0.5 / math.log(2)))
        for query in range(length):
            out, share = attended[number, query, head], float32(1) / scores[query].sum()
            for key in range(length):
                v, weight = qkv[number, key, 2, head], scores[query, key] * share
                for at in range(_HEAD_WIDTH):
                    out[at] += weight * v[at]


@_compiled
def _softmax(rows: np.ndarray) -> None:
    """In place, on the bits of bf16 numbers, which are the upper half of a float's."""
    powers = np.empty(rows.shape[1], float32)
    for number in range(len(rows)):
        row, largest, total = rows[number], np.int32(-(2**31)), float32(0)
        for at in range(len(row)):
            powers[at] = np.uint32(np.uint32(row[at]) << 16).view(float32) * float32(1 / math.log(2))
            largest = max(largest, np.int32(powers[at]))
        for at in range(len(row)):
            powers[at] = _two_to_the(powers[at] - float32(largest))
            total += powers[at]
        share = float32(1) / total
        for at in range(len(row)):
            row[at] = np.uint32(float32(powers[at] * share).view(np.uint32) + np.uint32(0x8000)) >> 16


@_compiled
def _two_to_the(x: float32) -> float32:
    biased = max(x + float32(_EXPONENT_BIAS), float32(1))
    whole, series = np.int32(biased), float32(0)
    for coefficient in _POWER_OF_TWO:
        series = series * (biased - float32(whole)) + coefficient
    return np.int32(whole << _FRACTION_BITS).view(float32) * series
