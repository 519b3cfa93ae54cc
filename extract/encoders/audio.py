"""Audio features: the mean over time of some layers. No clip is ever padded to another's length."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from emocause.data.storage.preprocessing import SAMPLE_RATE, AudioSettings
from emocause.data.storage.recipe import Pooling, Recipe
from emocause.data.storage.units import Unit
from emocause.extract.encoders.audio_windows import IN_WINDOWS, pieces
from emocause.extract.encoders.base import Choice
from emocause.extract.encoders.checkpoint_encoder import PretrainedEncoder, depth_of, first_that_fits, layers_for
from emocause.extract.pretrained.checkpoints import fetch
from emocause.runtime.grouping import filling

if TYPE_CHECKING:
    from emocause.extract.encoders.library_passes import AudioPass
    from emocause.runtime.devices import Runtime

_SECONDS_AT_ONCE = {"cpu": 30}  # bounds the memory that a very long utterance takes
_SECONDS_AT_ONCE_ON_A_GPU = 300


class AudioEncoder(PretrainedEncoder):
    kind = "audio"
    default = "openai/whisper-small"

    @classmethod
    def recipe_for(cls, choice: Choice) -> Recipe:
        checkpoint = fetch(choice.name, choice.revision, weights=False)
        layers = layers_for(choice, depth_of(checkpoint, "audio"))
        # A few of Whisper's frames grow to 50 times the others' size, and how far can hang on a rounding error.
        has_outliers = checkpoint.settings().get("model_type") == "whisper" and choice.layers_from_top is None
        pooling: Pooling = "mean of normalised frames" if has_outliers else "mean"
        return Recipe(
            "audio", cls.kind, checkpoint.name, checkpoint.revision, layers, pooling, preprocessing=IN_WINDOWS
        )

    @property
    def is_accurate_in_int8(self) -> bool:
        return super().is_accurate_in_int8 and self.recipe.pooling == "mean of normalised frames"

    def row_bytes(self, unit: Unit) -> float:
        return 4 * len(self.recipe.layers) * self.width

    def load(self, runtime: Runtime) -> None:
        from emocause.extract.encoders.fast.wav2vec import Wav2Vec
        from emocause.extract.encoders.fast.whisper import Whisper
        from emocause.extract.pretrained.weights import read_weights

        def through_the_library() -> AudioPass:
            from emocause.extract.encoders.library_passes import AudioPass

            return AudioPass(checkpoint, runtime)

        checkpoint = self.checkpoint()
        processor = checkpoint.processor_settings()
        parts = read_weights(checkpoint), checkpoint.settings(), processor, runtime, max(self.recipe.layers)
        self._model = first_that_fits(lambda: Whisper(*parts), lambda: Wav2Vec(*parts), library=through_the_library)
        self._rate = processor["sampling_rate"]
        self._samples_at_once = _SECONDS_AT_ONCE.get(runtime.device.type, _SECONDS_AT_ONCE_ON_A_GPU) * SAMPLE_RATE

    def encode(self, inputs: Sequence[np.ndarray]) -> Sequence[np.ndarray]:
        import torch

        from emocause.extract.encoders.means import Means

        settings, layers = self.recipe.settings(AudioSettings), self.recipe.layers
        windows = [(clip, piece) for clip, samples in enumerate(inputs) for piece in pieces(samples, settings)]
        by_clip = Means(len(inputs))
        for group in filling(windows, lambda window: len(window[1]), self._samples_at_once):
            states, lengths = self._model([self._at_model_rate(piece) for _, piece in group], layers)
            stacked = torch.stack([states[layer] for layer in layers], 1)
            if self.recipe.pooling == "mean of normalised frames":
                stacked = torch.layer_norm(stacked, stacked.shape[2:])
            by_clip.add(stacked, np.repeat([clip for clip, _ in group], lengths))
        return list(by_clip.result().cpu().numpy())

    def _at_model_rate(self, samples: np.ndarray) -> np.ndarray:
        if self._rate == SAMPLE_RATE:
            return samples
        import librosa

        return librosa.resample(samples, orig_sr=SAMPLE_RATE, target_sr=self._rate)
