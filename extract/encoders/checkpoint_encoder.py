"""What the encoders on a Hugging Face or timm checkpoint share."""

import logging
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

from emocause.extract.encoders.base import BuiltInEncoder, Choice
from emocause.extract.pretrained.checkpoints import Checkpoint, fetch
from emocause.runtime.errors import InputError

if TYPE_CHECKING:
    from emocause.runtime.devices import Runtime

log = logging.getLogger("emocause")
DEPTHS = (1 / 2, 2 / 3, 11 / 12)  # middle layers hold more of the emotion than the last


class PretrainedEncoder(BuiltInEncoder):
    default: ClassVar[str]

    def checkpoint(self, weights: bool = True) -> Checkpoint:
        return fetch(self.recipe.encoder, self.recipe.revision, weights)

    def fetch(self) -> None:
        self.checkpoint()

    @property
    def is_accurate_in_int8(self) -> bool:
        """Whether its rows have been measured to be, as docs/speed.md tells."""
        return self.recipe.encoder == self.default

    def runtime_for(self, offered: Runtime) -> Runtime:
        from emocause.extract.encoders.fast.blocks import int8_if_preferred

        return int8_if_preferred(offered) if self.is_accurate_in_int8 else offered

    @cached_property
    def width(self) -> int:
        config = self.checkpoint(weights=False).settings()
        config = config.get("vision_config", config)
        widths = (config.get(name) for name in ("hidden_size", "d_model", "dim", "n_embd", "num_features"))
        return next(filter(None, widths), config.get("hidden_sizes", [768])[-1])


def depth_of(checkpoint: Checkpoint, modality: str) -> int:
    """Its number of layers. Refuses a model of another modality."""
    config, processor = checkpoint.settings(), checkpoint.processor_settings()
    names = ("encoder_layers", "num_hidden_layers", "n_layers", "num_layers", "n_layer")
    depth = next((config[name] for name in names if name in config), None)
    takes = "text" if not processor else "audio" if "sampling_rate" in processor else "video"
    if depth is None or takes != modality:
        hint = (
            "an audio model comes with a processor's settings that give its sampling rate, and a text model with none"
        )
        raise InputError(f"{checkpoint.name} is not an encoder of {modality}: {hint}. Choose another --encoder.")
    return depth


def layers_at(shares: tuple[float, ...], depth: int) -> tuple[int, ...]:
    return tuple(sorted({max(1, round(depth * share)) for share in shares}))


def layers_for(choice: Choice, depth: int) -> tuple[int, ...]:
    return layers_at(DEPTHS, depth) if choice.layers_from_top is None else (depth - choice.layers_from_top,)


def first_that_fits[Pass](*fast: Callable[[], Any], library: Callable[[], Pass]) -> Pass:
    """A fast pass that does not find a setting or a weight where it expects one gives way to the library's own."""
    for build in fast:
        try:
            return build()
        except KeyError as error:
            log.debug("A fast pass does not recognise %s.", error)
    return library()
