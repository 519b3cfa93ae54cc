"""The folder in which a training run keeps its checkpoints until it is done."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from emocause.runtime.files import digest


@contextmanager
def workspace(output: Path, *identity: object) -> Iterator[Path]:
    """`identity` is all that the run depends on, so another run never resumes from it. Kept if the run is cut off."""
    output = Path(os.path.abspath(output))
    parent = output.with_name(f".{output.name}.training")
    folder = parent / digest(*identity)
    yield folder
    shutil.rmtree(folder, ignore_errors=True)
    with suppress(OSError):
        parent.rmdir()
