"""The folder in which a training run keeps its checkpoints until it is done."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import torch

from emocause.runtime.devices import Runtime
from emocause.runtime.files import digest, file_digest


@contextmanager
def workspace(output: Path, runtime: Runtime, *identity: object) -> Iterator[Path]:
    """`identity` is all that the run depends on, so another run never resumes from it. Kept if the run is cut off.

    Training seeds torch at every step, so the caller's random numbers are put back afterwards.
    """
    output = Path(os.path.abspath(output))
    parent = output.with_name(f".{output.name}.training")
    folder = parent / digest(*identity)
    with torch.random.fork_rng([runtime.device] if runtime.device.type == "cuda" else []), runtime.kernels():
        yield folder
    shutil.rmtree(folder, ignore_errors=True)
    with suppress(OSError):
        parent.rmdir()


@cache
def trainer_digest() -> str:
    """Of this package's source, which shapes a result as much as any setting does."""
    return digest([file_digest(path) for path in sorted(Path(__file__).parent.rglob("*.py"))])
