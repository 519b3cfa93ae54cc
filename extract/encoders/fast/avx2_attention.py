"""Attention in 16-bit integers, for a CPU that has AVX2 and no bf16. It multiplies them faster than floats.

Each query, key and value has its own scale, and so has each query's row of weights.
"""

import numpy as np
from numpy import float32

from emocause.extract.encoders.fast.avx2_code import COLUMNS
from emocause.extract.encoders.fast.avx2_shorts import LONGEST, multiply, to_shorts
from emocause.extract.encoders.fast.row_kernels import HEAD_WIDTH, SCORE_TO_POWER, compiled, two_to_the
from emocause.extract.encoders.fast.row_threads import by_rows

_QUERIES_AT_ONCE = 16  # whose scores stay in the nearest cache


def attend_in_shorts(qkv: np.ndarray, attended: np.ndarray) -> None:
    """[sequences, length, 3, heads, head width] into [sequences, length, heads, head width]."""
    count, length, heads, _ = attended.shape
    whole, steps = np.empty(qkv.shape, np.int16), np.empty(qkv.shape[:-1], float32)
    by_rows(to_shorts, [qkv.reshape(-1, HEAD_WIDTH), whole.reshape(-1, HEAD_WIDTH), steps.reshape(-1)])
    by_rows(_attend, [np.arange(count * heads)], whole, steps, attended, cost=length**2)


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
            multiply(scores[:count], queries[first:], keys)
            _weigh(scores[:count], own_steps[0, first:], own_steps[1], own_steps[2], weights, mixed_steps)
            multiply(mixed[:count], weights, values)
            for query in range(count):
                step = mixed_steps[query]
                for at in range(HEAD_WIDTH):
                    attended[number, first + query, head, at] = mixed[query, at] * step


@compiled
def _lay_out(qkv: np.ndarray, head: int, queries: np.ndarray, keys: np.ndarray, values: np.ndarray) -> None:
    """One head, as `multiply` reads it."""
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
    """Fills `weights` with each row's softmax, times the values' steps, in `steps` that make its total LONGEST."""
    for query in range(len(scores)):
        row, out, largest = scores[query], weights[query], np.int32(-(2**31))
        scale = query_steps[query] * SCORE_TO_POWER
        for key in range(len(key_steps)):
            row[key] *= key_steps[key] * scale
            largest = max(largest, np.int32(row[key]))
        powers = total = float32(0)
        for key in range(len(key_steps)):
            power = two_to_the(row[key] - float32(largest))
            row[key] = power * value_steps[key]
            powers += power
            total += row[key]
        per_step = LONGEST / total
        for key in range(len(key_steps)):
            out[key] = np.int32(row[key] * per_step + float32(0.5))
        steps[query] = total / (LONGEST * powers)
