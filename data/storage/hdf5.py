"""Opening the project's HDF5 files: never locked, never written in place, checked before use."""

import errno
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import h5py
import numpy as np

from emocause.runtime.errors import InputError
from emocause.runtime.files import replacing, write_file

FORMAT_VERSION = 1
_SPARE_BYTES = 2**20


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
def writing(path: Path, kind: str) -> Iterator[h5py.File]:
    """Build a small file in memory, since HDF5 itself may crash when one of its writes fails."""
    with h5py.File.in_memory() as file:
        yield _marked(file, kind)
        file.flush()
        write_file(path, file.id.get_file_image())


@contextmanager
def writing_large(path: Path, kind: str, scratch: Path) -> Iterator[h5py.File]:
    """Write straight to the disk. Call `need_room` before each large addition."""
    with replacing(path, scratch) as temporary:
        need_room(path, 0)
        file = h5py.File(temporary, "w", locking=False)
        try:
            yield _marked(file, kind)
        finally:
            try:
                file.close()
            except RuntimeError as error:  # how h5py reports a failed last write
                raise OSError(errno.ENOSPC, "Could not finish writing") from error


def need_room(path: Path, size: float) -> None:
    if shutil.disk_usage(path.parent).free < size + _SPARE_BYTES:
        raise OSError(errno.ENOSPC, "No space left on device", str(path))


def _marked(file: h5py.File, kind: str) -> h5py.File:
    file.attrs.update(format=f"emocause {kind}", format_version=FORMAT_VERSION)
    return file


def write_strings(group: h5py.Group, name: str, values: Sequence[str]) -> None:
    group.create_dataset(name, data=np.array(values, dtype=object), dtype=h5py.string_dtype())


def read_strings(group: h5py.Group, name: str) -> list[str]:
    return group[name].asstr()[:].tolist()
