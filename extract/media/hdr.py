"""High dynamic range pictures (ITU-R BT.2100: PQ and HLG) as an ordinary screen would show them.

Encoders learned from ordinary pictures. Taken as one of those, an HDR picture is grey and pale.
"""

from functools import cache

import av
import numpy as np
from av.video.reformatter import ColorPrimaries, ColorTrc

_WHITE = 203.0  # cd/m² of a white sheet of paper in an HDR picture (BT.2408)
_PEAK = 1000.0  # cd/m² of HLG's reference screen, and of most PQ masters; anything brighter becomes white
_KNEE = 0.3  # light up to this share of white is left as it is
_HLG_GAMMA = 1.2  # of a screen with that peak
_SCREEN_GAMMA = 2.4  # BT.1886
_LUMINANCE = np.array([0.2627, 0.6780, 0.0593], np.float32)
_BT2020_TO_BT709 = np.array(
    [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]], np.float32
)


def is_hdr(frame: av.VideoFrame) -> bool:
    return frame.color_trc in (ColorTrc.SMPTE2084, ColorTrc.ARIB_STD_B67)


def tone_map(signal: np.ndarray, frame: av.VideoFrame) -> np.ndarray:
    """[height, width, 3]: uint16 RGB in the colours of `frame`, to uint8 RGB in BT.709."""
    if frame.color_trc == ColorTrc.SMPTE2084:
        nits = _pq_table()[signal]
    else:
        scene = _hlg_table()[signal]
        nits = _PEAK * scene * (scene @ _LUMINANCE)[..., None] ** (_HLG_GAMMA - 1)
    light = nits / _WHITE
    if frame.color_primaries != ColorPrimaries.BT709:
        light = np.maximum(light @ _BT2020_TO_BT709.T, 0)
    # All three channels are scaled alike, which keeps the hue.
    brightest = np.maximum(light.max(-1, keepdims=True), _KNEE)
    light *= np.minimum(_roll_off(brightest), 1) / brightest
    return np.rint(255 * light ** (1 / _SCREEN_GAMMA)).astype(np.uint8)


def _roll_off(light: np.ndarray) -> np.ndarray:
    """The Möbius curve that leaves the knee with slope 1 and takes the peak to 1, as in FFmpeg's `tonemap`."""
    above = light - _KNEE
    bend = 1 / (1 - _KNEE) - 1 / (_PEAK / _WHITE - _KNEE)
    return _KNEE + above / (1 + bend * above)


@cache
def _pq_table() -> np.ndarray:
    """The screen's cd/m² for each 16-bit value."""
    m1, m2 = 2610 / 16384, 2523 / 32
    c1, c2, c3 = 3424 / 4096, 2413 / 128, 2392 / 128
    root = np.linspace(0, 1, 2**16) ** (1 / m2)
    return (10_000 * (np.maximum(root - c1, 0) / (c2 - c3 * root)) ** (1 / m1)).astype(np.float32)


@cache
def _hlg_table() -> np.ndarray:
    """The scene's light, from 0 to 1, for each 16-bit value."""
    a, b, c = 0.17883277, 0.28466892, 0.55991073
    signal = np.linspace(0, 1, 2**16)
    return np.where(signal <= 0.5, signal**2 / 3, (np.exp((signal - c) / a) + b) / 12).astype(np.float32)
