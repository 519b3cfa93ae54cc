"""How a checkpoint wants its pictures prepared."""

from collections.abc import Mapping
from typing import Any

from emocause.data.storage.preprocessing import PictureSettings
from emocause.extract.pretrained.checkpoints import Checkpoint
from emocause.runtime.errors import InputError

_PILLOW_FILTERS = {0: "point", 1: "lanczos", 2: "bilinear", 3: "bicubic", 4: "area"}
_NEEDED = {"size", "resample", "do_center_crop", "do_normalize", "image_mean", "image_std"}


def is_timm(checkpoint: Checkpoint) -> bool:
    return "pretrained_cfg" in checkpoint.settings()


def picture_settings(checkpoint: Checkpoint) -> PictureSettings:
    if is_timm(checkpoint):
        return _from_timm(checkpoint.settings()["pretrained_cfg"])
    processor = checkpoint.processor_settings()
    is_complete = processor.keys() >= _NEEDED and all(isinstance(processor.get(n), dict) for n in ("size", "crop_size"))
    if not is_complete:  # the processor's class knows what the file leaves out
        from emocause.extract.pretrained.library import load_part

        processor = load_part("AutoImageProcessor", checkpoint, "pictures").to_dict()
    try:
        return _from_processor(processor)
    except KeyError, TypeError, AttributeError:
        raise InputError(
            f"{checkpoint.name} takes pictures of no fixed size, which emocause cannot prepare. "
            "Choose a variant with a fixed resolution."
        ) from None


def _from_timm(config: Mapping[str, Any]) -> PictureSettings:
    _, height, width = config["input_size"]
    share = config.get("crop_pct", 0.875)
    return PictureSettings(
        (height, width),
        resize=(int(height / share), int(width / share)),
        fit="stretch" if config.get("crop_mode") == "squash" else "cover",
        filter=config.get("interpolation", "bicubic"),
        mean=tuple(config["mean"]),
        std=tuple(config["std"]),
    )


def _from_processor(processor: Mapping[str, Any]) -> PictureSettings:
    shortest = processor["size"].get("shortest_edge")
    size = resize = (shortest, shortest) if shortest else (processor["size"]["height"], processor["size"]["width"])
    fit = "cover" if shortest else "stretch"
    if processor.get("do_center_crop"):
        size = processor["crop_size"]["height"], processor["crop_size"]["width"]
    elif shortest and processor.get("crop_pct"):  # ConvNeXt's processor, which ResNet shares
        if shortest < 384:
            resize = (int(shortest / processor["crop_pct"]),) * 2
        else:
            fit = "stretch"
    kind = _PILLOW_FILTERS.get(int(processor["resample"]), "bicubic")
    if not processor["do_normalize"]:
        return PictureSettings(size, resize, fit, kind)
    return PictureSettings(size, resize, fit, kind, tuple(processor["image_mean"]), tuple(processor["image_std"]))
