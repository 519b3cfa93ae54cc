"""A store's rows, and how they lie in an HDF5 file. Stores and their unfinished parts share this format.

Every dataset has a row for each utterance. One whose length varies by row is flat and variable-length.
"""

import json
import zlib
from collections.abc import Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from pathlib import Path

import h5py
import numpy as np

from emocause.data.corpus import Key
from emocause.data.storage import format_1, hdf5
from emocause.data.storage.recipe import RAW, Recipe
from emocause.data.storage.units import Unit
from emocause.runtime.errors import InputError
from emocause.runtime.grouping import filling

FEATURES, WORDS = "features", "words"
WITHOUT_EXCLAMATIONS = "calm"  # `features` again, with each "!" read as "."
type Arrays = Mapping[str, np.ndarray]

_KEY = ("split", "conversation", "utterance")
_BLOCK_BYTES = 32 * 2**20


class Status(IntEnum):
    GOOD = 0
    ABSENT = 1  # the utterance has no input of this kind
    FAILED = 2  # it has, but the input could not be read or encoded


@dataclass(frozen=True, slots=True)
class Entry:
    """What is known of a row apart from its arrays."""

    key: Key
    fingerprint: str
    status: Status = Status.GOOD
    reason: str = ""


@dataclass(frozen=True)
class Row:
    entry: Entry
    arrays: Arrays = field(default_factory=dict)


@dataclass(frozen=True)
class Contents:
    """A file's table of contents. `provenance` makes no row stale."""

    recipe: Recipe
    entries: Sequence[Entry]
    provenance: Mapping[str, str]


type Results = Generator[list[Row]]
"""Rows as they are finished."""
type Blocks = Iterator[tuple[str, Sequence[int], np.ndarray]]
"""Every array of some rows, as much at a time as memory holds with ease: its name, which of the rows, and values."""


def bare_rows(unit: Unit, status: Status, reason: str) -> list[Row]:
    return [Row(Entry(key, unit.fingerprint, status, reason)) for key in unit.keys]


def stacked(name: str, values: Sequence[np.ndarray]) -> np.ndarray:
    """Rows as one array. Word vectors and waveforms vary in length, so theirs is an array of flat arrays."""
    is_waveform = name == FEATURES and values[0].ndim == 1
    if name in (WORDS, WITHOUT_EXCLAMATIONS) or is_waveform:
        return np.fromiter((value.ravel() for value in values), h5py.vlen_dtype(values[0].dtype))
    _check_one_shape({value.shape for value in values})
    return np.stack(values)


def _check_one_shape(shapes: set[tuple[int, ...]]) -> None:
    if len(shapes) > 1:
        raise InputError(f"The rows of a store must have one shape, and these have {' and '.join(map(str, shapes))}.")


def read_recipe(file: h5py.File) -> Recipe:
    return Recipe.from_dict(json.loads(file.attrs["recipe"]), file.attrs["format_version"])


def read_contents(file: h5py.File) -> Contents:
    names = [hdf5.read_strings(file, f"rows/{name}") for name in (*_KEY, "fingerprint")]
    if not all(map(all, names)):  # zeroed pointers to strings read as empty strings
        raise ValueError("a row has no name")
    statuses, reasons = map(Status, file["status"][:].tolist()), hdf5.read_strings(file, "rows/reason")
    entries = list(map(Entry, zip(*names[:-1]), names[-1], statuses, reasons))
    return Contents(read_recipe(file), entries, json.loads(file.attrs["provenance"]))


def write_contents(file: h5py.File, contents: Contents) -> None:
    entries = contents.entries
    file.attrs.update(recipe=contents.recipe.to_json(), provenance=json.dumps(contents.provenance))
    hdf5.write_numbers(file, "status", np.array([entry.status for entry in entries], np.uint8))
    for at, name in enumerate(_KEY):
        hdf5.write_strings(file, f"rows/{name}", [entry.key[at] for entry in entries])
    hdf5.write_strings(file, "rows/fingerprint", [entry.fingerprint for entry in entries])
    hdf5.write_strings(file, "rows/reason", [entry.reason for entry in entries])
    if FEATURES not in file:
        file.create_dataset(FEATURES, (len(entries), 0, 0), np.float32)


def write_store(path: Path, recipe: Recipe, rows: Sequence[Row], provenance: Mapping[str, str]) -> None:
    """A store or a part, from rows that are all in memory."""
    with hdf5.writing(path, "store") as file:
        for name, positions, values in stack_in_blocks(rows):
            write_rows(file, name, len(rows), positions, values)
        write_contents(file, Contents(recipe, [row.entry for row in rows], provenance))


def stack_in_blocks(rows: Sequence[Row]) -> Blocks:
    for name in sorted({name for row in rows for name in row.arrays}):
        arrays = [(at, row.arrays[name]) for at, row in enumerate(rows) if name in row.arrays]
        for block in filling(arrays, lambda placed: placed[1].nbytes, _BLOCK_BYTES):
            yield name, [at for at, _ in block], stacked(name, [array for _, array in block])


def array_names(file: h5py.File) -> list[str]:
    names = (name for name in file if name not in ("rows", "status", "heads", "checksums"))
    return [name for name in names if file[name].size]


def write_rows(file: h5py.File, name: str, count: int, positions: Sequence[int], values: np.ndarray) -> None:
    """Into a dataset of `count` rows, which is made on first use. `values` are as `stacked` gives them."""
    varies = values.dtype == object
    if varies:  # HDF5's own checksums do not reach variable-length data
        write_rows(file, f"checksums/{name}", count, positions, _checksums(values))
    if name not in file and varies:
        file.create_dataset(name, (count,), h5py.vlen_dtype(values[0].dtype))
    elif name not in file:
        hdf5.create_numbers(file, name, (count, *values.shape[1:]), values.dtype)
    dataset = file[name]
    _check_one_shape({dataset.shape[1:], values.shape[1:]})
    for run, start in _runs(positions):
        dataset.write_direct(values[run], dest_sel=np.s_[start : start + run.stop - run.start])


def read_rows(file: h5py.File, name: str, positions: Sequence[int]) -> np.ndarray:
    """In any order, and checked for damage."""
    values = take(file[name], positions)
    if f"checksums/{name}" in file and (_checksums(values) != take(file[f"checksums/{name}"], positions)).any():
        raise ValueError("a row does not match its checksum")
    if file.attrs["format_version"] == 1 and read_recipe(file).kind != RAW:
        format_1.check_for_zeroed_block(np.concatenate(list(values)) if values.dtype == object else values)
    return values


def read_in_blocks(path: Path, positions: Sequence[int]) -> Blocks:
    with hdf5.reading(path, "store") as file:
        for name in array_names(file):
            dataset = file[name]
            step = 256 if dataset.dtype == object else max(1, _BLOCK_BYTES * len(dataset) // dataset.nbytes)
            for at in range(0, len(positions), step):
                block = positions[at : at + step]
                yield name, range(at, at + len(block)), read_rows(file, name, block)


def take(dataset: h5py.Dataset, positions: Sequence[int]) -> np.ndarray:
    """Slices are far faster in h5py than index lists."""
    values = np.empty((len(positions), *dataset.shape[1:]), dataset.dtype)
    for run, start in _runs(positions):
        values[run] = dataset[start : start + run.stop - run.start]
    return values


def _checksums(values: np.ndarray) -> np.ndarray:
    return np.array([zlib.crc32(value) for value in values], np.uint32)


def _runs(positions: Sequence[int]) -> list[tuple[slice, int]]:
    """Stretches of consecutive positions: where each lies in the list, and its first position."""
    starts = [at for at in range(len(positions)) if at == 0 or positions[at] != positions[at - 1] + 1]
    return [(slice(a, b), positions[a]) for a, b in zip(starts, [*starts[1:], len(positions)])]
