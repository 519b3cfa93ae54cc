"""Attention in 16-bit integers, for a CPU that has AVX2 and no bf16. It multiplies them faster than floats.

Each query, key and value has its own scale, and so has each query's row of weights.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic
from numpy import float32

from emocause.extract.encoders.fast import avx2_code as avx2
from emocause.extract.encoders.fast.avx2_code import CELLS, COLUMNS, FLOATS, INTS, ROWS, SHORTS
from emocause.extract.encoders.fast.row_kernels import HEAD_WIDTH, TINY, compiled, largest_size, two_to_the
from emocause.extract.encoders.fast.row_threads import by_rows

_LARGEST = math.isqrt((2**31 - 1) // HEAD_WIDTH)  # so that a score fits in 32 bits
_WEIGHTS_TOTAL = float32(32_000)  # so that a query's largest weight fits in 16
_QUERIES_AT_ONCE = 16  # whose scores stay in the nearest cache


def attend_in_shorts(qkv: np.ndarray, attended: np.ndarray) -> None:
    """[sequences, length, 3, heads, head width] into [sequences, length, heads, head width]."""
    count, length, heads, _ = attended.shape
    whole, steps = np.empty(qkv.shape, np.int16), np.empty(qkv.shape[:-1], float32)
    by_rows(_to_shorts, [qkv.reshape(-1, HEAD_WIDTH), whole.reshape(-1, HEAD_WIDTH), steps.reshape(-1)])
    by_rows(_attend, [np.arange(count * heads)], whole, steps, attended, cost=length**2)


@compiled
def _to_shorts(rows: np.ndarray, whole: np.ndarray, steps: np.ndarray) -> None:
    for number in range(len(rows)):
        steps[number] = (largest_size(rows[number]) + TINY) / float32(_LARGEST)
        per_step = float32(1) / steps[number]
        for at in range(HEAD_WIDTH):
            whole[number, at] = np.int32(np.rint(rows[number, at] * per_step))


@compiled
def _attend(jobs: np.ndarray, whole: np.ndarray, steps: np.ndarray, attended: np.ndarray) -> None:
    """A job is one head of one sequence."""
    _, length, heads, _ = attended.shape
    padded = -(-length // COLUMNS) * COLUMNS
    queries = np.zeros((padded, HEAD_WIDTH), np.int16)
    keys = np.zeros((padded // COLUMNS, HEAD_WIDTH // 2, COLUMNS), np.int32)
    values = np.zeros((HEAD_WIDTH // COLUMNS, -(-length // 2), COLUMNS), np.int32)
    scores, weights = np.empty((_QUERIES_AT_ONCE, padded), float32), np.zeros((_QUERIES_AT_ONCE, padded), np.int16)
    mixed, mixed_steps = np.empty((_QUERIES_AT_ONCE, HEAD_WIDTH), float32), np.empty(_QUERIES_AT_ONCE, float32)
    for job in jobs:
        number, head = divmod(job, heads)
        _lay_out(whole[number], head, queries, keys, values)
        own_steps = np.ascontiguousarray(steps[number, :, :, head].T)
        for first in range(0, length, _QUERIES_AT_ONCE):
            count = min(_QUERIES_AT_ONCE, length - first)
            _multiply(scores[:count], queries[first:], keys)
            _weigh(scores[:count], own_steps[0, first:], own_steps[1], own_steps[2], weights, mixed_steps)
            _multiply(mixed[:count], weights, values)
            for query in range(count):
                step = mixed_steps[query]
                for at in range(HEAD_WIDTH):
                    attended[number, first + query, head, at] = mixed[query, at] * step


@compiled
def _lay_out(qkv: np.ndarray, head: int, queries: np.ndarray, keys: np.ndarray, values: np.ndarray) -> None:
    """One head, as `_multiply` reads it."""
    in_pairs, value_halves = qkv.view(np.int32), values.view(np.int16)
    for token in range(len(qkv)):
        for at in range(HEAD_WIDTH):
            queries[token, at] = qkv[token, 0, head, at]
        for pair in range(HEAD_WIDTH // 2):
            keys[token // COLUMNS, pair, token % COLUMNS] = in_pairs[token, 1, head, pair]
        for tile in range(HEAD_WIDTH // COLUMNS):
            for at in range(COLUMNS):
                value_halves[tile, token // 2, 2 * at + token % 2] = qkv[token, 2, head, tile * COLUMNS + at]


@compiled
def _weigh(
    scores: np.ndarray,
    query_steps: np.ndarray,
    key_steps: np.ndarray,
    value_steps: np.ndarray,
    weights: np.ndarray,
    steps: np.ndarray,
) -> None:
    """Fills `weights` with each row's softmax, times the values' steps, as a number of that row's `steps`."""
    for query in range(len(scores)):
        row, out, largest = scores[query], weights[query], np.int32(-(2**31))
        scale = query_steps[query] * float32(HEAD_WIDTH**-0.5 / math.log(2))
        for key in range(len(key_steps)):
            row[key] *= key_steps[key] * scale
            largest = max(largest, np.int32(row[key]))
        powers = total = float32(0)
        for key in range(len(key_steps)):
            power = two_to_the(row[key] - float32(largest))
            row[key] = power * value_steps[key]
            powers += power
            total += row[key]
        per_step = _WEIGHTS_TOTAL / total
        for key in range(len(key_steps)):
            out[key] = np.int32(row[key] * per_step + float32(0.5))
        steps[query] = total / (_WEIGHTS_TOTAL * powers)


@compiled
def _multiply(out: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> None:
    """`columns` is [tiles, width / 2, COLUMNS], two shorts each."""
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
