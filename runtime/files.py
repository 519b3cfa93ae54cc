"""Writing files so that a reader sees the old one or the new one, never half of either."""

import hashlib
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def replacing(path: Path, scratch: Path | None = None) -> Iterator[Path]:
    """Yield a unique temporary name; once it is written, sync it and rename it to `path`."""
    temporary = (scratch or path.parent) / f".{path.name}.{uuid.uuid4().hex}.tmp"
    try:
        with suppress(FileNotFoundError, FileExistsError):
            _create(temporary)
        _create(temporary)  # again, since another job may just have removed the folder while it was empty
        yield temporary
        with temporary.open("rb+") as file:
            os.fsync(file.fileno())
        os.replace(temporary, path)
    except OSError as error:
        error.filename = error.filename if error.filename not in (None, str(temporary)) else str(path)
        raise
    finally:
        with suppress(OSError):
            temporary.unlink()


def _create(path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch()


def write_file(path: Path, content: str | bytes) -> None:
    with replacing(path) as temporary:
        temporary.write_bytes(content.encode() if isinstance(content, str) else content)


def move_into_place(staged: Path, folder: Path) -> None:
    """Rename a finished folder to one that is missing or empty. Windows renames onto no folder at all."""
    with suppress(FileNotFoundError):
        folder.rmdir()
    os.replace(staged, folder)


def file_digest(path: str | Path) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def digest(*values: object) -> str:
    """A short hash of strings, numbers and tuples or lists of them."""
    return hashlib.sha256(ascii(values).encode()).hexdigest()[:32]
