"""The 8-bit product for a CPU that has AVX2 and no VNNI, as many laptops do.

oneDNN widens every two products to 32 bits there, which takes as long as multiplying them. Here a run of 16 is first
added in 16 bits. That is exact, by the Cauchy-Schwarz inequality, because the norms of the input's run and the weights'
are limited. A run is two neighbours from each eighth of a row.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from emocause.extract.encoders.fast import avx2_code as avx2
from emocause.extract.encoders.fast.avx2_code import BYTES, CELLS, COLUMNS, FLOATS, INTS, ROWS, SHORTS, VECTORS
from emocause.extract.encoders.fast.row_kernels import PARTS, ZERO, compiled
from emocause.extract.encoders.fast.row_threads import by_rows

_CACHED_BYTES = 2**17  # of weights that every row passes before the next are read, to stay in the second cache
_PRODUCTS_TO_A_VALUE = 64  # that take about as long as one value does in a row kernel


class Avx2Product:
    """[rows, width] of unsigned bytes -> [rows, outputs]."""

    input_norm, weight_norm = 195.0, 164.0  # of a run. Rounding adds up to 2 to each, and 197 × 166 fits in 16 bits

    def __init__(self, weights: np.ndarray, steps: np.ndarray) -> None:
        self._weights, self._outputs = _in_tiles(weights, COLUMNS), len(weights)
        self._starts = _starts(self._weights.view(np.int8))
        self._steps = np.resize(steps, (len(self._weights), COLUMNS))

    def __call__(self, whole: np.ndarray) -> np.ndarray:
        tiles = _in_tiles(whole, ROWS)
        out = np.empty((len(tiles), ROWS, self._steps.size), np.float32)
        cost = whole.shape[1] // _PRODUCTS_TO_A_VALUE
        by_rows(_multiply, [out, tiles], self._weights, self._starts, self._steps, cost=cost)
        return np.ascontiguousarray(out.reshape(-1, self._steps.size)[: len(whole), : self._outputs])


@compiled
def _in_tiles(rows: np.ndarray, height: int) -> np.ndarray:
    """[tiles, runs, PARTS, height], four bytes each, in the order of reading. The last row fills the last tile."""
    fours = rows.view(np.int32).reshape(len(rows), PARTS, rows.shape[1] // 4 // PARTS)
    tiles = np.empty((-(-len(rows) // height), fours.shape[2], PARTS, height), np.int32)
    for tile, line in np.ndindex(len(tiles), height):
        row = fours[min(tile * height + line, len(rows) - 1)]
        for run in range(row.shape[1]):
            for part in range(PARTS):
                tiles[tile, run, part, line] = row[part, run]
    return tiles


@compiled
def _starts(weights: np.ndarray) -> np.ndarray:
    """What each run's sum starts from, to cancel the input's ZERO. Both may wrap around."""
    starts = np.empty((len(weights), weights.shape[1], 2 * COLUMNS), np.int16)
    for tile, run in np.ndindex(starts.shape[:2]):
        for at in range(starts.shape[2]):
            total = np.int16(0)
            for part in range(PARTS):
                total += weights[tile, run, part, 2 * at] + weights[tile, run, part, 2 * at + 1]
            starts[tile, run, at] = -ZERO * total
    return starts


@compiled
def _multiply(out: np.ndarray, tiles: np.ndarray, weights: np.ndarray, starts: np.ndarray, steps: np.ndarray) -> None:
    at_once = max(1, _CACHED_BYTES // weights.strides[0])
    for first in range(0, len(weights), at_once):
        for tile in range(len(tiles)):
            for at in range(first, min(first + at_once, len(weights))):
                corner = out[tile, :, at * COLUMNS :]
                _multiply_tile(corner, tiles[tile], weights[at], starts[at], steps[at])  # type: ignore[call-arg]


@intrinsic
def _multiply_tile(_: object, out: Any, rows: Any, weights: Any, starts: Any, steps: Any) -> tuple[Any, Callable]:
    return types.void(out, rows, weights, starts, steps), avx2.on_arrays(_write_tile)


def _write_tile(code: ir.IRBuilder, out: Any, rows: Any, weights: Any, starts: Any, steps: Any) -> None:
    """Python's loops are unrolled, and only that over the runs is left in the code."""

    def in_this_order(value: ir.Value) -> ir.Value:
        """An empty instruction keeps LLVM from reordering the additions, for which there are too few registers."""
        return code.asm(ir.FunctionType(value.type, [value.type]), "", "=x,0", [value], side_effect=False)

    totals = {cell: cgutils.alloca_once_value(code, INTS(0)) for cell in CELLS}
    with cgutils.for_range(code, code.extract_value(rows.shape, 0)) as run:
        sums = {(row, vector): avx2.load(code, starts, run.index, vector, SHORTS) for row, vector in CELLS}
        for part, row in np.ndindex(PARTS, ROWS):
            four = avx2.repeated(code, rows, run.index, part * ROWS + row, BYTES)
            for vector in range(VECTORS):
                factors = avx2.load(code, weights, run.index, part * VECTORS + vector, BYTES)
                pairs = avx2.call(code, "pmadd.ub.sw", SHORTS, four, factors)
                sums[row, vector] = in_this_order(code.add(sums[row, vector], pairs))
        for cell, total in totals.items():
            avx2.add_products(code, total, sums[cell], SHORTS(1))
    for (row, vector), total in totals.items():
        scaled = code.fmul(code.sitofp(code.load(total), FLOATS), avx2.load(code, steps, 0, vector, FLOATS))
        avx2.store(code, out, row, vector, scaled)
