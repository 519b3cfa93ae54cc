"""Audio features: the mean over time of some layers. No clip is ever padded to another's length."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from emocause.data.storage.recipe import SAMPLE_RATE, Recipe
from emocause.extract.encoders.base import Arrays
from emocause.extract.encoders.fast.wav2vec import Wav2Vec
from emocause.extract.encoders.fast.whisper import Whisper
from emocause.extract.encoders.waveforms import pieces
from emocause.extract.pretrained.checkpoints import Checkpoint
from emocause.extract.pretrained.library import load_model, load_part
from emocause.runtime.devices import Runtime

_SAMPLES_AT_ONCE = 60 * SAMPLE_RATE  # bounds the memory that a very long utterance takes


class OneByOne:
    """Any other model, through its own feature extractor and forward pass."""

    def __init__(self, model: Any, extractor: Any, runtime: Runtime) -> None:
        self._model, self._extractor, self._runtime = model, extractor, runtime

    def __call__(self, waves: Sequence[np.ndarray], layers: Collection[int]) -> tuple[dict[int, Tensor], list[int]]:
        states = []
        for wave in waves:
            rate = self._extractor.sampling_rate
            inputs = self._extractor(wave, sampling_rate=rate, return_tensors="pt").to(self._runtime.device)
            with self._runtime.autocast():
                states.append(self._model(**inputs, output_hidden_states=True).hidden_states)
        joined = {layer: torch.cat([hidden[layer][0].float() for hidden in states]) for layer in layers}
        return joined, [hidden[-1].shape[1] for hidden in states]


class AudioEncoder:
    def __init__(self, recipe: Recipe, checkpoint: Checkpoint, runtime: Runtime) -> None:
        self._layers = recipe.layers
        extractor = load_part("AutoFeatureExtractor", checkpoint, "audio")
        self._rate = extractor.sampling_rate
        model = load_model(checkpoint, "audio").to(runtime.device)
        fast = next((kind for kind in (Whisper, Wav2Vec) if kind.fits(model.config)), OneByOne)
        self._states = fast(model, extractor, runtime)

    @torch.inference_mode()
    def encode(self, inputs: Sequence[np.ndarray]) -> list[Arrays]:
        groups: list[list[tuple[int, np.ndarray]]] = [[]]
        for at, samples in enumerate(inputs):
            for piece in pieces(samples):
                if sum(len(held) for _, held in groups[-1]) + len(piece) > _SAMPLES_AT_ONCE:
                    groups.append([])
                groups[-1].append((at, piece))
        sums: list[list[Tensor]] = [[] for _ in inputs]
        frames = [0] * len(inputs)
        for group in groups:
            states, lengths = self._states([self._at_model_rate(piece) for _, piece in group], self._layers)
            stacked = torch.stack([states[layer] for layer in self._layers], 1)
            for (at, _), part in zip(group, stacked.split(lengths)):
                sums[at].append(part.sum(0))
                frames[at] += len(part)
        means = torch.stack([torch.stack(parts).sum(0) / count for parts, count in zip(sums, frames)])
        return [{"features": row} for row in means.cpu().numpy()]

    def _at_model_rate(self, samples: np.ndarray) -> np.ndarray:
        if self._rate == SAMPLE_RATE:
            return samples
        import librosa

        return librosa.resample(samples, orig_sr=SAMPLE_RATE, target_sr=self._rate)
