"""Unfinished work, as small immutable part files, and publishing it as a store.

Nothing here takes a lock. Parts are always read before the store: a part that another job deletes in
between is, by then, in the store that it published.
"""

import time
import uuid
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

import h5py
import numpy as np

from emocause.data.corpus import Key
from emocause.data.storage import hdf5
from emocause.data.storage.index import Index
from emocause.data.storage.recipe import Recipe
from emocause.data.storage.store import (
    Contents,
    Entry,
    Row,
    Status,
    array_names,
    block_rows,
    is_ragged,
    put,
    read_contents,
    take,
    write_contents,
)
from emocause.runtime.errors import InputError

UNASKED = "its split was not asked for"
SAVE_SECONDS = 15.0  # the most finished work that a kill can lose
SAVE_BYTES = 64 * 2**20
_ENTRY_BYTES = 300
ABANDONED_SECONDS = 900  # a temporary file that nobody has written to for this long has no live writer


@dataclass(frozen=True)
class Work:
    """All that has been done towards one store."""

    index: Index
    name: str

    @property
    def path(self) -> Path:
        return self.index.store_path(self.name)

    @property
    def folder(self) -> Path:
        return self.index.parts_folder(self.name)

    def _listing(self, pattern: str) -> list[Path]:
        try:
            return sorted(self.folder.glob(pattern), reverse=True)
        except FileNotFoundError:  # another job has just removed the folder
            return []

    def _files(self) -> Iterator[tuple[Path, h5py.File, Contents]]:
        for path in [*self._listing("*.h5"), self.path]:
            with suppress(FileNotFoundError), hdf5.reading(path, "store") as file:
                yield path, file, read_contents(file)

    def contents(self) -> dict[Path, Contents]:
        """Of the parts, newest first, and then of the published store."""
        return {path: contents for path, _, contents in self._files()}

    def announce(self, recipe: Recipe) -> None:
        """Leave a part with no rows, from which later jobs take the recipe."""
        _write_part(self.folder, Contents(recipe, [], {}), {})

    @contextmanager
    def writer(self, recipe: Recipe, provenance: Mapping[str, str]) -> Iterator["PartWriter"]:
        writer = PartWriter(self.folder, recipe, provenance)
        try:
            yield writer
        finally:
            writer.save()

    def publish(self, recipe: Recipe, wanted: Mapping[Key, str], heads: bytes | None = None) -> None:
        """Write the whole store in the order of `wanted`, then delete the parts that it makes needless."""
        places = defaultdict(list)
        for place, (key, fingerprint) in enumerate(wanted.items()):
            places[_identity(recipe, key, fingerprint)].append((place, key))
        chosen: dict[int, Entry] = {}
        provenance: Mapping[str, str] = {}
        spent = []
        with hdf5.writing_large(self.path, "store", scratch=self.folder) as store:
            for path, file, contents in self._files():
                spent += [path] if path != self.path else []
                if contents.recipe.differences(recipe):
                    continue
                provenance = provenance or contents.provenance
                moves = []
                for at, entry in enumerate(contents.entries):
                    served = places.get(_identity(recipe, entry.key, entry.fingerprint))
                    if served and (served[0][0] not in chosen or supersedes(entry, chosen[served[0][0]])):
                        for place, key in served:
                            chosen[place] = replace(entry, key=key)
                            moves += [(at, place)] if entry.status == Status.GOOD else []
                hdf5.need_room(self.path, file.id.get_filesize() * len(moves) / max(1, len(contents.entries)))
                _copy(file, store, moves, len(wanted))
            if len(chosen) < len(wanted):
                raise InputError(f"{self.folder} changed while it was being merged. Run the command again.")
            hdf5.need_room(self.path, _ENTRY_BYTES * len(wanted) + len(heads or b""))
            write_contents(store, Contents(recipe, [chosen[at] for at in range(len(wanted))], provenance))
            if heads:
                store["heads"] = np.frombuffer(heads, np.uint8)
        for path in spent:
            path.unlink(missing_ok=True)
        self.sweep()

    def sweep(self) -> None:
        """Remove what killed writers left, and the folder once it is empty."""
        for path in self._listing(".*.tmp"):
            with suppress(FileNotFoundError):
                if time.time() - path.stat().st_mtime > ABANDONED_SECONDS:
                    path.unlink()
        with suppress(OSError):
            self.folder.rmdir()


def supersedes(entry: Entry, earlier: Entry) -> bool:
    """Two jobs may do one row. If either of them could read the clip, the clip is good."""
    return entry.reason != UNASKED and (entry.status < earlier.status or earlier.reason == UNASKED)


def _identity(recipe: Recipe, key: Key, fingerprint: str) -> object:
    """A clip's features serve whichever utterance has that clip, so a renumbered row is not computed again."""
    return fingerprint if recipe.of_clips else (key, fingerprint)


def done(found: Iterable[Contents], recipe: Recipe, wanted: Mapping[Key, str]) -> dict[Key, Entry]:
    """Those of the `wanted` rows that exist for a recipe."""
    held: dict[object, Entry] = {}
    for contents in found:
        for entry in contents.entries if not contents.recipe.differences(recipe) else ():
            row = _identity(recipe, entry.key, entry.fingerprint)
            if row not in held or supersedes(entry, held[row]):
                held[row] = entry
    matches = ((key, held.get(_identity(recipe, key, fingerprint))) for key, fingerprint in wanted.items())
    return {key: replace(entry, key=key) for key, entry in matches if entry}


def _copy(source: h5py.File, target: h5py.File, moves: Sequence[tuple[int, int]], count: int) -> None:
    for name in array_names(source):
        step = block_rows(source[name])
        for at in range(0, len(moves), step):
            origins, places = zip(*moves[at : at + step])
            put(target, name, count, places, take(source[name], origins))


class PartWriter:
    """Collects rows, and saves them as a new part every few seconds."""

    def __init__(self, folder: Path, recipe: Recipe, provenance: Mapping[str, str]) -> None:
        self._folder, self._recipe, self._provenance = folder, recipe, provenance
        self._rows: list[Row] = []
        self._bytes = 0
        self._saved = time.monotonic()

    def add(self, rows: Sequence[Row]) -> None:
        self._rows += rows
        self._bytes += sum(array.nbytes for row in rows for array in row.arrays.values())
        if self._bytes > SAVE_BYTES or time.monotonic() - self._saved > SAVE_SECONDS:
            self.save()

    def save(self) -> None:
        rows = self._rows
        if rows:
            names = sorted({name for row in rows for name in row.arrays})
            arrays = {n: {at: row.arrays[n] for at, row in enumerate(rows) if n in row.arrays} for n in names}
            _write_part(self._folder, Contents(self._recipe, [row.entry for row in rows], self._provenance), arrays)
        self._rows, self._bytes, self._saved = [], 0, time.monotonic()


def _write_part(folder: Path, contents: Contents, arrays: Mapping[str, Mapping[int, np.ndarray]]) -> None:
    with hdf5.writing(folder / f"{time.time_ns():x}-{uuid.uuid4().hex}.h5", "store") as file:
        for name, by_row in arrays.items():
            values = list(by_row.values())
            if is_ragged(contents.recipe, name):
                stacked = np.fromiter((value.ravel() for value in values), h5py.vlen_dtype(values[0].dtype))
            else:
                stacked = np.stack(values)
            put(file, name, len(contents.entries), list(by_row), stacked)
        write_contents(file, contents)
