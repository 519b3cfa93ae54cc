"""Cutting a waveform into pieces that any audio encoder accepts."""

import numpy as np

from emocause.data.storage.preprocessing import SAMPLE_RATE, AudioSettings

IN_WINDOWS = AudioSettings(window_seconds=30)  # Whisper's limit, and a bound on memory for the others
MIN_SAMPLES = 800  # 50 ms; the models' first convolutions need 25


def pieces(samples: np.ndarray, settings: AudioSettings) -> list[np.ndarray]:
    """Consecutive windows. One that is too short is padded with silence."""
    assert settings.window_seconds
    step = settings.window_seconds * SAMPLE_RATE
    windows = [samples[at : at + step] for at in range(0, max(1, len(samples)), step)]
    return [np.pad(window, (0, max(0, MIN_SAMPLES - len(window)))) for window in windows]
