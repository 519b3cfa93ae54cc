"""A linear layer whose product is in 8-bit integers, which an x86 CPU multiplies twice as fast as floats.

Each token and each output has its own scale. That alone is too coarse, because a few of a transformer's channels
are far larger than the rest. So input and weights first pass two steps that leave their product as it is:

1. A channel is shrunk where its weights are small, and they are enlarged (as in SmoothQuant, Xiao et al., 2023).
2. Each group of channels is rotated, which spreads an outlier over the group (as in QuaRot, Ashkboos et al., 2024).

Neither needs sample data, and no row depends on another.
"""

from functools import cache

import numpy as np
import torch
from torch import Tensor

from emocause.extract.encoders.fast.layers import Dense
from emocause.extract.encoders.fast.row_kernels import GROUP, ZERO, finish, to_bytes
from emocause.extract.encoders.fast.row_threads import by_rows
from emocause.runtime.devices import Runtime
from emocause.runtime.errors import InputError

_LEAST_SIZE = 0.02  # of a channel's weights, as a share of the mean
_PATCH_STRIDE = 7  # any centre gives the same product, so the mean of a few patches will do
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
        whole, steps = _in_bytes(weights, *_no_centres(weights), 1 / self._gains, _pairs_overflow())
        self._product = _Product((whole ^ ZERO).view(np.int8), steps)
        self._bias, self._gelu = np.zeros_like(steps) if bias is None else _array(bias), gelu

    def __call__(self, x: Tensor) -> Tensor:
        rows = _array(x)
        return self._around(rows, *_no_centres(rows), self._bias[None])

    def _around(self, rows: np.ndarray, centre_of: np.ndarray, centres: np.ndarray, biases: np.ndarray) -> Tensor:
        """`biases` are what the layer gives for the `centres`, before any GELU."""
        whole, steps = _in_bytes(rows, centre_of, centres, self._gains)
        y = self._product(whole)
        by_rows(finish, [y.numpy(), centre_of, steps], biases, self._gelu)
        return y


class CentredEightBit(EightBit):
    """For pictures of `tokens` rows each, the class token first.

    The class token and the mean of the patches are multiplied in floats, and only the patches' differences from that
    mean in 8 bits. Plain 8 bits would blur what little tells the clips of one still camera apart.
    """

    def __init__(self, weight: Tensor, bias: Tensor | None, runtime: Runtime, gelu: bool, tokens: int) -> None:
        super().__init__(weight, None, gelu)
        self._in_floats, self._tokens = Dense(weight, bias, runtime), tokens

    def __call__(self, x: Tensor) -> Tensor:
        pictures = x.unflatten(0, (-1, self._tokens))
        means = pictures[:, 1::_PATCH_STRIDE].mean(1)
        centres = torch.cat([means, pictures[:, 0]])
        centre_of = np.arange(len(pictures)).repeat(self._tokens)
        centre_of[:: self._tokens] += len(pictures)
        return self._around(_array(x), centre_of, _array(centres), _array(self._in_floats(centres)))


def _no_centres(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's centre, and the centres: just one, at zero."""
    return np.zeros(len(rows), np.int64), np.zeros((1, rows.shape[1]), np.float32)


def _in_bytes(
    rows: np.ndarray, centre_of: np.ndarray, centres: np.ndarray, gains: np.ndarray, in_pairs: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    whole, steps = np.empty(rows.shape, np.uint8), np.empty(len(rows), np.float32)
    by_rows(to_bytes, [rows, centre_of, whole, steps], centres, gains, in_pairs)
    return whole, steps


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
