"""A convolution over time as one matrix product, which is faster on a CPU and takes any length."""

from torch import Tensor, nn
from torch.nn import functional as F

from emocause.extract.encoders.fast.blocks import Dense
from emocause.runtime.devices import Runtime

_ROW_STEP = 64


class Convolution:
    def __init__(self, conv: nn.Conv1d, runtime: Runtime, gelu: bool) -> None:
        self._size, self._stride, self._padding = conv.kernel_size[0], conv.stride[0], int(conv.padding[0])
        self._dense = Dense(conv.weight.transpose(1, 2).flatten(1), conv.bias, runtime, gelu)
        self._dtype = runtime.dtype

    def __call__(self, x: Tensor) -> Tensor:
        """[time, channels in] -> [time / stride, channels out]."""
        x = F.pad(x, (0, 0, self._padding, self._padding)) if self._padding else x
        patches = x.unfold(0, self._size, self._stride).transpose(1, 2)
        rows = patches.new_empty((len(patches) - len(patches) % -_ROW_STEP, *patches.shape[1:]), dtype=self._dtype)
        rows[: len(patches)] = patches
        rows[len(patches) :] = 0
        return self._dense(rows.flatten(1))[: len(patches)]
