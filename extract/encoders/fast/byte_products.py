"""Multiplying unsigned bytes by signed weights, in the way that is fastest on this CPU."""

import math
from functools import cache

import numpy as np
import torch

from emocause.extract.encoders.fast.avx2_code import can_run
from emocause.extract.encoders.fast.avx2_product import Avx2Product
from emocause.extract.encoders.fast.row_kernels import ZERO

# Of a product: no bias, a scale of 1, no shift, in fp32, and with no activation.
_AS_IT_COMES: tuple[object, ...] = None, 1.0, 0, torch.float32, "none", [], ""


class OneDnnProduct:
    """[rows, width] -> [rows, outputs]. The operators are private to torch."""

    input_norm = weight_norm = math.inf

    def __init__(self, weights: np.ndarray, steps: np.ndarray) -> None:
        packed = torch.ops.onednn.qlinear_prepack(torch.from_numpy(weights), None)
        self._weights = packed, torch.from_numpy(steps), torch.zeros(len(steps), dtype=torch.int64)

    def __call__(self, whole: np.ndarray) -> np.ndarray:
        given = torch.from_numpy(whole), 1.0, ZERO
        return torch.ops.onednn.qlinear_pointwise(*given, *self._weights, *_AS_IT_COMES).numpy()


@cache
def product_kind() -> type[OneDnnProduct | Avx2Product]:
    return Avx2Product if pairs_overflow() and can_run() else OneDnnProduct


@cache
def pairs_overflow() -> bool:
    """Without VNNI, a CPU adds each two neighbouring products in 16 bits."""
    return not _is_exact((127, 127))


def is_sound() -> bool:
    return _is_exact((127, 0))


def _is_exact(neighbours: tuple[int, int]) -> bool:
    """For the largest input, and weights that are these two over and over."""
    weights = np.tile(np.array(neighbours, np.int8), (64, 32))
    found = OneDnnProduct(weights, np.ones(64, np.float32))(np.full((64, 64), ZERO + 127, np.uint8))
    return bool((found == 127 * int(weights[0].sum())).all())
