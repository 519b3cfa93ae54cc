"""A linear layer whose product is in 8-bit integers, which an x86 CPU multiplies twice as fast as floats.

Each token and each output has its own scale. That alone is too coarse, because a few of a transformer's channels
are far larger than the rest. So input and weights first pass two steps that leave their product as it is:

1. A channel is shrunk where its weights are small, and they are enlarged (as in SmoothQuant, Xiao et al., 2023).
2. Each group of channels is rotated, which spreads an outlier over the group (as in QuaRot, Ashkboos et al., 2024).

Neither needs sample data, and no row depends on another.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from emocause.extract.encoders.fast import row_kernels as kernels
from emocause.extract.encoders.fast.avx2_code import can_run
from emocause.extract.encoders.fast.avx2_shorts import DenseInShorts
from emocause.extract.encoders.fast.byte_products import pairs_overflow, product_kind
from emocause.extract.encoders.fast.deferring import DeferringLayer, Output
from emocause.extract.encoders.fast.layers import Dense, Layer, Norm
from emocause.extract.encoders.fast.row_kernels import GROUP, ZERO
from emocause.extract.encoders.fast.row_threads import by_rows
from emocause.runtime.devices import Runtime
from emocause.runtime.errors import InputError

_LEAST_SIZE = 0.02  # of a channel's weights, as a share of the mean
_PATCH_STRIDE = 7  # any centre gives the same product, so the mean of a few patches will do


@dataclass(frozen=True)
class Unfinished(Output):
    """A layer's output, short of its scales, biases and GELU. Whatever reads it adds those in its own pass.

    Each method but `rows_at` uses it up.
    """

    rows: np.ndarray
    centre_of: np.ndarray
    steps: np.ndarray
    biases: np.ndarray  # what the layer gives for each centre, before any GELU
    gelu: bool

    def __len__(self) -> int:
        return len(self.rows)

    def finished(self) -> Tensor:
        self._run(kernels.finish, [], self.gelu)
        return torch.from_numpy(self.rows)

    def rows_at(self, numbers: np.ndarray) -> np.ndarray:
        some = replace(self, rows=self.rows[numbers], centre_of=self.centre_of[numbers], steps=self.steps[numbers])
        return some.finished().numpy()

    def plus(self, x: Tensor) -> Tensor:
        self._run(kernels.finish_and_add, [self._to_add(x)])
        return torch.from_numpy(self.rows)

    def plus_and_normed(self, x: Tensor, norm: Norm) -> tuple[Tensor, Tensor]:
        normed = np.empty_like(self.rows)
        settings = _array(norm.gain), _array(norm.shift), norm.eps
        self._run(kernels.finish_add_and_norm, [self._to_add(x), normed], *settings)
        return torch.from_numpy(self.rows), torch.from_numpy(normed)

    def _to_add(self, x: Tensor) -> np.ndarray:
        assert not (self.gelu or x.requires_grad), "The kernels that add have no GELU, and pass no gradient."
        return _array(x)

    def in_bytes(
        self, centre_of: np.ndarray, centres: np.ndarray, gains: np.ndarray, run_norm: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """As the next layer takes it."""
        assert np.array_equal(centre_of, self.centre_of), "Both layers must group the rows alike."
        whole, steps = _room_for(self.rows)
        self._run(kernels.finish_to_bytes, [whole, steps], self.gelu, centres, gains, run_norm)
        return whole, steps

    def _run(self, kernel: Callable[..., None], by_row: list[np.ndarray], *shared: object) -> None:
        by_rows(kernel, [self.rows, self.centre_of, self.steps, *by_row], self.biases, *shared)


@dataclass(frozen=True)
class ByteWeights:
    """A layer's weights, as this CPU's product needs them."""

    whole: np.ndarray  # [outputs, width] of signed bytes
    steps: np.ndarray  # of each output
    gains: np.ndarray  # of each channel of the input
    bias: np.ndarray

    @staticmethod
    def of(weight: Tensor, bias: Tensor | None) -> ByteWeights:
        weights = _array(weight)
        if weights.shape[1] % GROUP:
            raise InputError(f"int8 needs widths that are multiples of {GROUP}. Choose another --precision.")
        sizes = np.sqrt(np.einsum("oi,oi->i", weights, weights))
        gains = np.sqrt(sizes / (sizes.mean() or 1) + np.float32(_LEAST_SIZE))
        limits = product_kind().weight_norm, pairs_overflow()
        whole, steps = _in_bytes(weights, *_no_centres(*weights.shape), 1 / gains, *limits)
        whole ^= ZERO
        return ByteWeights(whole.view(np.int8), steps, gains, np.zeros_like(steps) if bias is None else _array(bias))


class EightBit(DeferringLayer[Unfinished]):
    """[rows, width] -> [rows, outputs], in fp32."""

    def __init__(self, weights: ByteWeights, gelu: bool = False) -> None:
        self._product = product_kind()(weights.whole, weights.steps)
        self._gains, self._bias, self._gelu = weights.gains, weights.bias, gelu

    def __call__(self, x: Tensor) -> Tensor:
        return self.start(x).finished()

    def start(self, x: Tensor | Unfinished) -> Unfinished:
        given = x if isinstance(x, Unfinished) else _array(x)
        centre_of, centres, biases = self._centres(given)
        if isinstance(given, Unfinished):
            whole, steps = given.in_bytes(centre_of, centres, self._gains, self._product.input_norm)
        else:
            whole, steps = _in_bytes(given, centre_of, centres, self._gains, self._product.input_norm, False)
        return Unfinished(self._product(whole), centre_of, steps, biases, self._gelu)

    def _centres(self, x: np.ndarray | Unfinished) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each row's centre, the centres, and what the layer gives for those."""
        return *_no_centres(len(x), len(self._gains)), self._bias[None]


class CentredEightBit(EightBit):
    """For pictures of `tokens` rows each, the class token first.

    The class token and the mean of the patches are multiplied in 16 bits or more, and only the patches' differences
    from that mean in 8. Plain 8 bits would blur what little tells the clips of one still camera apart.
    """

    def __init__(self, weight: Tensor, bias: Tensor | None, runtime: Runtime, gelu: bool, tokens: int) -> None:
        super().__init__(ByteWeights.of(weight, None), gelu)
        self._for_centres: Layer
        if can_run():
            self._for_centres = DenseInShorts(_array(weight), 0 if bias is None else _array(bias))
        else:
            self._for_centres = Dense(weight, bias, runtime)
        self._tokens = tokens
        self._sample = np.array([0, *range(1, tokens, _PATCH_STRIDE)])

    def _centres(self, x: np.ndarray | Unfinished) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        pictures = len(x) // self._tokens
        numbers = (np.arange(0, len(x), self._tokens)[:, None] + self._sample).ravel()
        rows = x.rows_at(numbers) if isinstance(x, Unfinished) else x[numbers]
        sample = rows.reshape(pictures, len(self._sample), -1)
        centres = np.concatenate([sample[:, 1:].mean(1), sample[:, 0]])
        centre_of = np.arange(pictures).repeat(self._tokens)
        centre_of[:: self._tokens] += pictures
        return centre_of, centres, _array(self._for_centres(torch.from_numpy(centres)))


def _no_centres(count: int, width: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's centre, and the centres: just one, at zero."""
    return np.zeros(count, np.int64), np.zeros((1, width), np.float32)


def _in_bytes(
    rows: np.ndarray, centre_of: np.ndarray, centres: np.ndarray, gains: np.ndarray, run_norm: float, in_pairs: bool
) -> tuple[np.ndarray, np.ndarray]:
    whole, steps = _room_for(rows)
    by_rows(kernels.to_bytes, [rows, centre_of, whole, steps], centres, gains, run_norm, in_pairs)
    return whole, steps


def _room_for(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows' bytes, and their steps."""
    return np.empty(rows.shape, np.uint8), np.empty(len(rows), np.float32)


def _array(tensor: Tensor) -> np.ndarray:
    return tensor.detach().float().contiguous().numpy()
