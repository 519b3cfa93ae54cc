"""A linear layer whose product is in 8-bit integers, which an x86 CPU multiplies twice as fast as floats.

Each token and each output has its own scale. That alone is too coarse, because a few of a transformer's channels
are far larger than the rest. So input and weights first pass two steps that leave their product as it is:

1. A channel is shrunk where its weights are small, and they are enlarged (as in SmoothQuant, Xiao et al., 2023).
2. Each group of channels is rotated, which spreads an outlier over the group (as in QuaRot, Ashkboos et al., 2024).

Neither needs sample data, and no row depends on another.
"""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import torch
from torch import Tensor

from emocause.extract.encoders.fast.row_kernels import GROUP, ZERO, finish, softmax, to_bytes
from emocause.runtime.errors import InputError

_LEAST_SIZE = 0.02  # of a channel's weights, as a share of the mean
_WORTH_A_THREAD = 500_000  # values
# Of a product: no bias, a scale of 1, no shift, in fp32, and with no activation.
_AS_IT_COMES: tuple[object, ...] = None, 1.0, 0, torch.float32, "none", [], ""


class EightBit:
    """[rows, width] -> [rows, outputs], in fp32."""

    def __init__(self, weight: Tensor, bias: Tensor | None, gelu: bool = False) -> None:
        weights = _array(weight)
        if weights.shape[1] % GROUP:
            raise InputError(f"int8 needs widths that are multiples of {GROUP}. Choose another --precision.")
        sizes = np.sqrt(np.einsum("oi,oi->i", weights, weights))
        self._gains = np.sqrt(sizes / (sizes.mean() or 1) + np.float32(_LEAST_SIZE))
        whole, steps = _in_bytes(weights, 1 / self._gains, _pairs_overflow())
        self._product = _Product((whole ^ ZERO).view(np.int8), steps)
        self._bias, self._gelu = np.zeros_like(steps) if bias is None else _array(bias), gelu

    def __call__(self, x: Tensor) -> Tensor:
        whole, steps = _in_bytes(_array(x), self._gains)
        y = self._product(whole)
        _by_rows(finish, [y.numpy(), steps], self._bias, self._gelu)
        return y


def softmax_in_place(scores: Tensor) -> Tensor:
    """Of bf16 scores, over the last axis, two to three times as fast as torch's own."""
    _by_rows(softmax, [scores.view(torch.uint16).view(-1, scores.shape[-1]).numpy()])
    return scores


def _in_bytes(rows: np.ndarray, gains: np.ndarray, in_pairs: bool = False) -> tuple[np.ndarray, np.ndarray]:
    whole, steps = np.empty(rows.shape, np.uint8), np.empty(len(rows), np.float32)
    _by_rows(to_bytes, [rows, whole, steps], gains, in_pairs)
    return whole, steps


def _by_rows(kernel: Callable[..., None], arrays: Sequence[np.ndarray], *shared: object) -> None:
    """Shares the arrays' rows among as many threads as torch has here, if there are enough of them."""
    threads = min(torch.get_num_threads(), arrays[0].size // _WORTH_A_THREAD)
    if threads < 2:
        kernel(*arrays, *shared)
        return
    first, *others = zip(*(np.array_split(array, threads) for array in arrays))
    running = [_helpers(os.getpid()).submit(kernel, *part, *shared) for part in others]
    kernel(*first, *shared)
    for part in running:
        part.result()


@cache
def _helpers(process: int) -> ThreadPoolExecutor:
    """Each process has its own, since threads do not outlive a fork."""
    return ThreadPoolExecutor()


def _array(tensor: Tensor) -> np.ndarray:
    return tensor.detach().float().contiguous().numpy()


class _Product:
    """Of unsigned bytes and signed weights, by oneDNN. The operators are private to torch."""

    def __init__(self, weights: np.ndarray, steps: np.ndarray) -> None:
        packed = torch.ops.onednn.qlinear_prepack(torch.from_numpy(weights), None)
        self._weights = packed, torch.from_numpy(steps), torch.zeros(len(steps), dtype=torch.int64)

    def __call__(self, whole: np.ndarray) -> Tensor:
        return torch.ops.onednn.qlinear_pointwise(torch.from_numpy(whole), 1.0, ZERO, *self._weights, *_AS_IT_COMES)


def _is_exact(neighbours: tuple[int, int]) -> bool:
    """For the largest input, and weights that are these two over and over."""
    weights = np.tile(np.array(neighbours, np.int8), (64, 32))
    found = _Product(weights, np.ones(64, np.float32))(np.full((64, 64), ZERO + 127, np.uint8))
    return bool((found == 127 * int(weights[0].sum())).all())


@cache
def _pairs_overflow() -> bool:
    """Without VNNI, a CPU adds each two neighbouring products in 16 bits."""
    return not _is_exact((127, 127))


def is_sound() -> bool:
    return _is_exact((127, 0))
