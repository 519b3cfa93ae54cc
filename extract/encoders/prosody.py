"""`--encoder prosody`: statistics of pitch, energy and MFCCs. Needs no download."""

from collections.abc import Sequence

import librosa
import numpy as np

from emocause.data.storage.recipe import SAMPLE_RATE
from emocause.extract.encoders.base import Arrays
from emocause.extract.encoders.waveforms import pieces

_FRAME, _HOP = 800, 160  # 50 ms holds three periods of the lowest voice
_SILENCE_DB = 30  # frames this far below the loudest are pauses, whose pitch is noise


class ProsodyEncoder:
    def encode(self, inputs: Sequence[np.ndarray]) -> list[Arrays]:
        return [{"features": _statistics(samples)[None].astype(np.float32)} for samples in inputs]


def _tracks(samples: np.ndarray) -> np.ndarray:
    """[23, frames]: energy in dB, pitch in octaves, zero-crossing rate, and 20 MFCCs."""
    energy = librosa.feature.rms(y=samples, frame_length=_FRAME, hop_length=_HOP)
    pitch = librosa.yin(samples, fmin=60, fmax=600, sr=SAMPLE_RATE, frame_length=_FRAME, hop_length=_HOP)
    crossings = librosa.feature.zero_crossing_rate(samples, frame_length=_FRAME, hop_length=_HOP)
    mfcc = librosa.feature.mfcc(y=samples, sr=SAMPLE_RATE, n_mfcc=20, n_fft=_FRAME, hop_length=_HOP, n_mels=40)
    return np.vstack([20 * np.log10(energy + 1e-5), np.log2(pitch), crossings, mfcc])


def _statistics(samples: np.ndarray) -> np.ndarray:
    """[140]: six statistics of each track over the frames that sound, their share, and the log duration."""
    tracks = np.hstack([_tracks(piece) for piece in pieces(samples)])
    sounding = tracks[0] > tracks[0].max() - _SILENCE_DB
    kept = tracks[:, sounding]
    movement = np.abs(np.diff(kept, prepend=kept[:, :1])).mean(1)
    spread = np.percentile(kept, [10, 50, 90], axis=1).ravel()
    whole = [sounding.mean(), np.log1p(len(samples) / SAMPLE_RATE)]
    return np.concatenate([kept.mean(1), kept.std(1), movement, spread, whole])
