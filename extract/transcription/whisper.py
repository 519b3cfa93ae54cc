"""Whisper (Radford et al., 2022) through the long-form decoding of transformers: samples to timed words."""

import copy
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from emocause.data.storage.preprocessing import SAMPLE_RATE
from emocause.extract.pretrained.checkpoints import fetch
from emocause.extract.pretrained.library import load_part, load_pretrained
from emocause.extract.transcription import eight_bit
from emocause.extract.transcription.sentences import Word
from emocause.runtime.devices import Runtime
from emocause.runtime.errors import InputError

_WINDOW = 30 * SAMPLE_RATE
_ENOUGH_FOR_LANGUAGE = 10 * SAMPLE_RATE  # with less, Whisper's guess is poor, and the language before is kept
_FAINTEST = 1e-4  # peak below which sound is not raised any further
DECODING = {
    # A window that loops or is improbable is sampled again, and the last try stands. With the usual 1.35, up to a
    # temperature of 1, someone who really says a thing three times comes out garbled.
    "temperature": (0.0, 0.3, 0.6),
    "compression_ratio_threshold": 4.0,
    "logprob_threshold": -1.0,
    "no_speech_threshold": 0.6,
    "condition_on_prev_tokens": False,  # which would carry a loop of repeated words from window to window
}
_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]")  # Thai to Chinese


class Transcriber:
    def __init__(self, name: str, runtime: Runtime) -> None:
        checkpoint = fetch(name)
        if checkpoint.settings().get("model_type") != "whisper":
            raise InputError(f"{name} is not a Whisper model, so it cannot transcribe. Try openai/whisper-small.")
        self._runtime = eight_bit.runtime_for(name, runtime)
        self._extractor = load_part("AutoFeatureExtractor", checkpoint, "transcription")
        self._tokenizer = load_part("AutoTokenizer", checkpoint, "transcription")
        model = load_pretrained(checkpoint, "transcription", "AutoModelForSpeechSeq2Seq")
        if not getattr(model.generation_config, "alignment_heads", None):
            raise InputError(
                f"{name} has no alignment_heads in its generation_config.json, so it cannot time words. "
                "Copy that file from the Whisper model that it was tuned from."
            )
        self._model = model.to(self._runtime.device, self._runtime.dtype)
        if self._runtime.precision == "int8":
            eight_bit.replace_linears(self._model, self._runtime)
        _spare_work(self._model.get_encoder())
        self._language: str | None = None

    @torch.inference_mode()
    def words(self, samples: np.ndarray, report: Callable[[float], None]) -> list[Word]:
        """In the language spoken. `report` is told now and then which share of the samples is done."""
        inputs = self._extractor(
            samples / max(float(np.abs(samples).max()), _FAINTEST),  # its features depend on the level
            sampling_rate=SAMPLE_RATE,
            return_tensors="pt",
            return_attention_mask=True,
            truncation=False,
            padding="longest" if len(samples) > _WINDOW else "max_length",
        )
        features = inputs.input_features.to(self._runtime.device, self._runtime.dtype)
        device = self._runtime.device
        with torch.random.fork_rng([device] if device.type == "cuda" else []):
            torch.manual_seed(0)  # a window that goes wrong is sampled again
            output = self._model.generate(
                features,
                attention_mask=inputs.attention_mask.to(device),
                return_timestamps=True,
                return_token_timestamps=True,
                return_segments=True,
                monitor_progress=lambda frames: report(float(frames[0, 0] / frames[0, 1])),
                **self._task(features, len(samples)),
                **DECODING,
            )
        return [word for segment in output["segments"][0] for word in self._words_of(segment)]

    def _task(self, features: torch.Tensor, length: int) -> dict[str, Any]:
        settings = self._model.generation_config
        if not settings.is_multilingual:
            return {}
        if self._language is None or length >= _ENOUGH_FOR_LANGUAGE:
            self._language = self._tokenizer.convert_ids_to_tokens(int(self._model.detect_language(features)))
        return {"language": self._language, "task": "transcribe"}

    def _words_of(self, segment: dict[str, Any]) -> list[Word]:
        """A token's time is its end. Punctuation's is the end of the pause, at which the next word starts."""
        words: list[Word] = []
        start = float(segment["start"])
        for text, end in self._pieces(segment["tokens"].tolist(), segment["token_timestamps"].tolist()):
            is_spoken = any(character.isalnum() for character in text)
            if not words or text.startswith(" ") or _UNSPACED.match(text):
                words.append(Word(text, min(start, end), end, opens_line=not words))
            else:
                words[-1] = replace(words[-1], text=words[-1].text + text, end=end if is_spoken else words[-1].end)
            start = end
        return words

    def _pieces(self, tokens: Sequence[int], times: Sequence[float]) -> list[tuple[str, float]]:
        """Tokens as text. They are made of bytes, so one character can take several."""
        pieces, pending = [], []
        for token, time in zip(tokens, times):
            if token < self._tokenizer.eos_token_id:  # the tokens from there on are times and tasks
                pending.append(token)
                text = self._tokenizer.decode(pending, clean_up_tokenization_spaces=False)
                if not text.endswith("\ufffd"):
                    pieces.append((text.replace("\ufffd", ""), time))
                    pending = []
        return pieces


def _spare_work(encoder: Any) -> None:
    """Keep transformers from doing with the encoder what only the decoder needs.

    To time words it turns the whole model to a slow attention, and keeps its weights: 0.6 GB for each 30 s. It also
    encodes a window anew to tell its language, and again to tell whether it holds speech.
    """
    own_config, forward = copy.deepcopy(encoder.config), encoder.forward
    for module in encoder.modules():
        if hasattr(module, "config"):
            module.config = own_config
    last_features, last_states = None, None

    def once_for_each_window(input_features: torch.Tensor, **_: object) -> Any:
        nonlocal last_features, last_states
        if last_features is None or not torch.equal(input_features, last_features):
            last_features, last_states = input_features, forward(input_features, output_attentions=False)
        return copy.copy(last_states)

    encoder.forward = once_for_each_window
