"""Encoders: text, samples or frames to the arrays of a store's rows."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from emocause.data.storage.recipe import Recipe
from emocause.extract.encoders.base import Encoder
from emocause.extract.pretrained.checkpoints import fetch

if TYPE_CHECKING:
    from emocause.runtime.devices import Runtime

Loader = Callable[["Runtime"], Encoder]


def load_encoder(recipe: Recipe, runtime: "Runtime") -> Encoder:
    if recipe.encoder == "raw":
        from emocause.extract.encoders.raw import RawEncoder

        return RawEncoder()
    if recipe.encoder == "prosody":
        from emocause.extract.encoders.prosody import ProsodyEncoder

        return ProsodyEncoder()
    if recipe.modality == "labels":
        from emocause.extract.labellers.local import LocalLabeller

        return LocalLabeller(recipe, runtime)
    checkpoint = fetch(recipe.encoder, recipe.revision)
    if recipe.modality == "text":
        from emocause.extract.encoders.text import TextEncoder

        return TextEncoder(recipe, checkpoint, runtime)
    if recipe.modality == "audio":
        from emocause.extract.encoders.audio import AudioEncoder

        return AudioEncoder(recipe, checkpoint, runtime)
    from emocause.extract.encoders.video import VideoEncoder

    return VideoEncoder(recipe, checkpoint, runtime)
