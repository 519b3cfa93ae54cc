"""A text encoder whose upper layers can be trained: whole, or through low-rank adapters (Hu et al., 2022)."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from emocause.extract.encoders.checkpoint_encoder import first_that_fits
from emocause.extract.encoders.fast.bert import Bert
from emocause.extract.encoders.fast.blocks import frozen
from emocause.extract.encoders.fast.layers import Layer, side_by_side
from emocause.extract.encoders.text_pooling import TextModel
from emocause.extract.pretrained.checkpoints import Checkpoint
from emocause.extract.pretrained.tuned import ADAPTER
from emocause.extract.pretrained.weights import Weights, read_weights
from emocause.runtime.devices import Runtime
from emocause.runtime.errors import InputError
from emocause.runtime.files import write_file
from emocause.train.layers import Dropout, halved

_DROPOUT = 0.1  # BERT's own, on what each half of a layer adds
_ADAPTER_GAIN = 2.0
_WORTH_CONVERTING = 384  # tokens


def _after(role: str) -> nn.Module:
    """What follows a layer's linears in the role that `Bert` gives them."""
    return {"qkv": nn.Identity(), "up": nn.GELU()}.get(role) or Dropout(_DROPOUT)


class WholeLayers(nn.Module):
    """Trains every weight of the `tuned` layers, and saves the whole model."""

    def __init__(self, checkpoint: Checkpoint, tuned: range, depth: int, runtime: Runtime) -> None:
        from emocause.extract.encoders.library_passes import TextPass, load_text_model

        super().__init__()
        self._checkpoint, self._tuned, self._runtime = checkpoint, tuned, runtime
        self.model = load_text_model(checkpoint).to(runtime.device)
        self.endings = nn.ModuleList()
        stacks = (
            module for module in self.model.modules() if isinstance(module, nn.ModuleList) and len(module) == depth
        )
        stack = next(stacks, None)
        if stack is None:
            raise InputError(
                f"{checkpoint.name} has no stack of {depth} separate layers to tune. Choose another --encoder."
            )
        stack[tuned.start : tuned.stop].requires_grad_(True)
        weights = Weights(dict(self.model.named_parameters()))
        self.text_model: TextModel = first_that_fits(
            lambda: Bert(weights, checkpoint.settings(), runtime, tuned.stop, self._linears),
            library=lambda: TextPass(checkpoint, self.model, runtime),
        )

    def _linears(self, number: int, role: str, linears: Mapping[str, Weights]) -> Layer | None:
        if number not in self._tuned:
            return None
        parts, ending = list(linears.values()), _after(role)
        self.endings.append(ending)

        def forward(x: Tensor) -> Tensor:
            x = x.to(self._runtime.dtype)
            if _gains_by_int8(x, self._runtime):
                return ending(_Trained.apply(x, *side_by_side(parts), self._runtime))
            outputs = [F.linear(x, part["weight"].to(x.dtype), part["bias"].to(x.dtype)) for part in parts]
            return ending(torch.cat(outputs, -1) if len(outputs) > 1 else outputs[0])

        return forward

    def save(self, folder: Path) -> None:
        from emocause.extract.pretrained.library import load_tokenizer

        self.model.save_pretrained(folder)
        load_tokenizer(self._checkpoint).save_pretrained(folder)


def _gains_by_int8(x: Tensor, runtime: Runtime) -> bool:
    """Weights that change are converted at each step. That pays only against fp32, and for enough tokens."""
    return runtime.precision == "int8" and x.dtype == torch.float32 and len(x) >= _WORTH_CONVERTING


class _Trained(torch.autograd.Function):
    """In 8 bits, but for the gradient of the weights, which needs more (SwitchBack, Wortsman et al., 2023)."""

    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor, bias: Tensor, runtime: Runtime) -> Tensor:
        context.save_for_backward(x, weight)
        context.runtime = runtime
        return frozen(weight, bias, runtime)(x)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor, Tensor, None]:
        x, weight = context.saved_tensors
        of_input = frozen(weight.T, None, context.runtime)(gradient) if context.needs_input_grad[0] else None
        return of_input, gradient.T @ x, gradient.sum(0), None


class _Frozen(torch.autograd.Function):
    """A frozen layer passes gradients back through its transpose, and needs none of its own."""

    @staticmethod
    def forward(context: Any, x: Tensor, layer: Layer, transposed: Layer) -> Tensor:
        context.transposed = transposed
        return layer(x).to(x.dtype)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return context.transposed(gradient), None, None


class _Adapted(nn.Module):
    """Frozen linears side by side, plus gain × up @ down. Queries, keys and values share a `down` of twice the rank."""

    def __init__(self, linears: Mapping[str, Weights], role: str, rank: int, runtime: Runtime) -> None:
        super().__init__()
        weight, bias = side_by_side(list(linears.values()))
        self._names, self._dtype = list(linears), runtime.dtype
        self._frozen = frozen(weight, bias, runtime), frozen(weight.T, None, runtime)
        rank *= min(2, len(linears))
        self.down = nn.Parameter(torch.empty(rank, weight.shape[1]).uniform_(-1, 1) * weight.shape[1] ** -0.5)
        self.up = nn.Parameter(torch.zeros(len(weight), rank))
        self.ending = _after(role)

    def forward(self, x: Tensor) -> Tensor:
        x = x.to(self._dtype)
        narrow, up = F.linear(x, self.down.to(x.dtype)), self.up.to(x.dtype)
        return self.ending(torch.addmm(_Frozen.apply(x, *self._frozen), narrow, up.T, alpha=_ADAPTER_GAIN))

    def saved(self) -> dict[str, Tensor]:
        """Under the names by which `Weights` adds them."""
        tensors: dict[str, Tensor] = {}
        for name, up in zip(self._names, self.up.chunk(len(self._names))):
            tensors |= {f"{name}.weight.up": _ADAPTER_GAIN * up, f"{name}.weight.down": self.down}
        return tensors

    @torch.no_grad()
    def restore(self, saved: Mapping[str, Tensor]) -> None:
        self.down.copy_(saved[f"{self._names[0]}.weight.down"])
        self.up.copy_(torch.cat([saved[f"{name}.weight.up"].float() for name in self._names]) / _ADAPTER_GAIN)


class Adapters(nn.Module):
    """Trains an adapter on each linear of the `tuned` layers, and saves those alone. `start` is an earlier one."""

    def __init__(
        self, checkpoint: Checkpoint, tuned: range, rank: int, runtime: Runtime, start: Mapping[str, Tensor]
    ) -> None:
        super().__init__()
        adapted: list[_Adapted] = []

        def linears(number: int, role: str, originals: Mapping[str, Weights]) -> Layer | None:
            if number not in tuned:
                return None
            adapted.append(_Adapted(originals, role, rank, runtime))
            if start:
                adapted[-1].restore(start)
            return adapted[-1]

        def refuse() -> TextModel:
            raise InputError(f"--rank takes BERT, RoBERTa or XLM-RoBERTa, and {checkpoint.name} is none. Leave it out.")

        self.text_model = first_that_fits(
            lambda: Bert(read_weights(checkpoint), checkpoint.settings(), runtime, tuned.stop, linears), library=refuse
        )
        self._adapted, self.layers = adapted, nn.ModuleList(adapted).to(runtime.device)

    def save(self, folder: Path) -> None:
        tensors = {name: tensor for layer in self._adapted for name, tensor in layer.saved().items()}
        write_file(folder / ADAPTER, safetensors.torch.save(halved(tensors)))
