"""How each kind of input is prepared for an encoder."""

from dataclasses import dataclass
from typing import Literal

from emocause.data.spelling import AS_GIVEN

FRAMES = 16
SAMPLE_RATE = 16_000
TYPICAL_SECONDS = 3.0  # of an utterance whose length is not known
# In context, speakers are renamed as they appear. One with no name is "unknown", or one of two "alternating".
type Speakers = Literal["left out", "aliases, else unknown", "aliases, else alternating"]


@dataclass(frozen=True)
class TextSettings:
    spelling: str = AS_GIVEN  # or one of the others in SPELLINGS, which suit English alone
    speakers: Speakers = "left out"


@dataclass(frozen=True)
class AudioSettings:
    sample_rate: int = SAMPLE_RATE
    downmix: str = "ffmpeg, normalised"
    window_seconds: int | None = None  # a longer clip is encoded in pieces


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
    def whole(height: int, width: int, frames: int = FRAMES) -> PictureSettings:
        """Crops nothing, and fills the rest with black."""
        return PictureSettings((height, width), (height, width), frames=frames)


@dataclass(frozen=True)
class PromptSettings:
    """What a language model is asked."""

    labels: tuple[str, ...]
    examples: tuple[tuple[str, str, str], ...] = ()  # the previous utterance, the target, and the target's emotion
    question: str = "Which emotion does B show: {}?"
    exchange: str = "A: {}\nB: {}"


type Preprocessing = TextSettings | AudioSettings | PictureSettings | PromptSettings
BY_MODALITY = {"text": TextSettings, "audio": AudioSettings, "video": PictureSettings, "labels": PromptSettings}
