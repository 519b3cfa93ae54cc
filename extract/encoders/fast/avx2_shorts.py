"""Products in 16-bit integers, for a CPU that has AVX2 and no bf16. They are good to about four digits."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic
from numpy import float32
from torch import Tensor

from emocause.extract.encoders.fast import avx2_code as avx2
from emocause.extract.encoders.fast.avx2_code import CELLS, COLUMNS, FLOATS, INTS, ROWS, SHORTS
from emocause.extract.encoders.fast.row_kernels import TINY, compiled

LONGEST = float32(32_000)  # a row's norm. So each value fits in 16 bits, and the product of two rows in 32


class DenseInShorts:
    """A linear layer for a few rows, on which MKL would spend most of its time rearranging the weights."""

    def __init__(self, weight: np.ndarray, bias: np.ndarray | float) -> None:
        whole, self._steps = _in_shorts(weight, COLUMNS)
        self._columns = whole.view(np.int32).reshape(-1, COLUMNS, weight.shape[1] // 2).mT.copy()
        self._bias = bias

    def __call__(self, x: Tensor) -> Tensor:
        whole, steps = _in_shorts(x.numpy(), ROWS)
        out = np.empty((len(whole), len(self._columns) * COLUMNS), float32)
        multiply(out, whole, self._columns)
        return torch.from_numpy(out[: len(x), : len(self._steps)] * steps[:, None] * self._steps + self._bias)


def _in_shorts(rows: np.ndarray, height: int) -> tuple[np.ndarray, np.ndarray]:
    """With rows of zeros up to a multiple of `height`, and the real rows' steps."""
    whole = np.zeros((len(rows) + -len(rows) % height, rows.shape[1]), np.int16)
    steps = np.empty(len(rows), float32)
    to_shorts(rows, whole, steps)
    return whole, steps


@compiled
def to_shorts(rows: np.ndarray, whole: np.ndarray, steps: np.ndarray) -> None:
    """Fills `whole` with each row as a number of that row's `steps`."""
    for number in range(len(rows)):
        squares = TINY
        for at in range(rows.shape[1]):
            squares += rows[number, at] * rows[number, at]
        steps[number] = np.sqrt(squares) / LONGEST
    for number in range(len(rows)):
        per_step = float32(1) / steps[number]
        for at in range(rows.shape[1]):
            whole[number, at] = np.int32(np.rint(rows[number, at] * per_step))


@compiled
def multiply(out: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> None:
    """`columns` is [tiles, width / 2, COLUMNS], two shorts each. `out` and `rows` need room for whole tiles."""
    for tile in range(len(columns)):
        for first in range(0, len(out), ROWS):
            _multiply_tile(out[first:, tile * COLUMNS :], rows[first:], columns[tile])  # type: ignore[call-arg]


@intrinsic
def _multiply_tile(_: object, out: Any, rows: Any, columns: Any) -> tuple[Any, Callable]:
    return types.void(out, rows, columns), avx2.on_arrays(_write_tile)


def _write_tile(code: ir.IRBuilder, out: Any, rows: Any, columns: Any) -> None:
    totals = {cell: cgutils.alloca_once_value(code, INTS(0)) for cell in CELLS}
    with cgutils.for_range(code, code.extract_value(columns.shape, 0)) as pair:
        for (row, vector), total in totals.items():
            two = avx2.repeated(code, rows, row, pair.index, SHORTS)
            avx2.add_products(code, total, two, avx2.load(code, columns, pair.index, vector, SHORTS))
    for (row, vector), total in totals.items():
        avx2.store(code, out, row, vector, code.sitofp(code.load(total), FLOATS))
