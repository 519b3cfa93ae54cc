"""A finished store, joined to some conversations: `features.<name>.h5`, or rows that were just encoded."""

import shlex
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from emocause.data.corpus import Conversation
from emocause.data.storage import hdf5
from emocause.data.storage.index import Index
from emocause.data.storage.recipe import IMPORTED, Recipe
from emocause.data.storage.rows import (
    FEATURES,
    Arrays,
    Entry,
    Status,
    array_names,
    read_contents,
    read_rows,
    stacked,
    take,
)
from emocause.data.storage.units import fingerprints
from emocause.runtime.errors import InputError
from emocause.runtime.files import digest


@dataclass(frozen=True)
class Store(ABC):
    """Its entries and arrays come in the order of the conversations' utterances."""

    title: str  # what messages call it
    recipe: Recipe
    entries: Sequence[Entry]
    provenance: Mapping[str, str]

    @property
    def identity(self) -> str:
        """Changes whenever its values may have."""
        return digest(self.recipe, [(entry.fingerprint, entry.status) for entry in self.entries], self.provenance)

    @property
    def good(self) -> np.ndarray:
        """[N], true where a row may be used."""
        return np.array([entry.status == Status.GOOD for entry in self.entries], bool)

    @abstractmethod
    def read(self, array: str, rows: slice = slice(None)) -> np.ndarray | None:
        """None if the store has no such array."""

    def features(self, rows: slice = slice(None)) -> np.ndarray:
        """[N, layers, width] for text and audio, [N, 16, width] for video. Rows that are not good hold NaN."""
        values = self.read(FEATURES, rows)
        if values is None:
            raise InputError(f"{self.title} has no good row. inspect-features gives the reasons.")
        return values

    def heads(self) -> bytes | None:
        """The stage heads that were tuned with the store's encoder, as safetensors."""
        return None


@dataclass(frozen=True)
class StoreInMemory(Store):
    arrays: Sequence[Arrays]

    def read(self, array: str, rows: slice = slice(None)) -> np.ndarray | None:
        example = next((row[array] for row in self.arrays if array in row), None)
        if example is None:
            return None
        missing = np.full_like(example, np.nan) if array == FEATURES else example[:0]
        return stacked(array, [row.get(array, missing) for row in self.arrays[rows]])


@dataclass(frozen=True)
class StoreOnDisk(Store):
    path: Path
    positions: Sequence[int]  # of the entries, in the file

    def read(self, array: str, rows: slice = slice(None)) -> np.ndarray | None:
        positions = self.positions[rows]
        with hdf5.reading(self.path, "store") as file:
            long_enough = len(file["status"]) > max(positions)
            held = [value.decode() for value in take(file["rows/fingerprint"], positions)] if long_enough else None
            if held != [entry.fingerprint for entry in self.entries[rows]]:
                raise InputError(f"{self.path} was replaced while it was being read. Run the command again.")
            return read_rows(file, array, positions) if array in array_names(file) else None

    def heads(self) -> bytes | None:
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
    mend = _command_that_makes(index, name, contents.recipe)
    if not finished:
        raise InputError(f"{path} is unfinished. Finish it with: {mend}")
    wanted = fingerprints(index.conversations if conversations is None else conversations, contents.recipe)
    held = {(entry.key, entry.fingerprint): at for at, entry in enumerate(contents.entries)}
    if stale := [key for key, fingerprint in wanted.items() if (key, fingerprint) not in held]:
        raise InputError(
            f"{path} is stale: {len(stale):,} of {len(wanted):,} rows are missing or were made from other "
            f"input (first: {'/'.join(stale[0])}). Mend it with: {mend}"
        )
    positions = [held[row] for row in wanted.items()]
    return StoreOnDisk(
        str(path), contents.recipe, [contents.entries[at] for at in positions], contents.provenance, path, positions
    )


def _command_that_makes(index: Index, name: str, recipe: Recipe) -> str:
    place = shlex.quote(str(index.path))
    if recipe.modality == "labels":
        return f"label-emotions {place} --name {name} and the options that made it"
    if recipe.kind == IMPORTED:
        return f"import-features {place} FILE... --modality {recipe.modality} --name {name} --overwrite"
    named = "" if name == recipe.modality else f" --name {name}"
    return f"extract-features -o {place} --modality {recipe.modality}{named}"
