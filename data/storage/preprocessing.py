"""How each kind of input is prepared for an encoder."""

from dataclasses import dataclass

FRAMES = 16
SAMPLE_RATE = 16_000


@dataclass(frozen=True)
class PictureSettings:
    """A picture is scaled to `resize` (height, width), and then cropped or padded to `size` about its centre."""

    size: tuple[int, int]
    resize: tuple[int, int]
    fit: str = "pad"  # it lies within `resize` ("pad"), covers it ("cover"), or loses its shape to be it ("stretch")
    filter: str = "bicubic"
    mean: tuple[float, ...] = (0.0, 0.0, 0.0)
    std: tuple[float, ...] = (1.0, 1.0, 1.0)
    frames: int = FRAMES
    sampling: str = "middle of equal parts in time"
    decoder: str = "av"

    @staticmethod
    def whole(height: int, width: int, frames: int = FRAMES) -> "PictureSettings":
        """Crops nothing, and fills the rest with black."""
        return PictureSettings((height, width), (height, width), frames=frames)
