"""Keeping two jobs off one output, on any file system: NFS and Lustre may offer no locks of their own."""

import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import SoftFileLease, Timeout

from emocause.runtime.errors import InputError

LEASE_SECONDS = 30.0  # a holder on another machine that shows no sign of life for this long is taken for dead


def _lease(output: Path) -> SoftFileLease:
    output = output.resolve()
    return SoftFileLease(output.with_name(f".{output.name}.lock"), lease_duration=LEASE_SECONDS)


@contextmanager
def in_turn(output: Path) -> Iterator[None]:
    """Wait until no other job is writing `output`."""
    with _lease(output):
        yield


@contextmanager
def alone(output: Path) -> Iterator[None]:
    """Refuse to go on if another job is writing `output`."""
    lease = _lease(output)
    try:
        try:
            lease.acquire(timeout=0.2)  # long enough to clear away what a killed process of this machine left
        except Timeout:
            if lease.owner and lease.owner.hostname == socket.gethostname():
                raise
            lease.acquire(timeout=1.5 * LEASE_SECONDS)
    except Timeout:
        raise InputError(f"Another job is writing {output}. Wait for it to end, or give -o another name.") from None
    try:
        yield
    finally:
        lease.release()
