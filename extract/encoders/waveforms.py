"""Cutting a waveform into pieces that any audio encoder accepts."""

import numpy as np

from emocause.data.storage.recipe import SAMPLE_RATE
from emocause.extract.recipes import WINDOW_SECONDS

MIN_SAMPLES = 800  # 50 ms; the models' first convolutions need 25


def pieces(samples: np.ndarray) -> list[np.ndarray]:
    """Consecutive windows of at most 30 s. One that is too short is padded with silence."""
    step = WINDOW_SECONDS * SAMPLE_RATE
    windows = [samples[at : at + step] for at in range(0, max(1, len(samples)), step)]
    return [np.pad(window, (0, max(0, MIN_SAMPLES - len(window)))) for window in windows]
