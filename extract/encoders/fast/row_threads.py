"""Running a compiled kernel on several threads."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import torch

_WORTH_A_THREAD = 500_000  # values


def by_rows(kernel: Callable[..., None], arrays: Sequence[np.ndarray], *shared: object, cost: int = 1) -> None:
    """Shares the arrays' rows among torch's number of threads, if the first's values, times `cost`, are enough."""
    threads = min(torch.get_num_threads(), arrays[0].size * cost // _WORTH_A_THREAD)
    if threads < 2:
        kernel(*arrays, *shared)
        return
    first, *others = zip(*(np.array_split(array, threads) for array in arrays))
    running = [_helpers(os.getpid()).submit(kernel, *part, *shared) for part in others]
    kernel(*first, *shared)
    for part in running:
        part.result()


@cache
def _helpers(process: int) -> ThreadPoolExecutor:
    """Each process has its own, since threads do not outlive a fork."""
    return ThreadPoolExecutor()
