"""`--encoder prosody`: statistics of pitch, energy and MFCCs. Needs no download."""

from collections.abc import Sequence

import numpy as np

from emocause.data.storage.preprocessing import SAMPLE_RATE, AudioSettings
from emocause.data.storage.recipe import Recipe
from emocause.data.storage.units import Unit
from emocause.extract.encoders.audio_windows import IN_WINDOWS, pieces
from emocause.extract.encoders.base import BuiltInEncoder, Choice

_WIDTH = 140
_FRAME, _HOP = 800, 160  # 50 ms holds three periods of the lowest voice
_SILENCE_DB = 30  # frames this far below the loudest are pauses, whose pitch is noise


class ProsodyEncoder(BuiltInEncoder):
    kind = "prosody"

    @classmethod
    def recipe_for(cls, choice: Choice) -> Recipe:
        if choice.modality != "audio":
            return super().recipe_for(choice)
        return Recipe("audio", cls.kind, cls.kind, pooling="statistics", preprocessing=IN_WINDOWS)

    def row_bytes(self, unit: Unit) -> float:
        return 4 * _WIDTH

    def encode(self, inputs: Sequence[np.ndarray]) -> list[np.ndarray]:
        return [_statistics(samples, self.recipe.settings(AudioSettings)) for samples in inputs]


def _tracks(samples: np.ndarray) -> np.ndarray:
    """[23, frames]: energy in dB, pitch in octaves, zero-crossing rate, and 20 MFCCs."""
    import librosa

    energy = librosa.feature.rms(y=samples, frame_length=_FRAME, hop_length=_HOP)
    pitch = librosa.yin(samples, fmin=60, fmax=600, sr=SAMPLE_RATE, frame_length=_FRAME, hop_length=_HOP)
    crossings = librosa.feature.zero_crossing_rate(samples, frame_length=_FRAME, hop_length=_HOP)
    mfcc = librosa.feature.mfcc(y=samples, sr=SAMPLE_RATE, n_mfcc=20, n_fft=_FRAME, hop_length=_HOP, n_mels=40)
    return np.vstack([20 * np.log10(energy + 1e-5), np.log2(pitch), crossings, mfcc])


def _statistics(samples: np.ndarray, settings: AudioSettings) -> np.ndarray:
    """[140]: six statistics of each track over the frames that sound, their share, and the log duration."""
    tracks = np.hstack([_tracks(piece) for piece in pieces(samples, settings)])
    sounding = tracks[0] > tracks[0].max() - _SILENCE_DB
    kept = tracks[:, sounding]
    movement = np.abs(np.diff(kept, prepend=kept[:, :1])).mean(1)
    spread = np.percentile(kept, [10, 50, 90], axis=1).ravel()
    whole = [sounding.mean(), np.log1p(len(samples) / SAMPLE_RATE)]
    return np.concatenate([kept.mean(1), kept.std(1), movement, spread, whole])
