"""Video features: an image model's vector for each of the 16 frames."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from emocause.data.storage.preprocessing import FRAMES, PictureSettings
from emocause.data.storage.recipe import Pooling, Recipe
from emocause.data.storage.units import Unit
from emocause.extract.encoders.base import Choice
from emocause.extract.encoders.checkpoint_encoder import PretrainedEncoder, first_that_fits
from emocause.extract.encoders.picture_settings import is_timm, picture_settings
from emocause.extract.pretrained.checkpoints import Checkpoint, fetch
from emocause.runtime.errors import InputError, brief

if TYPE_CHECKING:
    from torch import Tensor

    from emocause.extract.encoders.fast.layers import Layer
    from emocause.extract.media.pictures import Frames
    from emocause.runtime.devices import Runtime

_PICTURES_AT_ONCE = {"cpu": 4}  # more no longer fit the cache
_PICTURES_AT_ONCE_ON_A_GPU = 256


class VideoEncoder(PretrainedEncoder):
    kind = "video"
    default = "facebook/dinov2-small"

    @classmethod
    def recipe_for(cls, choice: Choice) -> Recipe:
        checkpoint = fetch(choice.name, choice.revision, weights=False)
        if is_timm(checkpoint):
            pooling: Pooling = "head"
        else:
            pooling = "class token" if checkpoint.settings().get("model_type") == "dinov2" else "mean"
        settings = picture_settings(checkpoint)
        return Recipe("video", cls.kind, checkpoint.name, checkpoint.revision, pooling=pooling, preprocessing=settings)

    def row_bytes(self, unit: Unit) -> float:
        return 4 * FRAMES * self.width

    def load(self, runtime: Runtime) -> None:
        import torch

        from emocause.extract.encoders.fast.dinov2 import Dinov2
        from emocause.extract.pretrained.weights import read_weights

        def through_the_library() -> Layer:
            from emocause.extract.encoders.library_passes import PicturePass

            return PicturePass(checkpoint, runtime, settings.size, self.recipe.pooling == "class token")

        checkpoint, settings = self.checkpoint(), self.recipe.settings(PictureSettings)
        mean, std = (torch.tensor(values, device=runtime.device) for values in (settings.mean, settings.std))
        self._device, self._gain, self._offset = runtime.device, 1 / (255 * std), -mean / std
        if is_timm(checkpoint):
            self._model = _through_timm(checkpoint, runtime)
        else:
            parts = read_weights(checkpoint), checkpoint.settings(), runtime, settings.size
            self._model = first_that_fits(lambda: Dinov2(*parts), library=through_the_library)

    def encode(self, inputs: Sequence[Frames]) -> Sequence[np.ndarray]:
        import torch

        pictures = torch.from_numpy(np.concatenate([frames.pictures for frames in inputs]))
        if self._device.type == "cuda":
            pictures = pictures.pin_memory()
        pictures = pictures.to(self._device, non_blocking=pictures.is_pinned())  # as bytes, to be normalised there
        vectors = [
            self._model(torch.addcmul(self._offset, some.float(), self._gain).permute(0, 3, 1, 2)).float()
            for some in pictures.split(_PICTURES_AT_ONCE.get(self._device.type, _PICTURES_AT_ONCE_ON_A_GPU))
        ]
        by_clip = torch.cat(vectors).cpu().split([len(frames.pictures) for frames in inputs])
        return [values.numpy()[frames.order] for frames, values in zip(inputs, by_clip)]


def _through_timm(checkpoint: Checkpoint, runtime: Runtime) -> Layer:
    import timm

    from emocause.extract.encoders.fast.mvit import MViT

    try:  # with its classifier, since timm stops checking for missing weights once that is dropped
        model = timm.create_model(f"local-dir:{checkpoint.folder}", pretrained=True)
    except Exception as error:
        raise InputError(
            f"{checkpoint.name} cannot be loaded by timm ({brief(error)}). Choose another model."
        ) from None
    model.reset_classifier(0)
    model.eval().requires_grad_(False).to(runtime.device)

    def forward(pixels: Tensor) -> Tensor:
        with runtime.autocast():
            return model(pixels)

    return MViT(model, runtime) if MViT.fits(model) else forward
