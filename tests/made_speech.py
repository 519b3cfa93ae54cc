"""Speech, calls and music made for the tests, at 16 kHz."""

import subprocess

import numpy as np
from made_media import write_media

from emocause.data.corpus import Clip
from emocause.extract.media.clips import ClipReader

RATE = 16000


def spoken(text, voice="en-us"):
    subprocess.run(["espeak-ng", "-v", voice, "-s", "150", "-w", "spoken.wav", text], check=True)
    samples = ClipReader()(Clip("spoken.wav"))
    return samples[: np.flatnonzero(np.abs(samples) > 0.01)[-1]]


def timeline(seconds, *events):
    """Each event is a time and the samples that start then."""
    track = np.zeros(round(seconds * RATE), np.float32)
    for start, samples in events:
        track[round(start * RATE) :][: len(samples)] += samples
    return track


def noise(seconds, level, seed=0):
    return np.random.default_rng(seed).normal(0, level, round(seconds * RATE))


def music(seconds):
    """Plucked chords with overtones, over a drum."""
    time = np.arange(RATE // 2) / RATE
    beats = []
    for root in np.random.default_rng(0).choice([196, 220, 262, 294, 330], 2 * seconds):
        partials = [np.sin(2 * np.pi * root * step * n * time) / n for step in (1, 1.25, 1.5) for n in range(1, 7)]
        beats.append(0.1 * sum(partials) * np.exp(-4 * time) + noise(0.5, 0.1) * np.exp(-40 * time))
    return np.concatenate(beats)


def write_sound(path, *channels, codec="pcm_s16le"):
    layout = "stereo" if len(channels) == 2 else "mono"
    return write_media(path, audio=np.stack(channels), audio_codec=codec, layout=layout)
