"""Opening the project's HDF5 files: never locked, never written in place, checked before use."""

import io
import math
import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import h5py
import numpy as np

from emocause.data.storage.guarded_file import FileThatHidesFailure, GuardedFile
from emocause.runtime.errors import InputError
from emocause.runtime.files import replacing, write_file

FORMAT_VERSION = 2
_LAYOUT = ("v110", "v110")  # the first of HDF5's formats in which all structure carries checksums
_CHUNK_BYTES = 8192  # zeros pass Fletcher's check, so a chunk must be larger than a disk block that gets zeroed


@contextmanager
def reading(path: Path, kind: str) -> Iterator[h5py.File]:
    """Open an "index" or a "store". A ValueError raised while it is open reports it as damaged."""
    with GuardedFile(path) as source:
        try:
            with h5py.File(source, "r") as file:
                _check_kind(file, path, kind)
                yield file
        except (OSError, ValueError, KeyError, RuntimeError, struct.error) as error:
            if getattr(error, "errno", None):  # the system's failure, and not this file's
                raise
            raise InputError(
                f"{path} is cut short, damaged or not HDF5. Copy it again, or delete it and run extract-features."
            ) from None


def _check_kind(file: h5py.File, path: Path, kind: str) -> None:
    found = file.attrs["format"] if "format" in file.attrs else None  # `get` would hide damage
    if found != f"emocause {kind}":
        hint = "Name the index beside it, such as features.h5." if found == "emocause store" else "Name another file."
        raise InputError(f"{path} is not an emocause {kind}. {hint}")
    if file.attrs["format_version"] > FORMAT_VERSION:
        raise InputError(f"{path} was written by a newer emocause. Upgrade to read it.")


@contextmanager
def writing(path: Path, kind: str) -> Iterator[h5py.File]:
    """Build a small file in memory, where neither a full disk nor a signal can break into HDF5's own writing."""
    buffer = io.BytesIO()
    with _new_file(buffer, kind) as file:
        yield file
    write_file(path, buffer.getvalue())


@contextmanager
def writing_large(path: Path, kind: str, scratch: Path) -> Iterator[tuple[h5py.File, Callable[[], None]]]:
    """Write straight to the disk, in the folder `scratch` until the file is whole.

    Call the function that comes with the file after each large addition. It raises if the disk took no more.
    """
    with replacing(path, scratch) as temporary, FileThatHidesFailure(temporary) as target:
        try:
            with _new_file(target, kind) as file:
                yield file, target.raise_any_failure
        finally:
            target.raise_any_failure()


def _new_file(target: io.IOBase, kind: str) -> h5py.File:
    file = h5py.File(target, "w", libver=_LAYOUT)
    file.attrs.update(format=f"emocause {kind}", format_version=FORMAT_VERSION)
    return file


def create_numbers(group: h5py.Group, name: str, shape: Sequence[int], dtype: np.dtype) -> h5py.Dataset:
    """A dataset with checksums. A row of floats that is never written reads as NaN, so nobody takes it for zeros."""
    row = tuple(shape[1:])
    chunk = (math.ceil(_CHUNK_BYTES / (math.prod(row) * dtype.itemsize)), *row)
    fill = np.nan if dtype.kind == "f" else None
    return group.create_dataset(
        name, shape, dtype, chunks=chunk, maxshape=(None, *row), fletcher32=True, fillvalue=fill
    )


def write_numbers(group: h5py.Group, name: str, values: np.ndarray) -> None:
    create_numbers(group, name, values.shape, values.dtype)[:] = values


def write_strings(group: h5py.Group, name: str, values: Sequence[str]) -> None:
    group.create_dataset(name, data=np.array(values, dtype=object), dtype=h5py.string_dtype())


def read_strings(group: h5py.Group, name: str) -> list[str]:
    return group[name].asstr()[:].tolist()
