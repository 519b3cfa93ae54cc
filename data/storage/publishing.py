"""Merging a store's parts into the one file that readers open."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from emocause.data.corpus import Key
from emocause.data.storage import hdf5
from emocause.data.storage.parts import PartWriter, StoreFiles, row_identity, saved_rows
from emocause.data.storage.recipe import Recipe
from emocause.data.storage.rows import (
    Contents,
    Row,
    Status,
    read_in_blocks,
    stack_in_blocks,
    write_contents,
    write_rows,
    write_store,
)
from emocause.runtime.errors import InputError
from emocause.runtime.locks import in_turn


def publish(files: StoreFiles, writer: PartWriter, wanted: Mapping[Key, str], heads: bytes | None = None) -> None:
    """Write the whole store in the order of `wanted`, from its files and the rows that `writer` holds. The parts go.

    Rows that are not wanted are dropped, so the index may not change meanwhile.
    """
    recipe, in_memory = writer.recipe, Path()
    with in_turn(files.index.path):
        files.index.check_unchanged()
        on_disk = files.contents()
        found = {in_memory: Contents(recipe, [row.entry for row in writer.rows], writer.provenance)} | on_disk
        saved = saved_rows(found, recipe, wanted)
        if len(saved) < len(wanted):
            raise InputError(f"Another job has replaced the work on {files.path}. Run the command again.")
        moves = defaultdict(list)
        for place, row in enumerate(saved.values()):
            if row.entry.status == Status.GOOD:
                moves[row.file].append((row.position, place))
        provenances = (
            c.provenance for c in found.values() if c.entries and c.provenance and not c.recipe.differences(recipe)
        )
        with hdf5.writing_large(files.path, "store", scratch=files.folder) as (store, check_written):
            for path, moved in moves.items():
                positions, places = zip(*moved)
                if path == in_memory:
                    blocks = stack_in_blocks([writer.rows[position] for position in positions])
                else:
                    blocks = read_in_blocks(path, positions)
                for name, block, values in blocks:
                    write_rows(store, name, len(wanted), [places[at] for at in block], values)
                    check_written()
            write_contents(store, Contents(recipe, [row.entry for row in saved.values()], next(provenances, {})))
            if heads:
                hdf5.write_numbers(store, "heads", np.frombuffer(heads, np.uint8))
        writer.forget()
        for path in on_disk.keys() - {files.path}:
            path.unlink(missing_ok=True)
    files.sweep()


def publish_rows(files: StoreFiles, recipe: Recipe, rows: Sequence[Row], provenance: Mapping[str, str]) -> None:
    """Replace the store, and any work towards it, by these rows."""
    with in_turn(files.index.path):
        files.index.check_unchanged()
        parts = files.contents().keys() - {files.path}
        write_store(files.path, recipe, rows, provenance)
        for path in parts:
            path.unlink(missing_ok=True)
    files.sweep()


def would_drop_good_rows(found: Mapping[Path, Contents], recipe: Recipe, wanted: Mapping[Key, str]) -> bool:
    kept = {row_identity(recipe, key, fingerprint) for key, fingerprint in wanted.items()}
    for contents in found.values():
        good = {row_identity(recipe, e.key, e.fingerprint) for e in contents.entries if e.status == Status.GOOD}
        if good and (contents.recipe.differences(recipe) or not good <= kept):
            return True
    return False
