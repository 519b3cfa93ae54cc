"""From an encoder's name, or a paper's preset, to a full recipe."""

from dataclasses import dataclass, replace
from typing import Any

from emocause.data.storage.recipe import FRAMES, SAMPLE_RATE, Recipe
from emocause.extract.pretrained.checkpoints import Checkpoint, fetch
from emocause.runtime.errors import InputError

TUNED_SETTINGS = "emocause.json"
TUNED_HEADS = "heads.safetensors"
WINDOW_SECONDS = 30  # Whisper's limit, and a bound on memory for the others
RAW_SIDE = 224
DEFAULTS = {
    "text": "FacebookAI/roberta-base",
    "audio": "openai/whisper-small",
    "video": "facebook/dinov2-small",
}
_DEPTHS = (1 / 2, 2 / 3, 11 / 12)  # middle layers hold more of the emotion than the last
_PILLOW_FILTERS = {0: "point", 1: "lanczos", 2: "bilinear", 3: "bicubic", 4: "area"}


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


def make_recipe(modality: str, encoder: str, preset: str | None = None, revision: str = "") -> Recipe:
    """Reads the checkpoint's settings, and neither fetches nor loads its weights."""
    audio = {"sample_rate": SAMPLE_RATE, "downmix": "ffmpeg, normalised"}
    video = {"frames": FRAMES, "sampling": "middle of equal parts in time"}
    windowed = audio | {"window_seconds": WINDOW_SECONDS}
    built_in = {
        ("audio", "raw"): Recipe("audio", "raw", pooling="none", preprocessing=audio),
        ("audio", "prosody"): Recipe("audio", "prosody", pooling="statistics", preprocessing=windowed),
        ("video", "raw"): Recipe(
            "video", "raw", pooling="none", preprocessing=video | whole_picture(RAW_SIDE, RAW_SIDE)
        ),
    }
    if encoder in ("raw", "prosody"):
        if (modality, encoder) not in built_in:
            raise InputError(f'The "{encoder}" encoder does not take {modality}. Choose another --modality.')
        return built_in[modality, encoder]

    checkpoint = fetch(encoder, revision, weights=False)
    recipe = Recipe(modality, checkpoint.name, checkpoint.revision)
    config = checkpoint.settings()
    if modality == "video":
        pooling = "head" if is_timm(checkpoint) else "class token" if config.get("model_type") == "dinov2" else "mean"
        return replace(recipe, pooling=pooling, preprocessing=video | _image_settings(checkpoint))
    depth = _depth(checkpoint, modality)
    layers = tuple(sorted({max(1, round(depth * share)) for share in _DEPTHS}))
    if preset:
        layers = (depth - PRESETS[preset].layers_from_top,)
    if modality == "audio":
        return replace(recipe, layers=layers, preprocessing=windowed)
    tuned = checkpoint.settings(TUNED_SETTINGS) if (checkpoint.folder / TUNED_SETTINGS).exists() else {}
    marks = {"tuned_on": tuned["tuned_on"]} if tuned else {}
    if preset or tuned.get("context") == "utterance":
        return replace(recipe, layers=layers if preset else (depth,), preprocessing={"spelling": "as given"} | marks)
    return replace(
        recipe,
        layers=tuple(tuned.get("layers", layers)),
        pooling="mean" if tuned else "mean without full stops",
        context="conversation",
        word_layer=max(1, round(depth * _DEPTHS[1])),
        preprocessing={"spelling": "ecf", "speakers": "aliases"} | marks,
    )


def is_timm(checkpoint: Checkpoint) -> bool:
    return "pretrained_cfg" in checkpoint.settings()


def _depth(checkpoint: Checkpoint, modality: str) -> int:
    config = checkpoint.settings()
    names = ("encoder_layers", "num_hidden_layers", "n_layers", "num_layers", "n_layer")
    depth = next((config[name] for name in names if name in config), None)
    file = checkpoint.folder / "preprocessor_config.json"
    takes = "text" if not file.exists() else "audio" if "sampling_rate" in checkpoint.settings(file.name) else "video"
    if depth is None or takes != modality:
        hint = "an audio model has a preprocessor_config.json with its sampling rate, and a text model has none"
        raise InputError(f"{checkpoint.name} is not an encoder of {modality}: {hint}. Choose another --encoder.")
    return depth


def _image_settings(checkpoint: Checkpoint) -> dict[str, Any]:
    """Scale so that the picture covers (`fit` "cover") or is ("stretch") `resize`, then keep the central `size`."""
    if is_timm(checkpoint):
        config = checkpoint.settings()["pretrained_cfg"]
        size = list(config["input_size"][1:])
        return {
            "size": size,
            "fit": "stretch" if config.get("crop_mode") == "squash" else "cover",
            "resize": [int(side / config.get("crop_pct", 0.875)) for side in size],
            "filter": config.get("interpolation", "bicubic"),
            "mean": list(config["mean"]),
            "std": list(config["std"]),
        }
    from emocause.extract.pretrained.library import load_part

    processor = load_part("AutoImageProcessor", checkpoint, "pictures")
    shortest = processor.size.get("shortest_edge")
    size = resize = [shortest, shortest] if shortest else [processor.size["height"], processor.size["width"]]
    fit = "cover" if shortest else "stretch"
    if getattr(processor, "do_center_crop", False):
        size = [processor.crop_size["height"], processor.crop_size["width"]]
    elif shortest and getattr(processor, "crop_pct", None):  # ConvNeXt's processor, which ResNet shares
        resize, fit = ([int(shortest / processor.crop_pct)] * 2, fit) if shortest < 384 else (size, "stretch")
    return {
        "size": size,
        "fit": fit,
        "resize": resize,
        "filter": _PILLOW_FILTERS.get(int(processor.resample), "bicubic"),
        "mean": list(processor.image_mean) if processor.do_normalize else [0.0] * 3,
        "std": list(processor.image_std) if processor.do_normalize else [1.0] * 3,
    }


def whole_picture(height: int, width: int) -> dict[str, Any]:
    """The geometry that crops nothing, and fills the rest with black."""
    return {"size": [height, width], "fit": "pad", "resize": [height, width], "filter": "bicubic"}
