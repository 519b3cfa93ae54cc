"""Threads that each encode one batch, or prepare one layer, at a time.

A CPU runs several batches side by side on few threads each, which wastes less than sharing every operation among
all threads. That needs torch's thread count changed, so it is done only in a process that emocause has taken over.
A GPU gets two lanes, so that one copies while the other computes.
"""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Self

import torch

from emocause.runtime.devices import Runtime
from emocause.runtime.process import is_taken_over

_MAX_CPU_LANES = 8  # Python threads contend for the interpreter beyond this


class Lanes:
    def __init__(self, runtimes: Sequence[Runtime], batches: int) -> None:
        self._threads = torch.get_num_threads()
        self._shares_threads = runtimes[0].device.type == "cpu" and is_taken_over()
        if self._shares_threads:
            self.count = max(1, min(self._threads, _MAX_CPU_LANES, batches))
        else:
            self.count = 2 * len(runtimes) if runtimes[0].device.type == "cuda" else 1
        self._needs_no_thread = runtimes[0].device.type == "cpu" and batches <= 1
        self._pool = ThreadPoolExecutor(self.count)
        self._streams: dict[tuple[int, torch.device], torch.cuda.Stream] = {}

    def __enter__(self) -> Self:
        if self._shares_threads:
            torch.set_num_threads(self._threads // self.count)  # new threads take their setting from here
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.shutdown(cancel_futures=True)
        if self._shares_threads:
            torch.set_num_threads(self._threads)

    def submit[T](self, runtime: Runtime, work: Callable[..., T], *arguments: Any) -> Future[T]:
        if runtime.device.type == "cuda":
            return self._pool.submit(self._on_its_own_stream, runtime.device, work, *arguments)
        if self._needs_no_thread:  # a thread has a heap of its own, and cannot reuse what loading the model freed
            done: Future[T] = Future()
            done.set_result(work(*arguments))
            return done
        return self._pool.submit(work, *arguments)

    def _on_its_own_stream[T](self, device: torch.device, work: Callable[..., T], *arguments: Any) -> T:
        lane = threading.get_ident(), device
        if lane not in self._streams:
            self._streams[lane] = torch.cuda.Stream(device)
        self._streams[lane].wait_stream(torch.cuda.default_stream(device))  # where the weights were prepared
        with torch.cuda.stream(self._streams[lane]):
            return work(*arguments)
