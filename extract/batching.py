"""Units to rows: decode, batch, and encode on every core or GPU at once."""

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import cache
from typing import Any

import numpy as np
import torch

from emocause.data.storage.preprocessing import PictureSettings
from emocause.data.storage.recipe import SAMPLE_RATE, Recipe, Unit
from emocause.data.storage.store import Entry, Row, Status, bare_rows
from emocause.extract.encoders.base import Encoder
from emocause.extract.media.clips import ClipReader, Undecoded
from emocause.extract.media.pictures import Frames
from emocause.extract.media.workers import decode_all
from emocause.runtime.devices import Runtime, cores

# A batch, in characters of text, seconds of audio or pictures. On a CPU it is sized to stay in the cache.
_BUDGETS = {
    "cpu": {"text": 3_000, "labels": 1_000, "audio": 16, "video": 16},
    "cuda": {"text": 60_000, "labels": 5_000, "audio": 240, "video": 256},
}
_MAX_CPU_LANES = 8  # Python threads contend for the interpreter beyond this
_lane = threading.local()
Item = tuple[Unit, Any]


def encode_units(
    units: Sequence[Unit], recipe: Recipe, runtimes: Sequence[Runtime], load: Callable[[Runtime], Encoder]
) -> Generator[list[Row], None, None]:
    """Rows as they are finished. No model is loaded until there is something to encode.

    A CPU runs several batches side by side on few threads each, which wastes less than sharing every
    operation among all threads. A GPU gets two lanes, so that one copies while the other computes.
    """
    on_cpu = runtimes[0].device.type == "cpu"
    threads = torch.get_num_threads()
    budget = _BUDGETS[runtimes[0].device.type][recipe.modality]
    lanes = min(threads, _MAX_CPU_LANES) if on_cpu else 2 * len(runtimes)
    if not recipe.of_clips:
        lanes = max(1, min(lanes, int(sum(_cost(unit) for unit in units) / budget)))
    encoder = cache(load)
    running: deque[Future[list[Row]]] = deque()
    with _lanes(lanes, max(1, threads // lanes)) as pool, closing(_inputs(units, recipe, on_cpu)) as inputs:
        for number, batch in enumerate(_batches(inputs, budget)):
            if isinstance(batch[0][1], Undecoded):
                unit, problem = batch[0]
                yield bare_rows(unit, Status.ABSENT if problem.absent else Status.FAILED, problem.reason)
                continue
            runtime = runtimes[number % len(runtimes)]
            running.append(pool.submit(_on_its_own_stream, runtime, encoder(runtime), batch))
            while running and (len(running) > 2 * lanes or running[0].done()):
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


@contextmanager
def _lanes(count: int, threads_each: int) -> Iterator[ThreadPoolExecutor]:
    before = torch.get_num_threads()
    torch.set_num_threads(threads_each)  # new threads take their setting from here
    pool = ThreadPoolExecutor(count)
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(before)


def _inputs(units: Sequence[Unit], recipe: Recipe, on_cpu: bool) -> Generator[Item, None, None]:
    if not recipe.of_clips:
        yield from ((unit, unit) for unit in (units if recipe.context == "conversation" else sorted(units, key=_cost)))
        return
    clips = [unit.utterances[0].clip for unit in units]
    # On a CPU the encoder takes most of the time, so a few workers keep up with it.
    workers = max(1, (cores() + 2) // 2 if on_cpu else cores() - 1)
    reader = ClipReader(PictureSettings(**recipe.preprocessing) if recipe.modality == "video" else None)
    with closing(decode_all([clip for clip in clips if clip], reader, min(workers, cores()))) as decoded:
        yield from ((units[at], content) for at, content in decoded)


def _cost(content: Unit | Frames | np.ndarray) -> float:
    if isinstance(content, Unit):
        return content.text_cost
    return len(content.pictures) if isinstance(content, Frames) else len(content) / SAMPLE_RATE + 0.1


def _batches(items: Iterable[Item], budget: float) -> Iterator[list[Item]]:
    """What could not be decoded passes through alone."""
    batch: list[Item] = []
    filled = 0.0
    for item in items:
        if isinstance(item[1], Undecoded):
            yield [item]
            continue
        batch.append(item)
        filled += _cost(item[1])
        if filled >= budget:
            yield batch
            batch, filled = [], 0.0
    if batch:
        yield batch


def _on_its_own_stream(runtime: Runtime, encoder: Encoder, batch: Sequence[Item]) -> list[Row]:
    if runtime.device.type != "cuda":
        return _encode(encoder, batch)
    if not hasattr(_lane, str(runtime.device)):
        setattr(_lane, str(runtime.device), torch.cuda.Stream(runtime.device))
    stream = getattr(_lane, str(runtime.device))
    stream.wait_stream(torch.cuda.default_stream(runtime.device))  # where the weights were prepared
    with torch.cuda.stream(stream):
        return _encode(encoder, batch)


def _encode(encoder: Encoder, batch: Sequence[Item]) -> list[Row]:
    try:
        encoded = iter(encoder.encode([content for _, content in batch]))
    except torch.OutOfMemoryError:
        if len(batch) == 1:
            raise
        encoded = None
    if encoded is None:  # outside the handler, whose traceback would keep the failed batch's tensors alive
        return _encode(encoder, batch[: len(batch) // 2]) + _encode(encoder, batch[len(batch) // 2 :])
    rows = []
    for unit, content in batch:
        for key, utterance, arrays in zip(unit.keys, unit.utterances, encoded):
            if not arrays:
                nothing = "left out by the model" if utterance.text else "no text"
                rows.append(Row(Entry(key, unit.fingerprint, Status.ABSENT, nothing)))
            elif not all(map(_finite, arrays.values())):
                rows.append(Row(Entry(key, unit.fingerprint, Status.FAILED, "not finite: try --precision fp32")))
            else:
                times = {"frame_times": content.times} if isinstance(content, Frames) else {}
                rows.append(Row(Entry(key, unit.fingerprint), arrays | times))
    return rows


def _finite(array: np.ndarray) -> bool:
    if array.dtype == np.float16:  # NumPy tests halves one at a time; an exponent of all ones is NaN or infinity
        return bool((array.view(np.uint16) & 0x7FFF).max(initial=0) < 0x7C00)
    return array.dtype.kind != "f" or bool(np.isfinite(array).all())
