"""Unfinished work on a store, as small immutable part files.

Writing a part takes no lock. Parts are always read before the store: a part that another job deletes in
between is, by then, in the store that it published.
"""

import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from emocause.data.corpus import Key
from emocause.data.storage import hdf5
from emocause.data.storage.index import Index
from emocause.data.storage.recipe import Recipe
from emocause.data.storage.rows import (
    Contents,
    Entry,
    Row,
    read_contents,
    read_recipe,
    write_store,
)

UNASKED = "its split was not asked for"
SAVE_SECONDS = 15.0  # the most finished work that a kill can lose
SAVE_BYTES = 64 * 2**20
SAVE_BYTES_FROM_A_GPU = 2**30  # it makes rows faster than they are written, and those held to the end are written once
ABANDONED_SECONDS = 900  # a temporary file that nobody has written to for this long has no live writer


@dataclass(frozen=True)
class StoreFiles:
    """The published store of one name, if there is one, and its parts."""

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

    def contents(self) -> dict[Path, Contents]:
        """Of the parts, newest first, and then of the published store."""
        found = {}
        for path in [*self._listing("*.h5"), self.path]:
            with suppress(FileNotFoundError), hdf5.reading(path, "store") as file:
                found[path] = read_contents(file)
        return found

    def newest_recipe(self) -> Recipe | None:
        for path in [*self._listing("*.h5"), self.path]:
            with suppress(FileNotFoundError), hdf5.reading(path, "store") as file:
                return read_recipe(file)
        return None

    def announce(self, recipe: Recipe) -> None:
        """Leave a part with no rows, from which later jobs take the recipe."""
        _write_part(self.folder, recipe, [], {})

    @contextmanager
    def writer(self, recipe: Recipe) -> Iterator[PartWriter]:
        """Whatever it still holds at the end is saved."""
        writer = PartWriter(self.folder, recipe)
        try:
            yield writer
        finally:
            writer.save()

    def sweep(self) -> None:
        """Remove what killed writers left, and the folder once it is empty."""
        for path in self._listing(".*.tmp"):
            with suppress(FileNotFoundError):
                if time.time() - path.stat().st_mtime > ABANDONED_SECONDS:
                    path.unlink()
        with suppress(OSError):
            self.folder.rmdir()


@dataclass(frozen=True, slots=True)
class SavedRow:
    entry: Entry
    file: Path
    position: int


def saved_rows(found: Mapping[Path, Contents], recipe: Recipe, wanted: Mapping[Key, str]) -> dict[Key, SavedRow]:
    """Those of the `wanted` rows, given with their fingerprints, that exist for a recipe."""
    best: dict[object, SavedRow] = {}
    for path, contents in found.items():
        if contents.recipe.differences(recipe):
            continue
        for position, entry in enumerate(contents.entries):
            identity = row_identity(recipe, entry.key, entry.fingerprint)
            if identity not in best or _rank(entry) < _rank(best[identity].entry):
                best[identity] = SavedRow(entry, path, position)
    saved = {}
    for key, fingerprint in wanted.items():
        if row := best.get(row_identity(recipe, key, fingerprint)):
            saved[key] = row if row.entry.key == key else replace(row, entry=replace(row.entry, key=key))
    return saved


def row_identity(recipe: Recipe, key: Key, fingerprint: str) -> object:
    """A clip's features serve whichever utterance has that clip, so a renumbered row is not computed again."""
    return fingerprint if recipe.of_clips else (key, fingerprint)


def _rank(entry: Entry) -> tuple[bool, int]:
    """Two jobs may do one row. If either of them could read the clip, the clip is good."""
    return entry.reason == UNASKED, entry.status


class PartWriter:
    """Collects rows, and saves them as a new part every few seconds."""

    def __init__(self, folder: Path, recipe: Recipe) -> None:
        self._folder, self.recipe = folder, recipe
        self.provenance: Mapping[str, str] = {}
        self.forget()

    def add(self, rows: Sequence[Row]) -> None:
        self.rows += rows
        self._bytes += sum(array.nbytes for row in rows for array in row.arrays.values())
        most = SAVE_BYTES_FROM_A_GPU if self.provenance.get("device") == "cuda" else SAVE_BYTES
        if self._bytes > most or time.monotonic() - self._saved > SAVE_SECONDS:
            self.save()

    def save(self) -> None:
        if self.rows:
            _write_part(self._folder, self.recipe, self.rows, self.provenance)
        self.forget()

    def forget(self) -> None:
        """The rows that it holds, once they are safe."""
        self.rows: list[Row] = []
        self._bytes, self._saved = 0, time.monotonic()


def _write_part(folder: Path, recipe: Recipe, rows: Sequence[Row], provenance: Mapping[str, str]) -> None:
    write_store(folder / f"{time.time_ns():x}-{uuid.uuid4().hex}.h5", recipe, rows, provenance)
