"""Choosing devices and precision. Shared by extraction and training, which may not import each other."""

import ctypes
import platform
from contextlib import AbstractContextManager
from dataclasses import dataclass

import joblib
import torch

from emocause.runtime.errors import InputError

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


@dataclass(frozen=True)
class Runtime:
    device: torch.device
    precision: str

    @property
    def dtype(self) -> torch.dtype:
        return DTYPES[self.precision]

    def autocast(self) -> AbstractContextManager[object]:
        reduced = self.precision != "fp32"
        return torch.autocast(self.device.type, self.dtype if reduced else None, enabled=reduced)


def cores() -> int:
    """The cores that this job may use, by CPU affinity and quota."""
    return joblib.cpu_count()


def runtimes(device: str = "auto", precision: str = "auto") -> list[Runtime]:
    """One runtime for each device that `device` stands for: `auto` and `cuda` mean every visible GPU."""
    gpus = [f"cuda:{number}" for number in range(torch.cuda.device_count())]
    choices = {"auto": gpus or ["cpu"], "cpu": ["cpu"]} | {gpu: [gpu] for gpu in gpus}
    if gpus:
        choices["cuda"] = gpus
    if device not in choices:
        raise InputError(f'There is no device "{device}" here. Set --device to one of: {", ".join(choices)}.')
    if precision not in ("auto", *DTYPES):
        raise InputError(f'Unknown precision "{precision}". Choose from: auto, {", ".join(DTYPES)}.')
    torch.set_num_threads(min(torch.get_num_threads(), cores()))
    _keep_freed_memory()
    if gpus and precision == "fp32":
        torch.backends.cudnn.allow_tf32 = False  # on by default, and good to three digits only
    devices = [torch.device(name) for name in choices[device]]
    return [Runtime(d, native_precision(d) if precision == "auto" else precision) for d in devices]


def training_runtime(device: str = "auto", precision: str = "auto") -> Runtime:
    """Training uses one device, and never fp16, whose gradients would need loss scaling."""
    runtime = runtimes(device, precision)[0]
    return Runtime(runtime.device, "fp32") if runtime.precision == "fp16" else runtime


def _keep_freed_memory() -> None:
    """glibc hands each large tensor back to the kernel, and faulting it in again can take a third of the time."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, top_pad, mmap_threshold = -1, -2, -3
        for option, value in ((trim_threshold, 2**31 - 1), (top_pad, 2**26), (mmap_threshold, 2**25)):
            ctypes.CDLL(None).mallopt(option, value)


def native_precision(device: torch.device) -> str:
    """bf16 only where the hardware has it: emulated, it is slower than fp32."""
    if device.type == "cuda":
        return "bf16" if torch.cuda.get_device_capability(device)[0] >= 8 else "fp16"
    return "bf16" if torch.cpu._is_avx512_bf16_supported() else "fp32"
