"""Decoding in joblib's worker processes (loky), a little ahead of the encoder.

Each worker has a socket of its own. So the cuts of one file reach the process that has it open, and a crash or
a hang is known to belong to one clip. `joblib.Parallel` offers neither, and decodes ahead without bound;
loky's executors wait for ever on a worker that is killed in the middle of a reply.
"""

import itertools
import os
import signal
import socket
import traceback
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import cast

from joblib.externals.loky.backend.process import LokyProcess

from emocause.data.corpus import Clip
from emocause.extract.media import sockets
from emocause.extract.media.clips import Decoded, Undecoded

type Reader = Callable[[Clip], Decoded]
# The most clips that a worker may have decoded or queued. Replies are taken in turn, so that every run makes the same
# batches. So the more workers, the more each needs in hand to keep busy while another has a long clip.
AHEAD = 16
_AHEAD_BYTES = 2**26  # of replies that wait in a worker, since a clip may last an hour
TIME_LIMIT = 60.0  # seconds for a clip, plus one for each megabyte of its file
_TIME_TO_EXIT = 5.0  # seconds, for a worker that has closed its socket
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


class WorkerError(RuntimeError):
    """A fault in the program or its installation, not in a clip."""


@dataclass(frozen=True)
class _Raised:
    traceback: str


def _serve(channel: socket.socket, reader: Reader) -> None:
    """In a worker, until the parent goes. Replies wait in a thread, so that a full socket does not stop decoding."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the whole group, and the parent answers it
    latest: deque[tuple[Future[None], int]] = deque(maxlen=AHEAD)
    with suppress(EOFError, ConnectionError), ThreadPoolExecutor(1) as sender:
        while True:
            clip = cast(Clip, sockets.receive(channel))
            try:
                reply = sockets.pack(reader(clip))
            except Exception:
                reply = sockets.pack(_Raised(traceback.format_exc()))
            latest.append((sender.submit(sockets.send, channel, reply), sum(map(len, reply))))
            while sum(size for _, size in latest) > _AHEAD_BYTES:
                sending, _ = latest.popleft()
                sending.result()


class _Worker:
    def __init__(self, reader: Reader, time_limit: float) -> None:
        self._reader, self._time_limit = reader, time_limit
        self.waiting: deque[tuple[int, Clip]] = deque()
        self.running: deque[tuple[int, Clip]] = deque()
        self._process: LokyProcess | None = None

    def fill(self, ahead: int) -> None:
        if self.waiting and self._process is None:
            self._channel, theirs = sockets.pair()
            process = LokyProcess(target=_serve, args=(theirs, self._reader), env=_ONE_THREAD)
            with theirs:
                process.start()
            self._process = process
        while self.waiting and len(self.running) < ahead:
            self.running.append(self.waiting.popleft())
            with suppress(ConnectionError):  # a dead worker shows when its reply is read
                sockets.send(self._channel, sockets.pack(self.running[-1][1]))

    def next(self) -> tuple[int, Decoded]:
        """A worker may be killed or stalled from outside, so a clip fails only if it does so again, alone."""
        for _ in range(2):
            self.fill(1)
            at, clip = self.running[0]
            self._channel.settimeout(self._time_limit + clip.size / 1e6)
            try:
                reply = sockets.receive(self._channel)
            except TimeoutError:
                reason = "decoder hung"
            except EOFError, OSError:
                self._check_exit()
                reason = "decoder crashed"
            else:
                if isinstance(reply, _Raised):
                    raise WorkerError(f"A decode worker raised this while it read {clip.path}:\n{reply.traceback}")
                self.running.popleft()
                return at, cast(Decoded, reply)
            self.stop()
        self.waiting.popleft()
        return at, Undecoded(reason)

    def _check_exit(self) -> None:
        """Native code dies by a signal. Status 1 is Python's, for an exception such as a failed import."""
        assert self._process is not None
        self._process.join(_TIME_TO_EXIT)
        if self._process.exitcode == 1:
            raise WorkerError("A decode worker could not start. Its traceback is printed above.") from None

    def stop(self) -> None:
        if self._process:
            if self._process.is_alive():
                with suppress(ProcessLookupError):
                    os.kill(self._process.pid, getattr(signal, "SIGKILL", signal.SIGTERM))
            self._process.join()
            self._channel.close()
        self._process = None
        self.waiting.extendleft(reversed(self.running))
        self.running.clear()


def decode_all(
    clips: Sequence[Clip], reader: Reader, workers: int, time_limit: float = TIME_LIMIT
) -> Generator[tuple[int, Decoded]]:
    """Each clip's position and content, in an order that depends only on `clips` and `workers`."""
    ordered = sorted(enumerate(clips), key=lambda item: (item[1].path, item[1].start or 0))
    pool = [_Worker(reader, time_limit) for _ in range(workers)]
    for _, cuts in itertools.groupby(ordered, lambda item: item[1].path):
        min(pool, key=lambda worker: len(worker.waiting)).waiting.extend(cuts)
    try:
        while busy := [worker for worker in pool if worker.waiting or worker.running]:
            for worker in busy:
                worker.fill(min(AHEAD, 3 + workers))
            for worker in busy:
                yield worker.next()
    finally:
        for worker in pool:
            worker.stop()
