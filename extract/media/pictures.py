"""A decoded frame to the upright RGB picture that an encoder takes."""

from dataclasses import dataclass

import av
import numpy as np
from av.video.reformatter import Interpolation, VideoReformatter

from emocause.data.storage.preprocessing import PictureSettings
from emocause.extract.media.hdr import is_hdr, tone_map


@dataclass(frozen=True)
class Frames:
    """The sampled frames of a clip. A frame that is sampled twice is held once."""

    pictures: np.ndarray  # [distinct, height, width, 3], uint8
    order: np.ndarray  # [16], which picture each sample is
    times: np.ndarray  # [16], seconds on the container's clock


class Scaler:
    """Scales while it converts to RGB, so the full-size picture is never made. `geometry` is from the recipe."""

    def __init__(self, geometry: PictureSettings, pixel_aspect: float = 1.0) -> None:
        self._geometry, self._pixel_aspect = geometry, pixel_aspect
        self._reformatter = VideoReformatter()
        self._filter = Interpolation[geometry.filter.upper().replace("NEAREST", "POINT")]

    def __call__(self, frame: av.VideoFrame) -> np.ndarray:
        transposed, flips = _orientation(frame)
        shown = frame.height, frame.width * self._pixel_aspect
        height, width = self._scaled(*shown[::-1])[::-1] if transposed else self._scaled(*shown)
        flags = self._filter | Interpolation.FULL_CHR_H_INT
        # Planes hold the same pixels and are filled twice as fast, but some FFmpegs leave an unscaled one's edge out.
        eight_bits = "rgb24" if (width, height) == (frame.width, frame.height) else "gbrp"
        pixels = "rgb48le" if is_hdr(frame) else eight_bits
        picture = self._reformatter.reformat(frame, width, height, pixels, interpolation=flags, threads=1).to_ndarray()
        if is_hdr(frame):
            picture = tone_map(picture, frame)
        return _centre(np.flip(picture.swapaxes(0, 1) if transposed else picture, flips), *self._geometry.size)

    def _scaled(self, height: float, width: float) -> tuple[int, int]:
        rows, columns = self._geometry.resize
        if self._geometry.fit == "stretch":
            return rows, columns
        factor = (max if self._geometry.fit == "cover" else min)(rows / height, columns / width)
        return max(1, int(height * factor + 1e-6)), max(1, int(width * factor + 1e-6))


def _orientation(frame: av.VideoFrame) -> tuple[bool, tuple[int, ...]]:
    """Whether to transpose, and the axes to flip after that. PyAV reports the display matrix and does not apply it."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return False, ()
    (a, b, _), (c, d, _), _ = np.frombuffer(bytes(matrix), np.int32).reshape(3, 3).tolist()
    transposed = abs(b) > abs(a)
    return transposed, tuple(axis for axis, sign in enumerate((b, c) if transposed else (d, a)) if sign < 0)


def _centre(picture: np.ndarray, height: int, width: int) -> np.ndarray:
    """Crop, or pad with black, about the centre."""
    canvas = np.zeros((height, width, 3), np.uint8)
    rows, columns = min(height, picture.shape[0]), min(width, picture.shape[1])

    def middle(array: np.ndarray) -> np.ndarray:
        top, left = (array.shape[0] - rows) // 2, (array.shape[1] - columns) // 2
        return array[top : top + rows, left : left + columns]

    middle(canvas)[:] = middle(picture)
    return canvas
