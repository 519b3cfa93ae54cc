"""Any model through transformers' own forward pass, where no fast one recognises it."""

import threading
from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from emocause.extract.encoders.fast.blocks import States
from emocause.extract.pretrained.checkpoints import Checkpoint
from emocause.extract.pretrained.library import load_part, load_pretrained
from emocause.runtime.devices import Runtime
from emocause.runtime.errors import InputError, brief

_USUAL_MAX_TOKENS = 512
_MOST_PADDING = 100  # tokens in a batch


@torch.no_grad()
def _try_out(checkpoint: Checkpoint, purpose: str, run: Callable[[], Tensor]) -> None:
    """Models differ without end, so each is tried on made-up input before it is given the corpus."""
    try:
        first, second = run(), run()
    except torch.OutOfMemoryError:
        raise
    except Exception as error:  # whatever a model raises for input that it does not take
        raise InputError(
            f"{checkpoint.name} cannot be run as an encoder of {purpose} ({brief(error)}). Choose another --encoder."
        ) from None
    if (first - second).norm() > 0.02 * first.norm():
        raise InputError(f"{checkpoint.name} gives other features each time it is run. Choose another --encoder.")


def load_text_model(checkpoint: Checkpoint) -> Any:
    is_t5 = checkpoint.settings().get("model_type") in ("t5", "mt5", "umt5")  # often saved without their decoder
    return load_pretrained(checkpoint, "text", "AutoModelForTextEncoding" if is_t5 else "AutoModel")


class TextPass:
    def __init__(self, checkpoint: Checkpoint, model: Any, runtime: Runtime) -> None:
        config = model.config
        self._model = model.to(runtime.device)
        # The library's DeBERTa overflows its own mask value under autocast.
        self._runtime = Runtime(runtime.device, "fp32") if config.model_type == "deberta" else runtime
        positions = getattr(config, "max_position_embeddings", 0)
        reserved = 2 if "roberta" in config.model_type else 0
        self.max_tokens = positions - reserved if positions > 0 else _USUAL_MAX_TOKENS
        _try_out(checkpoint, "text", lambda: self([[5, 6], [5, 6, 7]], [1])[1])

    def __call__(self, sequences: Sequence[Sequence[int]], layers: Collection[int]) -> States:
        groups = _of_like_length(sequences) if self._runtime.device.type == "cpu" else [sequences]
        with self._runtime.autocast():
            parts = [self._padded(group, layers) for group in groups]
        return {layer: torch.cat([part[layer] for part in parts]) for layer in layers}

    def _padded(self, sequences: Sequence[Sequence[int]], layers: Collection[int]) -> States:
        padding = getattr(self._model.config, "pad_token_id", None) or 0
        ids = nn.utils.rnn.pad_sequence([torch.tensor(s) for s in sequences], True, padding).to(self._runtime.device)
        mask = (torch.arange(ids.shape[1]) < torch.tensor([len(s) for s in sequences])[:, None]).to(ids.device)
        hidden = self._model(input_ids=ids, attention_mask=mask.long(), output_hidden_states=True).hidden_states
        return {layer: hidden[layer][mask].float() for layer in layers}


def _of_like_length(sequences: Sequence[Sequence[int]]) -> list[list[Sequence[int]]]:
    """In their order, cut wherever more padding would cost a CPU more than another pass does."""
    groups = [[sequences[0]]]
    for sequence in sequences[1:]:
        lengths = [*map(len, groups[-1]), len(sequence)]
        if max(lengths) * len(lengths) - sum(lengths) > _MOST_PADDING:
            groups.append([])
        groups[-1].append(sequence)
    return groups


class AudioPass:
    """One clip at a time, since padding would change the features."""

    def __init__(self, checkpoint: Checkpoint, runtime: Runtime) -> None:
        self._extractor, self._runtime = load_part("AutoFeatureExtractor", checkpoint, "audio"), runtime
        self._model = load_pretrained(checkpoint, "audio").to(runtime.device)
        self._in_use = threading.Lock()
        second = np.sin(np.arange(self._extractor.sampling_rate, dtype=np.float32))
        _try_out(checkpoint, "audio", lambda: self([second], [1])[0][1])

    def __call__(self, waves: Sequence[np.ndarray], layers: Collection[int]) -> tuple[States, list[int]]:
        run = self._whisper if self._model.config.model_type == "whisper" else self._run
        outputs = [run(wave) for wave in waves]
        by_clip = [[*output.hidden_states[:-1], output.last_hidden_state] for output in outputs]
        states = {layer: torch.cat([hidden[layer][0].float() for hidden in by_clip]) for layer in layers}
        return states, [hidden[-1].shape[1] for hidden in by_clip]

    def _inputs(self, wave: np.ndarray, **options: Any) -> Any:
        rate = self._extractor.sampling_rate
        return self._extractor(wave, sampling_rate=rate, return_tensors="pt", **options).to(self._runtime.device)

    def _run(self, wave: np.ndarray) -> Any:
        inputs = self._inputs(wave)
        with self._runtime.autocast():
            return self._model(**inputs, output_hidden_states=True)

    def _whisper(self, wave: np.ndarray) -> Any:
        """The library insists on 30 s, so its first layer is handed the clip at its own length instead."""
        model, unpadded = self._model, self._inputs(wave, padding="do_not_pad")["input_features"]
        with self._in_use, model.conv1.register_forward_pre_hook(lambda *_: (unpadded,)):
            every_position = model.embed_positions
            model.embed_positions = nn.Embedding.from_pretrained(every_position.weight[: (unpadded.shape[2] + 1) // 2])
            try:
                return self._run(wave)
            finally:
                model.embed_positions = every_position


class PicturePass:
    def __init__(self, checkpoint: Checkpoint, runtime: Runtime, size: Sequence[int], class_token: bool) -> None:
        model = load_pretrained(checkpoint, "pictures").to(runtime.device)
        self._model, self._runtime, self._class_token = getattr(model, "vision_model", model), runtime, class_token
        if hasattr(self._model.config, "num_frames"):
            raise InputError(f"{checkpoint.name} is not a model of single pictures. Choose another --encoder.")
        if hasattr(self._model.config, "mask_ratio"):  # ViT-MAE hides patches at random, even when it is not training
            self._model.config.mask_ratio = 0.0
        pixels = torch.linspace(-1, 1, 3 * size[0] * size[1], device=runtime.device).view(1, 3, *size)
        _try_out(checkpoint, "pictures", lambda: self(pixels))

    def __call__(self, pixels: Tensor) -> Tensor:
        with self._runtime.autocast():
            hidden = self._model(pixel_values=pixels).last_hidden_state.float()
        return hidden[:, 0] if self._class_token else hidden.mean((2, 3) if hidden.ndim == 4 else 1)
