"""Whisper's linear layers in 8 bits. Each token reads all of the decoder's weights, so their size sets its speed."""

from dataclasses import replace

from torch import Tensor, nn

from emocause.extract.encoders.fast.blocks import frozen, int8_if_preferred
from emocause.extract.transcription import DEFAULT
from emocause.runtime.devices import Runtime, native_precision


class _Linear(nn.Module):
    def __init__(self, linear: nn.Linear, runtime: Runtime) -> None:
        super().__init__()
        self._layer = frozen(linear.weight, linear.bias, runtime)

    def forward(self, x: Tensor) -> Tensor:
        return self._layer(x.flatten(0, -2)).unflatten(0, x.shape[:-1]).to(x.dtype)


def runtime_for(name: str, offered: Runtime) -> Runtime:
    """Unasked, int8 serves only where it was measured: for the default model, in the place of fp32."""
    if offered.precision in ("bf16", "fp16"):  # perhaps meant for another machine, and slow where it is emulated
        return replace(offered, precision=native_precision(offered.device))
    return int8_if_preferred(offered) if offered.precision == "fp32" and name == DEFAULT else offered


def replace_linears(model: nn.Module, runtime: Runtime) -> None:
    for name, module in list(model.named_modules()):
        if isinstance(module, nn.Linear):
            model.set_submodule(name, _Linear(module, runtime))
