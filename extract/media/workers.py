"""Decoding in joblib's worker processes (loky), a little ahead of the encoder.

Each worker has a pipe of its own. So the cuts of one file reach the process that has it open, and a crash or
a hang is known to belong to one clip. `joblib.Parallel` offers neither, and decodes ahead without bound;
loky's executors wait for ever on a worker that is killed in the middle of a reply.
"""

import itertools
import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection

from joblib.externals.loky.backend.process import LokyProcess

from emocause.data.corpus import Clip
from emocause.extract.media.clips import Decoded, Undecoded

Reader = Callable[[Clip], Decoded]
AHEAD = 4  # clips that a worker may have decoded or queued
TIME_LIMIT = 60.0  # seconds for a clip, plus one for each megabyte of its file
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


def _serve(pipe: Connection, reader: Reader) -> None:
    """In a worker, until the parent goes. Replies wait in a thread, so that a full pipe does not stop decoding."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the whole group, and the parent answers it
    with suppress(EOFError, ConnectionError), ThreadPoolExecutor(1) as sender:
        while True:
            sender.submit(pipe.send, reader(pipe.recv()))


class _Worker:
    def __init__(self, reader: Reader, time_limit: float) -> None:
        self._reader, self._time_limit = reader, time_limit
        self.waiting: deque[tuple[int, Clip]] = deque()
        self.running: deque[tuple[int, Clip]] = deque()
        self._process: LokyProcess | None = None

    def fill(self, ahead: int = AHEAD) -> None:
        if self.waiting and self._process is None:
            self._pipe, theirs = Pipe()
            process = LokyProcess(target=_serve, args=(theirs, self._reader), env=_ONE_THREAD)
            with theirs:
                process.start()
            self._process = process
        while self.waiting and len(self.running) < ahead:
            self.running.append(self.waiting.popleft())
            with suppress(ConnectionError):  # a dead worker shows when its reply is read
                self._pipe.send(self.running[-1][1])

    def _kill(self) -> None:
        if self._process and self._process.is_alive():
            with suppress(ProcessLookupError):
                os.kill(self._process.pid, getattr(signal, "SIGKILL", signal.SIGTERM))

    def next(self) -> tuple[int, Decoded]:
        """A worker may be killed or stalled from outside, so a clip fails only if it does so again, alone."""
        for _ in range(2):
            self.fill(1)
            at, clip = self.running[0]
            limit, started = self._time_limit + clip.size / 1e6, time.monotonic()
            watchdog = threading.Timer(limit, self._kill)
            try:
                watchdog.start()
                decoded = self._pipe.recv()
            except (EOFError, OSError):
                decoded = Undecoded("decoder hung" if time.monotonic() - started >= limit else "decoder crashed")
                self.stop()
            else:
                self.running.popleft()
                return at, decoded
            finally:
                watchdog.cancel()
        self.waiting.popleft()
        return at, decoded

    def stop(self) -> None:
        if self._process:
            self._kill()
            self._process.join()
            self._pipe.close()
        self._process = None
        self.waiting.extendleft(reversed(self.running))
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
