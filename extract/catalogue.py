"""The built-in encoders, and the papers' choices among them."""

from dataclasses import dataclass

from emocause.data.storage.recipe import MODALITIES, Recipe
from emocause.extract.encoders.audio import AudioEncoder
from emocause.extract.encoders.base import BuiltInEncoder, Choice
from emocause.extract.encoders.prosody import ProsodyEncoder
from emocause.extract.encoders.raw import RawEncoder
from emocause.extract.encoders.text import TextEncoder
from emocause.extract.encoders.video import VideoEncoder
from emocause.extract.labellers.local import LocalLabeller
from emocause.runtime.errors import InputError

ENCODERS: dict[str, type[BuiltInEncoder]] = {
    encoder.kind: encoder
    for encoder in (
        TextEncoder,
        AudioEncoder,
        VideoEncoder,
        ProsodyEncoder,
        RawEncoder,
        LocalLabeller,
    )
}
DEFAULTS = {encoder.kind: encoder.default for encoder in (TextEncoder, AudioEncoder, VideoEncoder)}


@dataclass(frozen=True)
class Preset:
    """A paper's encoders. They see each utterance alone, and one layer is mean-pooled."""

    encoders: dict[str, str]
    layers_from_top: int


PRESETS = {
    "lastresort": Preset(
        {
            "text": "SamLowe/roberta-base-go_emotions",
            "audio": "microsoft/wavlm-base-plus-sd",
            "video": "timm/mvitv2_small.fb_in1k",
        },
        layers_from_top=0,
    ),
    "petkaz": Preset({"text": "google-bert/bert-base-uncased"}, layers_from_top=1),
}


def default_encoder(modality: str, preset: str | None) -> str:
    encoders = PRESETS[preset].encoders if preset else DEFAULTS
    if modality not in encoders:
        raise InputError(f"The {preset} preset has no {modality} encoder. Name one with --encoder.")
    return encoders[modality]


def make_recipe(modality: str, name: str, preset: str | None = None, revision: str = "") -> Recipe:
    """`name` is that of an encoder with no weights, or else of a checkpoint for the modality's own encoder."""
    kind = name if name in ENCODERS and name not in MODALITIES else modality
    layers_from_top = PRESETS[preset].layers_from_top if preset else None
    return ENCODERS[kind].recipe_for(Choice(modality, name, revision, layers_from_top))


def encoder_for(recipe: Recipe) -> BuiltInEncoder | None:
    """None if the rows were imported, or came from an endpoint or from a user's own class."""
    return ENCODERS[recipe.kind](recipe) if recipe.kind in ENCODERS else None
