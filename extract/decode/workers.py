"""Decoding in joblib's worker processes, a little ahead of the encoder.

Each worker is an executor of its own. So the cuts of one file reach the process that has it open, and a
crash or a hang is known to belong to one clip. `joblib.Parallel` offers neither, and would decode ahead
without bound.
"""

import itertools
import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import BrokenExecutor, Future
from contextlib import suppress

from joblib.externals.loky import ProcessPoolExecutor

from emocause.data.corpus import Clip
from emocause.extract.decode.clips import Decoded, Undecoded

Reader = Callable[[Clip], Decoded]
AHEAD = 4  # clips a worker may have decoded or queued
TIME_LIMIT = 60.0  # seconds for a clip, plus one for each megabyte of its file
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
_reader: Reader  # in a worker


def _start(reader: Reader, parent: int) -> None:
    global _reader
    _reader = reader
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the whole group, and the parent answers it

    def leave_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(1)
        os._exit(1)

    threading.Thread(target=leave_with_parent, daemon=True).start()


def _read(clip: Clip) -> Decoded:
    return _reader(clip)


class _Worker:
    def __init__(self, reader: Reader, time_limit: float) -> None:
        self._reader, self._time_limit = reader, time_limit
        self.waiting: deque[tuple[int, Clip]] = deque()
        self.running: deque[tuple[int, Clip, Future[Decoded]]] = deque()
        self._executor: ProcessPoolExecutor | None = None

    def fill(self, ahead: int = AHEAD) -> None:
        while self.waiting and len(self.running) < ahead:
            self._executor = self._executor or ProcessPoolExecutor(
                1, initializer=_start, initargs=(self._reader, os.getpid()), env=_ONE_THREAD
            )
            at, clip = self.waiting.popleft()
            try:
                future = self._executor.submit(_read, clip)
            except BrokenExecutor as error:
                future = Future()
                future.set_exception(error)
            self.running.append((at, clip, future))

    def next(self) -> tuple[int, Decoded]:
        """A worker may be killed or stalled from outside, so a clip fails only if it does so again, alone."""
        for _ in range(2):
            self.fill(1)
            at, clip, future = self.running[0]
            try:
                decoded = future.result(self._time_limit + clip.size / 1e6)
            except (BrokenExecutor, TimeoutError) as error:
                decoded = Undecoded("decoder hung" if isinstance(error, TimeoutError) else "decoder crashed")
                self.stop()
            else:
                self.running.popleft()
                return at, decoded
        self.waiting.popleft()
        return at, decoded

    def stop(self) -> None:
        if self._executor:
            with suppress(ProcessLookupError):
                self._executor.shutdown(wait=True, kill_workers=True)
        self._executor = None
        self.waiting.extendleft((at, clip) for at, clip, _ in reversed(self.running))
        self.running.clear()


def decode_all(
    clips: Sequence[Clip], reader: Reader, workers: int, time_limit: float = TIME_LIMIT
) -> Generator[tuple[int, Decoded], None, None]:
    """Each clip's position and content, in an order that depends only on `clips` and `workers`."""
    ordered = sorted(enumerate(clips), key=lambda item: (item[1].path, item[1].start or 0))
    pool = [_Worker(reader, time_limit) for _ in range(workers)]
    for _, cuts in itertools.groupby(ordered, lambda item: item[1].path):
        min(pool, key=lambda worker: len(worker.waiting)).waiting.extend(cuts)
    try:
        while busy := [worker for worker in pool if worker.waiting or worker.running]:
            for worker in busy:
                worker.fill()
            for worker in busy:
                yield worker.next()
    finally:
        for worker in pool:
            worker.stop()
