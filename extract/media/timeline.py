"""When each frame of a video appears, and which other frames it is built on."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

_LOOK_AHEAD = 4  # frames. Encoders put up to three B-frames before the frame that those are built on


@dataclass(frozen=True)
class Timeline:
    """A tick is a time in the stream's own unit. Every array is sorted."""

    ticks: np.ndarray  # [frames]
    keyframes: np.ndarray  # the ticks from which decoding can start
    times: np.ndarray  # [frames], seconds on the container's clock
    end: float  # when the last frame leaves the screen

    def sample(self, count: int, start: float, end: float) -> np.ndarray:
        """Which frames are on screen at the middles of `count` equal parts of start..end."""
        moments = start + (np.arange(count) + 0.5) * (end - start) / count
        return np.maximum(np.searchsorted(self.times, moments + 1e-6, side="right") - 1, 0)

    def keyframe_for(self, tick: int) -> int:
        return int(self.keyframes[max(0, np.searchsorted(self.keyframes, tick, "right") - 1)])

    def is_built_on(self, frame: int, ticks: Collection[int]) -> bool:
        """Whether the frame at that position may take pixels from one at any of `ticks`."""
        first = self.keyframe_for(self.ticks[frame])
        last = self.ticks[min(frame + _LOOK_AHEAD, len(self.ticks) - 1)]
        return any(first <= tick <= last for tick in ticks)
