"""Timing one side in a process of its own, so that its peak memory is its own too."""

import math
import multiprocessing
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any
from unittest import mock

import numpy as np

from emocause.extract.pretrained.checkpoints import bound_hub_timeout


@dataclass(frozen=True)
class Timing:
    seconds: float
    cpu_seconds: float
    megabytes: float  # the process's peak; a decode worker adds about 100


def apart[T](function: Callable[..., T], *arguments: Any) -> T:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), initializer=bound_hub_timeout) as pool:
        return pool.submit(function, *arguments).result()


@contextmanager
def busy_core() -> Iterator[None]:
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as process:
        try:
            yield
        finally:
            process.kill()


def timed(work: Callable[[], object]) -> Timing:
    started, cpu = time.perf_counter(), time.process_time()
    work()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return Timing(time.perf_counter() - started, time.process_time() - cpu, peak)


def matrix_rate(device: str) -> float:
    """The best FLOP/s of a large product on this device, in its default floats."""
    import torch

    from emocause.extract.encoders.fast.layers import Dense
    from emocause.runtime.devices import runtimes

    runtime = runtimes(device)[0]
    size = 2048 if runtime.device.type == "cpu" else 8192
    layer = Dense(torch.randn(size, size), None, runtime)
    x = torch.randn(size, size).to(runtime.device, runtime.dtype)
    return max(2 * size**3 / timed(lambda: layer(x)[0, 0].item()).seconds for _ in range(20))


def seconds_at_peak(work: Callable[[], object], device: str) -> float:
    """Of the products and convolutions that `work` runs in this thread. Those in 8 bits could go twice as fast.

    Our other compiled kernels, which are mostly attention, are not counted.
    """
    import torch
    from torch.utils.flop_counter import FlopCounterMode

    from emocause.extract.encoders.fast.avx2_product import Avx2Product

    multiply, outside_torch = Avx2Product.__call__, []

    def counted(product: Avx2Product, whole: np.ndarray) -> np.ndarray:
        out = multiply(product, whole)
        outside_torch.append(out.size * whole.shape[1])
        return out

    def in_8_bits(x: torch.Size, *_: object, out_shape: torch.Size) -> int:
        return math.prod(out_shape) * x[-1]

    def in_floats(x: torch.Size, *_: object, out_shape: torch.Size) -> int:
        return 2 * in_8_bits(x, out_shape=out_shape)

    packed = {torch.ops.mkldnn._linear_pointwise: in_floats, torch.ops.onednn.qlinear_pointwise: in_8_bits}
    counter = FlopCounterMode(display=False, custom_mapping=packed)
    with counter, mock.patch.object(Avx2Product, "__call__", counted):
        work()
    return (counter.get_total_flops() + sum(outside_torch)) / matrix_rate(device)
