"""The steps between 8-bit products, compiled so that each passes over its rows once."""

import math

import numba
import numpy as np
from numpy import float32

GROUP = 64  # channels that are mixed: four at a time, three times over
LARGEST, ZERO = 127, 128  # the bytes are unsigned, so their zero lies in the middle
PARTS = 8  # of a row. A run, as in avx2_product.py, is two neighbours from each
HEAD_WIDTH = 64  # that of every usual encoder. Known in advance, its loops are unrolled.
SCORE_TO_POWER = float32(HEAD_WIDTH**-0.5 / math.log(2))  # from a query times a key to an exponent of 2
TINY = float32(1e-30)
_SIZE_BITS = np.uint32(0x7FFFFFFF)  # all of a float's but its sign

# GELU is x times the normal distribution function. This polynomial in x gives that to 0.0002, and beyond it is 0 or 1.
_EDGE = float32(4)
_POINTS = _EDGE * np.cos(np.linspace(0, np.pi / 2, 64, endpoint=False))
_NORMAL = [math.erf(x / math.sqrt(2)) / 2 / x for x in _POINTS]
_POLYNOMIAL = tuple(np.polyfit(_POINTS**2, _NORMAL, 6, w=_POINTS).astype(float32))

_POWER_OF_TWO = float32(0.079083), float32(0.224940), float32(0.695976), float32(1)  # from 0 to 1, good to 0.0002
_EXPONENT_BIAS, _FRACTION_BITS = 127, 23  # of a float
_ROWS_AT_ONCE = 4  # that pass through several steps while they are in the nearest cache

# numba renews what it has cached only when a kernel's own file changes. So after changing a constant or a
# kernel in any file, change each other file whose kernels use it.
compiled = numba.njit(cache=True, nogil=True, fastmath={"contract", "reassoc", "nsz"}, error_model="numpy")


@compiled
def _mix(source: np.ndarray, target: np.ndarray) -> None:
    """One step of a Walsh-Hadamard transform. It doubles the row's norm."""
    quarter = len(source) // 4
    first, second, third, fourth = source[:quarter], source[quarter:], source[2 * quarter :], source[3 * quarter :]
    for at in range(quarter):
        a, b, c, d = first[at], second[at], third[at], fourth[at]
        target[4 * at] = (a + b) + (c + d)
        target[4 * at + 1] = (a - b) + (c - d)
        target[4 * at + 2] = (a + b) - (c + d)
        target[4 * at + 3] = (a - b) - (c - d)


@compiled
def to_bytes(
    rows: np.ndarray,
    centre_of: np.ndarray,
    whole: np.ndarray,
    steps: np.ndarray,
    centres: np.ndarray,
    gains: np.ndarray,
    run_norm: float,
    in_pairs: bool,
) -> None:
    """Fills `whole` with each row less its centre, times `gains`, rotated, as ZERO plus a number of that row's `steps`.

    No run's norm is over `run_norm` steps. With `in_pairs`, the sum of each two neighbours is within LARGEST too.
    """
    count, width = rows.shape
    spare, mixed = np.empty(width, float32), np.empty(width, float32)
    for number in range(count):
        row, centre, out = rows[number], centres[centre_of[number]], whole[number]
        for at in range(width):
            spare[at] = (row[at] - centre[at]) * gains[at]
        _mix(spare, mixed)
        _mix(mixed, spare)
        _mix(spare, mixed)
        if in_pairs:
            for at in range(width // 2):
                spare[2 * at] = max(abs(mixed[2 * at]), abs(mixed[2 * at + 1]))
                spare[2 * at + 1] = mixed[2 * at] + mixed[2 * at + 1]
        step = (_largest(spare if in_pairs else mixed) + TINY) / float32(LARGEST)
        if run_norm < math.inf:
            step *= max(float32(1), _longest_run(mixed, step, spare) / float32(run_norm))
        per_step = float32(1) / step
        for at in range(width):
            out[at] = np.int32(mixed[at] * per_step + float32(ZERO + 0.5))
        steps[number] = step / float32(math.sqrt(GROUP))


@compiled
def _longest_run(row: np.ndarray, step: float32, spare: np.ndarray) -> float32:
    """Its norm, in steps."""
    size, per_step = len(row) // PARTS, float32(1) / step
    parts, squares, runs = row.reshape(PARTS, size), spare[:size], spare[size : size + size // 2]
    for at in range(size):
        total = float32(0)
        for part in range(PARTS):
            total += (parts[part, at] * per_step) ** 2
        squares[at] = total
    for at in range(len(runs)):
        runs[at] = squares[2 * at] + squares[2 * at + 1]
    return np.sqrt(_largest(runs))


@compiled
def _largest(row: np.ndarray) -> float32:
    """In size, or NaN if there is one. Floats are ordered as their bits are, and comparing bits is far faster."""
    bits, largest = row.view(np.uint32), np.uint32(0)
    for at in range(len(bits)):
        largest = max(largest, np.uint32(bits[at] & _SIZE_BITS))
    return np.uint32(largest).view(float32)


@compiled
def finish(rows: np.ndarray, centre_of: np.ndarray, steps: np.ndarray, biases: np.ndarray, gelu: bool) -> None:
    """In place, each row times its step, plus its centre's bias, and perhaps through GELU."""
    for number in range(len(rows)):
        row, step, bias = rows[number], steps[number], biases[centre_of[number]]
        for at in range(len(row)):
            x = row[at] * step + bias[at]
            row[at] = _gelu(x) if gelu else x


@compiled
def finish_to_bytes(
    rows: np.ndarray,
    centre_of: np.ndarray,
    steps: np.ndarray,
    whole: np.ndarray,
    next_steps: np.ndarray,
    biases: np.ndarray,
    gelu: bool,
    centres: np.ndarray,
    gains: np.ndarray,
    run_norm: float,
) -> None:
    """`finish` for one layer, and `to_bytes` for the next."""
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        some = slice(start, start + _ROWS_AT_ONCE)
        finish(rows[some], centre_of[some], steps[some], biases, gelu)
        to_bytes(rows[some], centre_of[some], whole[some], next_steps[some], centres, gains, run_norm, False)


@compiled
def finish_and_add(
    rows: np.ndarray, centre_of: np.ndarray, steps: np.ndarray, added: np.ndarray, biases: np.ndarray
) -> None:
    for number in range(len(rows)):
        row, step, bias, other = rows[number], steps[number], biases[centre_of[number]], added[number]
        for at in range(len(row)):
            row[at] = row[at] * step + bias[at] + other[at]


@compiled
def finish_add_and_norm(
    rows: np.ndarray,
    centre_of: np.ndarray,
    steps: np.ndarray,
    added: np.ndarray,
    normed: np.ndarray,
    biases: np.ndarray,
    gain: np.ndarray,
    shift: np.ndarray,
    eps: float,
) -> None:
    """`finish_and_add`, which also fills `normed` with the layer norm of each sum."""
    width = rows.shape[1]
    for number in range(len(rows)):
        one, row, out = slice(number, number + 1), rows[number], normed[number]
        finish_and_add(rows[one], centre_of[one], steps[one], added[one], biases)
        total = squares = float32(0)
        for at in range(width):
            total += row[at]
        mean = total / float32(width)
        for at in range(width):
            squares += (row[at] - mean) * (row[at] - mean)
        scale = float32(1 / math.sqrt(squares / width + eps))
        for at in range(width):
            out[at] = (row[at] - mean) * scale * gain[at] + shift[at]


@compiled
def _gelu(x: float32) -> float32:
    series = float32(0)
    for coefficient in _POLYNOMIAL:
        series = series * (x * x) + coefficient
    return float32(0) if x < -_EDGE else x if x > _EDGE else x * (float32(0.5) + x * series)


@compiled
def two_to_the(x: float32) -> float32:
    biased = max(x + float32(_EXPONENT_BIAS), float32(1))
    whole, series = np.int32(biased), float32(0)
    for coefficient in _POWER_OF_TWO:
        series = series * (biased - float32(whole)) + coefficient
    return np.int32(whole << _FRACTION_BITS).view(float32) * series
