"""Running a compiled kernel on several threads."""

import ctypes
import itertools
import os
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import torch

_WORTH_A_THREAD = 100_000  # values
# Torch's own threads, where they can be reached. They spin between its operations, so others would share their cores.
_gomp_parallel = getattr(ctypes.CDLL(None), "GOMP_parallel", None) if sys.platform == "linux" else None
_Callback = ctypes.CFUNCTYPE(None, ctypes.c_void_p)


def by_rows(kernel: Callable[..., None], arrays: Sequence[np.ndarray], *shared: object, cost: int = 1) -> None:
    """Shares the arrays' rows among torch's number of threads, if the first's values, times `cost`, are enough."""
    count = min(torch.get_num_threads(), arrays[0].size * cost // _WORTH_A_THREAD)
    if count < 2:
        kernel(*arrays, *shared)
        return
    bounds = [len(arrays[0]) * number // count for number in range(count + 1)]
    parts = iter([[array[low:high] for array in arrays] for low, high in itertools.pairwise(bounds)])
    errors = []

    def take_parts(_: object = None) -> None:
        try:
            for part in parts:
                kernel(*part, *shared)
        except BaseException as error:  # which could not pass through OpenMP
            errors.append(error)

    if _gomp_parallel:
        _gomp_parallel(_Callback(take_parts), None, torch.get_num_threads(), 0)
    else:
        list(_helpers(os.getpid()).map(take_parts, range(count)))
    if errors:
        raise errors[0]


@cache
def _helpers(process: int) -> ThreadPoolExecutor:
    """Each process has its own, since threads do not outlive a fork."""
    return ThreadPoolExecutor()
