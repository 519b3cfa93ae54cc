"""Choosing devices and precision."""

import logging
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass

import joblib
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from emocause.runtime.device_check import agrees_with_cpu
from emocause.runtime.errors import InputError
from emocause.runtime.process import is_taken_over

log = logging.getLogger("emocause")
DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


@dataclass(frozen=True)
class Runtime:
    device: torch.device
    precision: str
    prefers_int8: bool = False  # for the encoders that are known to stay accurate in it
    keeps_weights: bool = False  # a text encoder's 8-bit ones, on disk for the next run

    @property
    def in_floats(self) -> Runtime:
        """In int8, the runtime of whatever is not multiplied so."""
        return Runtime(self.device, native_precision(self.device)) if self.precision == "int8" else self

    @property
    def dtype(self) -> torch.dtype:
        return DTYPES[self.in_floats.precision]

    def autocast(self) -> AbstractContextManager[object]:
        reduced = self.dtype != torch.float32
        return torch.autocast(self.device.type, self.dtype if reduced else None, enabled=reduced)

    @contextmanager
    def kernels(self) -> Iterator[None]:
        """On a GPU, the choices of kernel that our work needs, undone afterwards."""
        if self.device.type != "cuda":
            yield
            return
        # cuDNN's attention plans afresh for each shape, and TF32 is good to three digits only.
        attention = sdpa_kernel([SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH])
        with attention, torch.backends.cudnn.flags(enabled=True, allow_tf32=self.precision != "fp32"):
            yield


def cores() -> int:
    """The cores that this job may use, by CPU affinity and quota."""
    return joblib.cpu_count()


def runtimes(device: str = "auto", precision: str = "auto") -> list[Runtime]:
    """One runtime for each device that `device` stands for: `auto` and `cuda` mean every visible GPU."""
    gpus = [f"cuda:{number}" for number in range(torch.cuda.device_count())]
    choices = {"auto": gpus or ["cpu"], "cpu": ["cpu"]} | {gpu: [gpu] for gpu in gpus}
    if gpus:
        choices["cuda"] = gpus
    if device in ("auto", "mps") and _has_sound_apple_gpu():
        choices["auto"] = choices["mps"] = ["mps"]
    if device not in choices:
        raise InputError(f'There is no device "{device}" here. Set --device to one of: {", ".join(choices)}.')
    if precision not in ("auto", "int8", *DTYPES):
        raise InputError(f'Unknown precision "{precision}". Choose from: auto, {", ".join(DTYPES)}, int8.')
    if is_taken_over():
        torch.set_num_threads(min(torch.get_num_threads(), cores()))
    devices = [torch.device(name) for name in choices[device]]
    if precision == "int8" and devices[0].type != "cpu":
        raise InputError("int8 runs on the CPU alone. Add --device cpu, or leave out --precision.")
    if precision == "auto":
        return [Runtime(d, native_precision(d), _int8_is_faster(d)) for d in devices]
    return [Runtime(d, precision) for d in devices]


def _has_sound_apple_gpu() -> bool:
    if not torch.backends.mps.is_available():
        return False
    if not agrees_with_cpu(torch.device("mps")):
        log.info("Apple's GPU does not give the CPU's results with this torch, so it is not used.")
        return False
    return True


def training_runtime(device: str = "auto", precision: str = "auto") -> Runtime:
    """Training uses one device, and never fp16, whose gradients would need loss scaling."""
    runtime = runtimes(device, precision)[0]
    return Runtime(runtime.device, "fp32") if runtime.precision == "fp16" else runtime


def native_precision(device: torch.device) -> str:
    """bf16 only where the hardware has it: emulated, it is slower than fp32."""
    if device.type == "cuda":
        return "bf16" if torch.cuda.get_device_capability(device)[0] >= 8 else "fp16"
    if device.type != "cpu" or torch.backends.cpu.get_cpu_capability() != "AVX512":
        return "fp32"
    return "bf16" if torch.cpu.get_capabilities()["avx512_bf16"] else "fp32"


def _int8_is_faster(device: torch.device) -> bool:
    """On x86. With AMX, bf16 is so fast that the steps around an 8-bit product may cost more than it saves."""
    is_x86 = device.type == "cpu" and torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
    return is_x86 and not has_amx()


def has_amx() -> bool:
    """Intel's matrix unit, unless torch has been held to an older CPU."""
    return torch.backends.cpu.get_cpu_capability() == "AVX512" and bool(torch.cpu.get_capabilities()["amx_tile"])
