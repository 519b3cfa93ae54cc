"""The format of a store, `features.<name>.h5`. The part files of unfinished work have the same format.

Every dataset has a row for each utterance. One whose length varies by row is flat and variable-length.
"""

import json
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from pathlib import Path

import h5py
import numpy as np

from emocause.data.corpus import Conversation, Key
from emocause.data.storage import hdf5
from emocause.data.storage.index import Index
from emocause.data.storage.recipe import Recipe, Unit, fingerprints
from emocause.runtime.errors import InputError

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
    arrays: Mapping[str, np.ndarray] = field(default_factory=dict)


@dataclass(frozen=True)
class Contents:
    """A file's table of contents. `provenance` is recorded and never compared."""

    recipe: Recipe
    entries: Sequence[Entry]
    provenance: Mapping[str, str]


def bare_rows(unit: Unit, status: Status, reason: str) -> list[Row]:
    return [Row(Entry(key, unit.fingerprint, status, reason)) for key in unit.keys]


def is_ragged(recipe: Recipe, array: str) -> bool:
    return array in ("words", "calm") or (recipe.modality, recipe.encoder, array) == (
        "audio",
        "raw",
        "features",
    )


def read_contents(file: h5py.File) -> Contents:
    keys = zip(*(hdf5.read_strings(file, f"rows/{name}") for name in _KEY))
    prints, reasons = hdf5.read_strings(file, "rows/fingerprint"), hdf5.read_strings(file, "rows/reason")
    entries = list(map(Entry, keys, prints, map(Status, file["status"][:].tolist()), reasons))
    recipe = Recipe.from_dict(json.loads(file.attrs["recipe"]))
    return Contents(recipe, entries, json.loads(file.attrs["provenance"]))


def write_contents(file: h5py.File, contents: Contents) -> None:
    entries = contents.entries
    file.attrs.update(recipe=contents.recipe.to_json(), provenance=json.dumps(contents.provenance))
    file["status"] = np.array([entry.status for entry in entries], np.uint8)
    for at, name in enumerate(_KEY):
        hdf5.write_strings(file, f"rows/{name}", [entry.key[at] for entry in entries])
    hdf5.write_strings(file, "rows/fingerprint", [entry.fingerprint for entry in entries])
    hdf5.write_strings(file, "rows/reason", [entry.reason for entry in entries])
    if "features" not in file:
        file.create_dataset("features", (len(entries), 0, 0), np.float32)


def array_names(file: h5py.File) -> list[str]:
    names = (name for name in file if name not in ("rows", "status", "heads"))
    return [name for name in names if file[name].size]


def put(file: h5py.File, name: str, count: int, positions: Sequence[int], values: np.ndarray) -> None:
    """Write rows of a dataset of `count` rows, which is made on first use. Ragged values are an object array."""
    ragged = values.dtype == object
    if name not in file:
        dtype = h5py.vlen_dtype(values[0].dtype) if ragged else values.dtype
        # A row that is not good reads as NaN, so that nobody takes it for zeros.
        fill = np.nan if values.dtype.kind == "f" else None
        file.create_dataset(name, (count, *values.shape[1:]), dtype, fillvalue=fill)
    dataset = file[name]
    for run, start in _runs(positions):
        dataset.write_direct(values[run], dest_sel=np.s_[start : start + run.stop - run.start])


def take(dataset: h5py.Dataset, positions: Sequence[int]) -> np.ndarray:
    """Rows in any order. Slices are far faster in h5py than index lists."""
    values = np.empty((len(positions), *dataset.shape[1:]), dataset.dtype)
    for run, start in _runs(positions):
        values[run] = dataset[start : start + run.stop - run.start]
    return values


def block_rows(dataset: h5py.Dataset) -> int:
    """How many rows to hold in memory at once."""
    return 256 if dataset.dtype == object else max(1, _BLOCK_BYTES * len(dataset) // dataset.nbytes)


def _runs(positions: Sequence[int]) -> list[tuple[slice, int]]:
    """Stretches of consecutive positions: where each lies in the list, and its first position."""
    starts = [at for at in range(len(positions)) if at == 0 or positions[at] != positions[at - 1] + 1]
    return [(slice(a, b), positions[a]) for a, b in zip(starts, [*starts[1:], len(positions)])]


@dataclass(frozen=True)
class Store:
    """A finished store, joined to some conversations: its arrays come in the order of their utterances."""

    name: str
    path: Path
    recipe: Recipe
    entries: Sequence[Entry]
    positions: Sequence[int]

    @property
    def good(self) -> np.ndarray:
        """[N], true where a row may be used."""
        return np.array([entry.status == Status.GOOD for entry in self.entries], bool)

    def read(self, array: str = "features", rows: slice = slice(None)) -> np.ndarray | None:
        """None if the store has no such array."""
        positions = self.positions[rows]
        with hdf5.reading(self.path, "store") as file:
            long_enough = len(file["status"]) > max(positions)
            prints = [value.decode() for value in take(file["rows/fingerprint"], positions)] if long_enough else None
            if prints != [entry.fingerprint for entry in self.entries[rows]]:
                raise InputError(f"{self.path} was replaced while it was being read. Run the command again.")
            return take(file[array], positions) if array in array_names(file) else None

    def features(self, rows: slice = slice(None)) -> np.ndarray:
        """[N, layers, width] for text and audio, [N, 16, width] for video. Rows that are not good hold NaN."""
        values = self.read("features", rows)
        if values is None:
            raise InputError(f"{self.path} has no good row. inspect-features gives the reasons.")
        return values

    def heads(self) -> bytes | None:
        """The stage heads that were tuned with the store's encoder, as safetensors."""
        with hdf5.reading(self.path, "store") as file:
            return file["heads"][:].tobytes() if "heads" in file else None


def open_store(index: Index, name: str, conversations: Sequence[Conversation] | None = None) -> Store:
    """Join a store to the index by key and fingerprint. Refuses one that is unfinished or stale."""
    path = index.store_path(name)
    if name not in index.store_names():
        known = ", ".join(index.store_names()) or "none"
        raise InputError(f'{index.path} has no store "{name}" (it has: {known}). Make it with extract-features.')
    finished = path.is_file()
    with hdf5.reading(path if finished else max(index.parts_folder(name).glob("*.h5")), "store") as file:
        contents = read_contents(file)
    modality, place = contents.recipe.modality, shlex.quote(str(index.path))
    mend = f"extract-features -o {place} --modality {modality}" + (f" --name {name}" if name != modality else "")
    if modality == "labels":
        mend = f"label-emotions {place} --name {name} and the options that made it"
    if not finished:
        raise InputError(f"{path} is unfinished. Finish it with: {mend}")
    wanted = fingerprints(index.conversations if conversations is None else conversations, contents.recipe)
    held = {(entry.key, entry.fingerprint): at for at, entry in enumerate(contents.entries)}
    if stale := [row[0] for row in wanted.items() if row not in held]:
        raise InputError(
            f"{path} is stale: {len(stale):,} of {len(wanted):,} rows are missing or were made from other "
            f"input (first: {'/'.join(stale[0])}). Mend it with: {mend}"
        )
    positions = [held[row] for row in wanted.items()]
    return Store(name, path, contents.recipe, [contents.entries[at] for at in positions], positions)
