"""Frozen layers, made from a checkpoint's tensors."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

import torch
from torch import Tensor
from torch.nn import functional as F

from emocause.extract.pretrained.weights import Weights
from emocause.runtime.devices import Runtime

type Layer = Callable[[Tensor], Tensor]
_ROW_STEP = 32  # oneDNN compiles a kernel for each shape, so the number of rows is rounded up to few values


class Dense:
    """A linear layer with an optional GELU. On most CPUs its weights are packed once for oneDNN."""

    def __init__(self, weight: Tensor, bias: Tensor | None, runtime: Runtime, gelu: bool = False) -> None:
        self._gelu, self._dtype = gelu, runtime.dtype
        self._weight = weight.detach().to(runtime.device, runtime.dtype).contiguous()
        self._bias = None if bias is None else bias.detach().to(runtime.device, runtime.dtype)
        self._packed = runtime.device.type == "cpu" and _gains_by_packing() and can_pack(runtime.dtype)
        if self._packed:
            self._weight = torch.ops.mkldnn._reorder_linear_weight(self._weight, 1024)

    def __call__(self, x: Tensor) -> Tensor:
        x = x.to(self._dtype)
        if not self._packed:
            x = F.linear(x, self._weight, self._bias)
            return F.gelu(x) if self._gelu else x
        activation, algorithm = ("gelu", "none") if self._gelu else ("none", "")
        return torch.ops.mkldnn._linear_pointwise(x.contiguous(), self._weight, self._bias, activation, [], algorithm)


def side_by_side(linears: Sequence[Weights]) -> tuple[Tensor, Tensor]:
    """The weight and bias of one layer that does the work of them all."""
    weights = [linear["weight"] for linear in linears]
    biases = [m["bias"] if "bias" in m else w.new_zeros(len(w)) for m, w in zip(linears, weights)]
    return torch.cat(weights) if len(weights) > 1 else weights[0], torch.cat(biases)


def _gains_by_packing() -> bool:
    """With AVX2 alone, MKL's plain product is faster."""
    return not (torch.backends.cpu.get_cpu_capability() == "AVX2" and torch.backends.mkl.is_available())


@cache
def can_pack(dtype: torch.dtype) -> bool:
    """The operators are private to torch, so they are tried before they are trusted."""
    ones = torch.ones(2, 2, dtype=dtype)
    try:
        packed = torch.ops.mkldnn._reorder_linear_weight(ones, 1024)
        return bool((torch.ops.mkldnn._linear_pointwise(ones, packed, None, "none", [], "") == 2).all())
    except AttributeError, RuntimeError:
        return False


def exact(tensor: Tensor, runtime: Runtime) -> Tensor:
    """On the device, in fp32."""
    return tensor.to(runtime.device, torch.float32)


@dataclass(frozen=True)
class Norm:
    gain: Tensor
    shift: Tensor
    eps: float

    def __call__(self, x: Tensor) -> Tensor:
        return F.layer_norm(x, self.gain.shape, self.gain, self.shift, self.eps)


def layer_norm(weights: Weights, eps: float, runtime: Runtime) -> Norm:
    return Norm(exact(weights["weight"], runtime), exact(weights["bias"], runtime), eps)


def whole_steps(x: Tensor) -> Tensor:
    """[rows, width], with rows of zeros added up to a multiple of the step."""
    return F.pad(x, (0, 0, 0, -len(x) % _ROW_STEP)) if len(x) % _ROW_STEP else x


class Convolution:
    """A convolution over time as one matrix product, which is faster on a CPU and takes any length."""

    def __init__(self, conv: Weights, stride: int, padding: int, runtime: Runtime, gelu: bool) -> None:
        self._size, self._stride, self._padding = conv["weight"].shape[2], stride, padding
        bias = conv["bias"] if "bias" in conv else None
        self._dense = Dense(conv["weight"].transpose(1, 2).flatten(1), bias, runtime, gelu)
        self._dtype = runtime.dtype

    def __call__(self, x: Tensor) -> Tensor:
        """[time, channels in] -> [time / stride, channels out]."""
        x = F.pad(x, (0, 0, self._padding, self._padding)) if self._padding else x
        patches = x.unfold(0, self._size, self._stride).transpose(1, 2)
        rounded_up = len(patches) - len(patches) % (-2 * _ROW_STEP)
        rows = patches.new_empty((rounded_up, *patches.shape[1:]), dtype=self._dtype)
        rows[: len(patches)] = patches
        rows[len(patches) :] = 0
        return self._dense(rows.flatten(1))[: len(patches)]
