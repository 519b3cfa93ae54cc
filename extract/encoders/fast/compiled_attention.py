"""The steps of attention that torch is slow at on a CPU. They serve beside 8-bit products, which load numba anyway."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from numpy import float32
from torch import Tensor
from torch.nn import functional as F

from emocause.extract.encoders.fast.attention import ByLength, gains_by_two_products
from emocause.extract.encoders.fast.avx2_attention import attend_in_shorts
from emocause.extract.encoders.fast.avx2_code import can_run
from emocause.extract.encoders.fast.layers import Layer
from emocause.extract.encoders.fast.row_kernels import HEAD_WIDTH, SCORE_TO_POWER, compiled, two_to_the
from emocause.extract.encoders.fast.row_threads import by_rows

_SHORT = 32  # tokens; past this torch's products win
_WORTH_16_BITS = 64  # tokens; fewer cost more to convert than that saves
_LONGEST_IN_SHORTS = 1500  # Whisper's window. The error grows with the length, and is 1% there
_KEY_STRIDE = 7  # any centre gives the same softmax, so the mean of a few keys will do


class CompiledAttention(ByLength):
    """For what 8-bit layers give. Trained layers, a bias and heads of an unusual width are left to torch."""

    def __init__(self, lengths: Sequence[int], dtype: torch.dtype) -> None:
        super().__init__(lengths)
        self._has_bf16 = dtype == torch.bfloat16
        self._has_only_avx2 = can_run()

    def __call__(self, qkv: Tensor, heads: int, x: Tensor, bias: Layer | None) -> Tensor:
        if bias or qkv.requires_grad or qkv.dtype != torch.float32 or x.shape[1] != heads * HEAD_WIDTH:
            return super().__call__(qkv, heads, x, bias)
        attended = qkv.new_empty(x.shape)
        attended[self._rows :] = 0
        by_head = qkv.unflatten(1, (3, heads, -1)), attended.unflatten(1, (heads, -1))
        for part, out in zip(*map(self._by_group, by_head)):
            if part.shape[1] <= _SHORT:
                by_rows(_attend_short, [part.numpy(), out.numpy()])
            elif self._has_bf16 and part.shape[1] >= _WORTH_16_BITS:
                out.copy_(_attend_in_bf16(part))
            elif self._has_only_avx2 and _WORTH_16_BITS <= part.shape[1] <= _LONGEST_IN_SHORTS:
                attend_in_shorts(part.numpy(), out.numpy())
            else:
                out.copy_(self._attend(part, None))
        return attended


def _attend_in_bf16(qkv: Tensor) -> Tensor:
    """[sequences, length, 3, heads, head width] -> [sequences, length, heads, head width]."""
    count, length, _, heads, _ = qkv.shape
    parts = qkv.new_empty((3, count, heads, length, HEAD_WIDTH), dtype=torch.bfloat16)
    by_rows(_split_heads, [qkv.numpy(), *parts.view(torch.uint16).numpy()])
    q, k, v = parts
    if gains_by_two_products(q):
        return (softmax_in_place(q @ k.mT) @ v).transpose(1, 2)
    return F.scaled_dot_product_attention(q, k, v, scale=1).transpose(1, 2)


def softmax_in_place(scores: Tensor) -> Tensor:
    """Of bf16 scores, over the last axis, two to three times as fast as torch's own."""
    by_rows(_softmax, [scores.view(torch.uint16).view(-1, scores.shape[-1]).numpy()])
    return scores


@compiled
def _split_heads(qkv: np.ndarray, q: np.ndarray, k: np.ndarray, v: np.ndarray) -> None:
    """Into bf16, with the queries scaled. The keys are centred, which keeps the scores small enough for bf16."""
    count, heads, length, _ = q.shape
    for number in range(count):
        centre = np.zeros((heads, HEAD_WIDTH), float32)
        sample = range(0, length, _KEY_STRIDE)
        for place, head in np.ndindex(len(sample), heads):
            for at in range(HEAD_WIDTH):
                centre[head, at] += qkv[number, place * _KEY_STRIDE, 1, head, at] / float32(len(sample))
        for place, head in np.ndindex(length, heads):
            for at in range(HEAD_WIDTH):
                q[number, head, place, at] = _bf16(qkv[number, place, 0, head, at] * float32(HEAD_WIDTH**-0.5))
            for at in range(HEAD_WIDTH):
                k[number, head, place, at] = _bf16(qkv[number, place, 1, head, at] - centre[head, at])
            for at in range(HEAD_WIDTH):
                v[number, head, place, at] = _bf16(qkv[number, place, 2, head, at])


@compiled
def _bf16(x: float32) -> np.uint16:
    """The bits of the nearest bf16 number, which are the upper half of a float's."""
    return np.uint16(np.uint32(float32(x).view(np.uint32) + np.uint32(0x8000)) >> 16)


@compiled
def _attend_short(qkv: np.ndarray, attended: np.ndarray) -> None:
    """[sequences, length, 3, heads, head width] into [sequences, length, heads, head width]."""
    count, length, heads, _ = attended.shape
    scores, mixed = np.empty((length, length), float32), np.empty(HEAD_WIDTH, float32)
    powers = scores.reshape(-1)
    for number, head in np.ndindex(count, heads):
        for query in range(length):
            largest = float32(-1e30)
            for key in range(length):
                q, k, total = qkv[number, query, 0, head], qkv[number, key, 1, head], float32(0)
                for at in range(HEAD_WIDTH):
                    total += q[at] * k[at]
                scores[query, key], largest = total, max(largest, total)
            for key in range(length):
                scores[query, key] -= largest
        for at in range(len(powers)):
            powers[at] = two_to_the(powers[at] * SCORE_TO_POWER)
        for query in range(length):
            mixed[:], total = 0, float32(0)
            for key in range(length):
                weight = scores[query, key]
                total += weight
                for at in range(HEAD_WIDTH):
                    mixed[at] += weight * qkv[number, key, 2, head, at]
            for at in range(HEAD_WIDTH):
                attended[number, query, head, at] = mixed[at] / total


@compiled
def _softmax(rows: np.ndarray) -> None:
    """In place, on the bits of bf16 numbers."""
    powers = np.empty(rows.shape[1], float32)
    for number in range(len(rows)):
        row, largest, total = rows[number], np.int32(-(2**31)), float32(0)
        for at in range(len(row)):
            powers[at] = np.uint32(np.uint32(row[at]) << 16).view(float32) * float32(1 / math.log(2))
            largest = max(largest, np.int32(powers[at]))
        for at in range(len(row)):
            powers[at] = two_to_the(powers[at] - float32(largest))
            total += powers[at]
        share = float32(1) / total
        for at in range(len(row)):
            row[at] = _bf16(powers[at] * share)
