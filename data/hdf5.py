"""Opening the project's HDF5 files: never locked, never written in place, checked before use."""

import errno
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import h5py
import numpy as np

from emocause.data.errors import InputError
from emocause.data.files import replacing

FORMAT_VERSION = 1


@contextmanager
def reading(path: Path, kind: str) -> Iterator[h5py.File]:
    """Open an "index" or a "store". A missing file raises FileNotFoundError."""
    try:
        with h5py.File(path, "r", locking=False) as file:
            found = file.attrs.get("format")
            if found != f"emocause {kind}":
                hint = " Name the index beside it, such as features.h5." if found == "emocause store" else ""
                raise InputError(f"{path} is not an emocause {kind}.{hint or ' Name another file.'}")
            if file.attrs["format_version"] > FORMAT_VERSION:
                raise InputError(f"{path} was written by a newer emocause. Upgrade to read it.")
            yield file
    except (FileNotFoundError, PermissionError) as error:
        error.filename = error.filename or str(path)
        raise
    except OSError as error:
        if not path.exists():  # deleted while it was being opened
            raise FileNotFoundError(errno.ENOENT, "No such file", str(path)) from None
        if error.errno:  # the system's failure, such as a full disk, and not this file's
            raise
        raise InputError(
            f"{path} is cut short, damaged or not HDF5. Copy it again, or delete it and run extract-features."
        ) from None


@contextmanager
def writing(path: Path, kind: str, scratch: Path | None = None) -> Iterator[h5py.File]:
    with replacing(path, scratch) as temporary:
        file = h5py.File(temporary, "w", locking=False)
        try:
            file.attrs.update(format=f"emocause {kind}", format_version=FORMAT_VERSION)
            yield file
        finally:
            try:
                file.close()
            except RuntimeError as error:  # how h5py reports a failed last write
                raise OSError(errno.ENOSPC, "Could not finish writing; the disk may be full") from error


def write_strings(group: h5py.Group, name: str, values: Sequence[str]) -> None:
    group.create_dataset(name, data=np.array(values, dtype=object), dtype=h5py.string_dtype())


def read_strings(group: h5py.Group, name: str) -> list[str]:
    return group[name].asstr()[:].tolist()
