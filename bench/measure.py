"""Timing one side in a process of its own, so that its peak memory is its own too."""

import math
import multiprocessing
import resource
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from typing import Any, TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class Timing:
    seconds: float
    cpu_seconds: float
    megabytes: float  # the process's peak; a decode worker adds about 100


def apart(function: Callable[..., T], *arguments: Any) -> T:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def timed(work: Callable[[], object]) -> Timing:
    started, cpu = time.perf_counter(), time.process_time()
    work()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return Timing(time.perf_counter() - started, time.process_time() - cpu, peak)


def matrix_rate(device: str) -> float:
    """The best FLOP/s of a large product on this device, in the default precision."""
    import torch

    from emocause.extract.encoders.fast.layers import Dense
    from emocause.runtime.devices import runtimes

    runtime = runtimes(device)[0]
    size = 2048 if runtime.device.type == "cpu" else 8192
    layer = Dense(torch.randn(size, size), None, runtime)
    x = torch.randn(size, size).to(runtime.device, runtime.dtype)
    return max(2 * size**3 / timed(lambda: layer(x)[0, 0].item()).seconds for _ in range(20))


def count_flops(work: Callable[[], object]) -> float:
    """Of the matrix products and convolutions that `work` runs in this thread."""
    import torch
    from torch.utils.flop_counter import FlopCounterMode

    def packed(x: torch.Size, *_: object, out_shape: torch.Size) -> int:
        return 2 * math.prod(out_shape) * x[-1]

    with FlopCounterMode(display=False, custom_mapping={torch.ops.mkldnn._linear_pointwise: packed}) as counter:
        work()
    return counter.get_total_flops()
