"""Units to rows: decode, batch, and encode on every core or GPU at once."""

import math
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import Future
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from emocause.data.storage.preprocessing import SAMPLE_RATE, PictureSettings
from emocause.data.storage.recipe import Recipe
from emocause.data.storage.rows import FEATURES, Arrays, Entry, Results, Row, Status, bare_rows
from emocause.data.storage.units import Unit
from emocause.extract.encoders.base import Encoder
from emocause.extract.lanes import Lanes
from emocause.runtime.devices import Runtime, cores
from emocause.runtime.errors import InputError
from emocause.runtime.grouping import filling

# A batch, in characters of text, seconds of audio or pictures. On a CPU it is sized to stay in the cache.
_CPU_BUDGETS = {"text": 3_000, "labels": 1_000, "audio": 16, "video": 16}
_GPU_BUDGETS = {"text": 60_000, "labels": 5_000, "audio": 240, "video": 256}


@dataclass(frozen=True)
class _Input:
    unit: Unit
    content: Any  # what the encoder is given
    cost: float


def encode_units(units: Sequence[Unit], encoder: Encoder, runtimes: Sequence[Runtime]) -> Results:
    """Rows as they are finished. No model is loaded until there is something to encode."""
    recipe, on_cpu = encoder.recipe, runtimes[0].device.type == "cpu"
    budget = (_CPU_BUDGETS if on_cpu else _GPU_BUDGETS)[recipe.modality]
    batches = len(units) if recipe.of_clips else int(sum(min(1, unit.text_cost / budget) for unit in units))
    undecoded: deque[list[Row]] = deque()
    inputs = _clips(units, recipe, on_cpu, undecoded) if recipe.of_clips else _texts(units, recipe)
    running: deque[Future[list[Row]]] = deque()
    if units and not recipe.of_clips:  # before the lanes divide the threads. With clips, it loads while they decode
        encoder.on(runtimes[0])
    with runtimes[0].kernels(), Lanes(runtimes, batches) as lanes, closing(inputs):
        for number, batch in enumerate(filling(inputs, lambda given: given.cost, budget)):
            runtime = runtimes[number % len(runtimes)]
            running.append(lanes.submit(runtime, _encode, encoder.on(runtime), batch))
            while running and (len(running) > 2 * lanes.count or running[0].done()):
                yield running.popleft().result()
            while undecoded:
                yield undecoded.popleft()
        yield from (future.result() for future in running)
        yield from undecoded


def _texts(units: Sequence[Unit], recipe: Recipe) -> Generator[_Input]:
    ordered = units if recipe.context == "conversation" else sorted(units, key=lambda unit: unit.text_cost)
    for unit in ordered:
        yield _Input(unit, unit.utterances[0].text if recipe.context == "utterance" else unit, unit.text_cost)


def _clips(units: Sequence[Unit], recipe: Recipe, on_cpu: bool, undecoded: deque[list[Row]]) -> Generator[_Input]:
    """The rows of those that cannot be decoded are added to `undecoded`."""
    from emocause.extract.media.clips import ClipReader, Undecoded
    from emocause.extract.media.workers import decode_all

    clips = [clip for unit in units if (clip := unit.utterances[0].clip)]
    # On a CPU the encoder takes most of the time, so a few workers keep up with it.
    workers = min(cores(), cores() // 2 + 1) if on_cpu else max(1, cores() - 1)
    reader = ClipReader(recipe.settings(PictureSettings) if recipe.modality == "video" else None)
    with closing(decode_all(clips, reader, workers)) as decoded:
        for at, content in decoded:
            if isinstance(content, Undecoded):
                undecoded.append(
                    bare_rows(units[at], Status.ABSENT if content.absent else Status.FAILED, content.reason)
                )
            elif isinstance(content, np.ndarray):
                yield _Input(units[at], content, len(content) / SAMPLE_RATE + 0.1)
            else:
                yield _Input(units[at], content, len(content.pictures))


@torch.inference_mode()
def _encode(encoder: Encoder, batch: Sequence[_Input]) -> list[Row]:
    try:
        results = list(encoder.encode([given.content for given in batch]))
    except torch.OutOfMemoryError:
        if len(batch) == 1:
            raise
        results = None
    if results is None:  # outside the handler, whose traceback would keep the failed batch's tensors alive
        return _encode(encoder, batch[: len(batch) // 2]) + _encode(encoder, batch[len(batch) // 2 :])
    expected = sum(len(given.unit.owned) for given in batch)
    if len(results) != expected:
        raise InputError(f"{encoder.recipe.encoder}.encode gave {len(results)} results for {expected} utterances.")
    named = [None if result is None else _by_name(result) for result in results]
    all_finite = _are_finite([array for arrays in named if arrays for array in arrays.values()])
    remaining = iter(named)
    return [row for given in batch for row in _rows(given, remaining, all_finite)]


def _rows(given: _Input, results: Iterator[Arrays | None], all_finite: bool) -> Iterator[Row]:
    unit = given.unit
    for key, utterance, arrays in zip(unit.keys, unit.utterances, results):
        if arrays is None:
            reason = "left out by the model" if utterance.text else "no text"
            yield Row(Entry(key, unit.fingerprint, Status.ABSENT, reason))
        elif not (all_finite or _are_finite(list(arrays.values()))):
            yield Row(Entry(key, unit.fingerprint, Status.FAILED, "not finite: try --precision fp32"))
        elif hasattr(given.content, "times"):
            yield Row(Entry(key, unit.fingerprint), {**arrays, "frame_times": given.content.times})
        else:
            yield Row(Entry(key, unit.fingerprint), arrays)


def _by_name(result: Any) -> Arrays:
    if isinstance(result, dict):
        return result
    values = result.float().cpu().numpy() if isinstance(result, torch.Tensor) else result
    return {FEATURES: np.atleast_2d(np.asarray(values, np.float32))}


def _are_finite(arrays: Sequence[np.ndarray]) -> bool:
    """Those of one type are joined and tested at once, which is far faster than a test of each."""
    for dtype in {array.dtype for array in arrays if array.dtype.kind == "f" and array.size}:
        joined = np.concatenate([array.ravel() for array in arrays if array.dtype == dtype])
        if not all(map(math.isfinite, torch.from_numpy(joined).aminmax())):  # NaN passes into both
            return False
    return True
