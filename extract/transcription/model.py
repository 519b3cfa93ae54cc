"""A Whisper checkpoint (Radford et al., 2022), loaded to transcribe."""

from dataclasses import replace

import numpy as np
import torch

from emocause.data.storage.preprocessing import SAMPLE_RATE
from emocause.extract.encoders.fast.blocks import int8_if_preferred
from emocause.extract.encoders.fast.whisper import Whisper
from emocause.extract.pretrained.checkpoints import fetch
from emocause.extract.pretrained.tokenizer import open_spelling
from emocause.extract.pretrained.weights import read_weights
from emocause.extract.transcription import DEFAULT
from emocause.extract.transcription.decoder import Decoder
from emocause.extract.transcription.languages import Languages
from emocause.extract.transcription.search import Rules
from emocause.runtime.devices import Runtime, native_precision
from emocause.runtime.errors import InputError

WINDOW = 30 * SAMPLE_RATE
STEP = SAMPLE_RATE // 50  # samples to one of the encoder's frames, which is also the step of the tokens that tell times
_MOST_WINDOWS, _MOST_MEMORY = 8, 2**30  # at once; the bytes are those of the windows' keys and values


class Model:
    def __init__(self, name: str, offered: Runtime) -> None:
        checkpoint = fetch(name)
        config = checkpoint.settings()
        if config.get("model_type") != "whisper":
            raise InputError(f"{name} is not a Whisper model, so it cannot transcribe. Try openai/whisper-small.")
        settings = checkpoint.settings("generation_config.json") if checkpoint.has("generation_config.json") else {}
        if not settings.get("alignment_heads"):
            raise InputError(
                f"{name} has no alignment_heads in its generation_config.json, so it cannot time words. "
                "Copy that file from the Whisper model that it was tuned from."
            )
        self.runtime = _runtime_for(name, offered)
        self.spell = open_spelling(checkpoint)
        weights = read_weights(checkpoint)
        try:
            self.rules, self.languages = Rules(settings), Languages(settings)
            self._depth = config["encoder_layers"]
            processor = checkpoint.processor_settings() | {"dither": 0}  # its noise would make two runs differ
            self._encoder = Whisper(weights, config, processor, self.runtime, self._depth)
            self.decoder = Decoder(weights, config, settings["alignment_heads"], self.runtime)
        except KeyError as missing:
            raise InputError(
                f"{name} cannot transcribe: its weights and JSON files lack {missing}. "
                "Download it again, or choose another model."
            ) from None
        layers, heads = len(self.decoder.blocks), self.decoder.heads
        if any(layer >= layers or head >= heads for layer, head in self.decoder.timing_heads):
            raise InputError(
                f"The alignment_heads in the generation_config.json of {name} are those of a larger decoder, "
                "so it cannot time words. Choose another model."
            )

    @property
    def windows_at_once(self) -> int:
        each = 2 * len(self.decoder.blocks) * WINDOW // STEP * self.decoder.positions.shape[1]
        size = 1 if self.runtime.precision == "int8" else self.runtime.dtype.itemsize
        return max(1, min(_MOST_WINDOWS, _MOST_MEMORY // (each * size)))

    def states(self, window: np.ndarray) -> torch.Tensor:
        """The encoder's, as [frames, width]."""
        states, _ = self._encoder([np.pad(window, (0, WINDOW - len(window)))], [self._depth])
        return states[self._depth]


def _runtime_for(name: str, offered: Runtime) -> Runtime:
    """Unasked, int8 serves only where it was measured: for the default model, in the place of fp32."""
    if offered.precision in ("bf16", "fp16"):  # perhaps meant for another machine, and slow where it is emulated
        return replace(offered, precision=native_precision(offered.device))
    return int8_if_preferred(offered) if offered.precision == "fp32" and name == DEFAULT else offered
