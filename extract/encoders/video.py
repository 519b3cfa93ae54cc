"""Video features: an image model's vector for each of the 16 frames."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from emocause.data.storage.recipe import Recipe
from emocause.extract.encoders.base import Arrays
from emocause.extract.encoders.fast.blocks import Layer
from emocause.extract.encoders.fast.dinov2 import Dinov2
from emocause.extract.encoders.fast.mvit import MViT
from emocause.extract.media.pictures import Frames
from emocause.extract.pretrained.checkpoints import Checkpoint
from emocause.extract.recipes import is_timm
from emocause.runtime.devices import Runtime
from emocause.runtime.errors import InputError

_PICTURES_AT_ONCE = {"cpu": 4, "cuda": 256}  # on a CPU, more no longer fit the cache


class VideoEncoder:
    def __init__(self, recipe: Recipe, checkpoint: Checkpoint, runtime: Runtime) -> None:
        self._runtime = runtime
        mean, std = (torch.tensor(recipe.preprocessing[name], device=runtime.device) for name in ("mean", "std"))
        self._gain, self._offset = 1 / (255 * std), -mean / std
        size = recipe.preprocessing["size"]
        self._model = _timm(checkpoint, runtime) if is_timm(checkpoint) else _transformers(checkpoint, runtime, size)

    @torch.inference_mode()
    def encode(self, inputs: Sequence[Frames]) -> list[Arrays]:
        device = self._runtime.device
        pictures = torch.from_numpy(np.concatenate([frames.pictures for frames in inputs]))
        if device.type == "cuda":  # bytes cross the bus, and are normalised on the other side
            pictures = pictures.pin_memory().to(device, non_blocking=True)
        vectors = [
            self._model(torch.addcmul(self._offset, some.float(), self._gain).permute(0, 3, 1, 2)).float()
            for some in pictures.split(_PICTURES_AT_ONCE[device.type])
        ]
        by_clip = torch.cat(vectors).cpu().split([len(frames.pictures) for frames in inputs])
        return [{"features": values.numpy()[frames.order]} for frames, values in zip(inputs, by_clip)]


def _timm(checkpoint: Checkpoint, runtime: Runtime) -> Layer:
    import timm

    try:  # with its classifier, since timm stops checking for missing weights once that is dropped
        model = timm.create_model(f"local-dir:{checkpoint.folder}", pretrained=True)
    except Exception as error:
        detail = " ".join(str(error).split())[:200]
        raise InputError(f"{checkpoint.name} cannot be loaded by timm ({detail}). Choose another model.") from None
    model.reset_classifier(0)
    model.eval().requires_grad_(False).to(runtime.device)
    return MViT(model, runtime) if MViT.fits(model) else _with_autocast(model, runtime)


def _transformers(checkpoint: Checkpoint, runtime: Runtime, size: Sequence[int]) -> Layer:
    from emocause.extract.pretrained.library import load_model

    model: Any = load_model(checkpoint, "pictures").to(runtime.device)
    if Dinov2.fits(model.config):
        return Dinov2(model, runtime, size)
    model = getattr(model, "vision_model", model)
    if "image" not in model.input_modalities or hasattr(model.config, "num_frames"):
        raise InputError(f"{checkpoint.name} is not a model of single pictures. Choose another --encoder.")

    def pooled(pixels: Tensor) -> Tensor:
        hidden = model(pixel_values=pixels).last_hidden_state.float()
        if model.config.model_type == "dinov2":
            return hidden[:, 0]
        return hidden.mean((2, 3) if hidden.ndim == 4 else 1)

    return _with_autocast(pooled, runtime)


def _with_autocast(model: Layer, runtime: Runtime) -> Layer:
    def forward(pixels: Tensor) -> Tensor:
        with runtime.autocast():
            return model(pixels)

    return forward
