"""A checkpoint's tensors under the names that its files give them."""

import pickle
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from torch import Tensor

from emocause.extract.pretrained.checkpoints import Checkpoint
from emocause.runtime.errors import InputError, brief

_OLD_NAMES = {
    "LayerNorm.gamma": "LayerNorm.weight",
    "LayerNorm.beta": "LayerNorm.bias",
    "parametrizations.weight.original0": "weight_g",
    "parametrizations.weight.original1": "weight_v",
}


class Unrecognised(KeyError):
    """The checkpoint is not of the shape that a fast pass knows. So is one for which a plain KeyError is raised."""


class Weights:
    """Those under one prefix. An adapter's `<name>.up` @ `<name>.down` is added to a weight as it is asked for."""

    def __init__(self, tensors: Mapping[str, Tensor], prefix: str = "") -> None:
        self._tensors, self._prefix = tensors, prefix

    def __contains__(self, name: str) -> bool:
        return self._prefix + name in self._tensors

    def __getitem__(self, name: str) -> Tensor:
        weight = self._tensors[self._prefix + name]
        if f"{name}.up" in self:
            up, down = self[f"{name}.up"].float(), self[f"{name}.down"].float()
            return torch.addmm(weight.float(), up, down, out=_room_for(*weight.shape))
        return weight

    def under(self, name: str) -> Weights:
        return Weights(self._tensors, f"{self._prefix}{name}.")

    def beside(self, name: str) -> Weights:
        """The part of a larger model, such as one with a head, that holds this name."""
        for key in self._tensors:
            if f".{key}".endswith(f".{name}"):
                return Weights(self._tensors, key.removesuffix(name))
        raise Unrecognised(name)

    def adapted(self, adapter: Mapping[str, Tensor]) -> Weights:
        return Weights({**self._tensors, **{self._prefix + key: value for key, value in adapter.items()}}, self._prefix)


def read_weights(checkpoint: Checkpoint) -> Weights:
    """Mapped from the disk, so that only those which are used are ever read."""
    tensors: dict[str, Tensor] = {}
    for file in checkpoint.weight_files():
        tensors |= {_usual_name(name): tensor for name, tensor in read_tensors(file).items()}
    return Weights(tensors)


def read_tensors(file: Path) -> dict[str, Tensor]:
    try:
        if file.suffix == ".safetensors":
            return safetensors.torch.load_file(file)
        return torch.load(file, "cpu", weights_only=True)
    except (safetensors.SafetensorError, pickle.UnpicklingError, RuntimeError, EOFError) as error:
        raise InputError(f"{file} cannot be loaded ({brief(error)}). Download it again.") from None


def _room_for(*shape: int) -> Tensor:
    """With torch's own aligned blocks, freed ones are seldom reused, and adapting roberta-large wastes 300 MB."""
    return torch.from_numpy(np.empty(shape, np.float32))


def _usual_name(name: str) -> str:
    for old, usual in _OLD_NAMES.items():
        name = name.replace(old, usual)
    return name
