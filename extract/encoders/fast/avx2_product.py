"""The 8-bit product for a CPU that has AVX2 and no VNNI, as many laptops do.

oneDNN widens every two products to 32 bits there, which takes as long as multiplying them. Here a run of 16 is first
added in 16 bits. That is exact, by the Cauchy-Schwarz inequality, because the norms of the input's run and the weights'
are limited. A run is two neighbours from each eighth of a row.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numba
import numpy as np
import torch
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from emocause.extract.encoders.fast.row_kernels import PARTS, ZERO, compiled
from emocause.extract.encoders.fast.row_threads import by_rows

_ROWS, _OUTPUTS = 4, 16  # of a tile, whose sums fill half of the registers
_CACHED_BYTES = 2**17  # of weights that every row passes before the next are read, to stay in the second cache
_PRODUCTS_TO_A_VALUE = 64  # that take about as long as one value does in a row kernel

_BYTES, _SHORTS, _INTS = (ir.VectorType(ir.IntType(bits), 256 // bits) for bits in (8, 16, 32))
_FLOATS, _FOUR_BYTES = ir.VectorType(ir.FloatType(), 8), ir.VectorType(ir.IntType(32), 1)
_VECTORS = _OUTPUTS // 8


def can_run() -> bool:
    """Numba may have been told to compile for an older CPU than this."""
    settings: Any = numba.config
    for_avx2 = settings.CPU_NAME in (None, "haswell") and settings.ENABLE_AVX and not settings.CPU_FEATURES
    return bool(for_avx2) and torch.backends.cpu.get_cpu_capability() == "AVX2"


class Avx2Product:
    """[rows, width] of unsigned bytes -> [rows, outputs]."""

    input_norm, weight_norm = 195.0, 164.0  # of a run. Rounding adds up to 2 to each, and 197 × 166 fits in 16 bits

    def __init__(self, weights: np.ndarray, steps: np.ndarray) -> None:
        self._weights, self._outputs = _in_tiles(weights, _OUTPUTS), len(weights)
        self._starts = _starts(self._weights.view(np.int8))
        self._steps = np.resize(steps, (len(self._weights), _OUTPUTS))

    def __call__(self, whole: np.ndarray) -> np.ndarray:
        tiles = _in_tiles(whole, _ROWS)
        out = np.empty((len(tiles), _ROWS, self._steps.size), np.float32)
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
    starts = np.empty((len(weights), weights.shape[1], 2 * _OUTPUTS), np.int16)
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
                corner = out[tile, :, at * _OUTPUTS :]
                _multiply_tile(corner, tiles[tile], weights[at], starts[at], steps[at])  # type: ignore[call-arg]


@intrinsic
def _multiply_tile(_: object, out: Any, rows: Any, weights: Any, starts: Any, steps: Any) -> tuple[Any, Callable]:
    """Numba does not find these instructions in plain loops, so they are asked of LLVM by name."""

    def generate(context: Any, code: ir.IRBuilder, signature: Any, values: Sequence[ir.Value]) -> None:
        _write_tile(code, *(context.make_array(kind)(context, code, x) for kind, x in zip(signature.args, values)))

    return types.void(out, rows, weights, starts, steps), generate


def _write_tile(code: ir.IRBuilder, out: Any, rows: Any, weights: Any, starts: Any, steps: Any) -> None:
    """Python's loops are unrolled, and only that over the runs is left in the code."""

    def place(array: Any, index: ir.Value, offset: int, kind: ir.Type) -> ir.Value:
        """Of the `offset`th value of that kind in `array[index]`."""
        start = cgutils.pointer_add(code, array.data, code.mul(index, code.extract_value(array.strides, 0)))
        return code.gep(code.bitcast(start, kind.as_pointer()), [cgutils.intp_t(offset)])

    def load(array: Any, index: ir.Value, offset: int, kind: ir.Type) -> ir.Value:
        return code.load(place(array, index, offset, kind), align=1)

    def avx2(name: str, kind: ir.Type, a: ir.Value, b: ir.Value) -> ir.Value:
        shape = ir.FunctionType(kind, [a.type, b.type])
        return code.call(cgutils.get_or_insert_function(code.module, shape, f"llvm.x86.avx2.{name}"), [a, b])

    def in_this_order(value: ir.Value) -> ir.Value:
        """An empty instruction keeps LLVM from reordering the additions, for which there are too few registers."""
        return code.asm(ir.FunctionType(value.type, [value.type]), "", "=x,0", [value], side_effect=False)

    cells = list(np.ndindex(_ROWS, _VECTORS))
    totals = {cell: cgutils.alloca_once_value(code, _INTS(0)) for cell in cells}
    with cgutils.for_range(code, code.extract_value(rows.shape, 0)) as run:
        sums = {(row, vector): load(starts, run.index, vector, _SHORTS) for row, vector in cells}
        for part, row in np.ndindex(PARTS, _ROWS):
            four = load(rows, run.index, part * _ROWS + row, _FOUR_BYTES)
            repeated = code.bitcast(code.shuffle_vector(four, four, _INTS(0)), _BYTES)
            for vector in range(_VECTORS):
                factors = load(weights, run.index, part * _VECTORS + vector, _BYTES)
                pairs = avx2("pmadd.ub.sw", _SHORTS, repeated, factors)
                sums[row, vector] = in_this_order(code.add(sums[row, vector], pairs))
        for cell, total in totals.items():
            code.store(code.add(code.load(total), avx2("pmadd.wd", _INTS, sums[cell], _SHORTS(1))), total)
    for (row, vector), total in totals.items():
        scaled = code.fmul(code.sitofp(code.load(total), _FLOATS), load(steps, cgutils.intp_t(0), vector, _FLOATS))
        code.store(scaled, place(out, cgutils.intp_t(row), vector, _FLOATS), align=1)
