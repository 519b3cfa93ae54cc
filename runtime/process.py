"""Settings of the whole process. The commands make them; the library, which may be a guest, never does."""

import ctypes
import gc
import os
import platform
import sys
from pathlib import Path

_taken_over = False


def take_over() -> None:
    """Let emocause set this process's memory and threads, for speed. Call it before torch is imported."""
    global _taken_over
    _taken_over = True
    _keep_freed_memory()
    # Importing torch makes a great many objects that never become garbage. By default they are searched over and over.
    gc.set_threshold(200_000)
    if not _has_the_machine():  # idle threads that spin gain a quarter on a quiet machine, and lose half on a busy one
        os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")


def is_taken_over() -> bool:
    return _taken_over


def skip_last_collection() -> None:
    """For a command's exit, at which Python would search all of torch for garbage."""
    if "triton" not in sys.modules:  # whose bindings print whatever is left as leaks
        gc.freeze()


def _has_the_machine() -> bool:
    """Whether nothing else is running at this moment, which only Linux tells."""
    try:
        running_and_all = Path("/proc/loadavg").read_text().split()[3]
    except OSError:
        return False
    return running_and_all.startswith("1/")


def _keep_freed_memory() -> None:
    """glibc hands each large tensor back to the kernel, and faulting it in again can take a third of the time."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, top_pad, mmap_threshold = -1, -2, -3
        for option, value in ((trim_threshold, 2**31 - 1), (top_pad, 2**26), (mmap_threshold, 2**25)):
            ctypes.CDLL(None).mallopt(option, value)
