"""When each frame of a video appears, and which other frames it is built on."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

import av
import numpy as np
from av.container import InputContainer

from emocause.extract.media.container import BadClip, Extent, cut, origin, packets

type Decode = Callable[[av.Packet], list[av.VideoFrame]]
_LOOK_AHEAD = 4  # frames. Encoders put up to three B-frames before the frame that those are built on


@dataclass(frozen=True)
class Timeline:
    """A tick is a time in the stream's own unit. Every array is sorted."""

    ticks: np.ndarray  # [frames]
    keyframes: np.ndarray  # the ticks from which decoding can start
    times: np.ndarray  # [frames], seconds on the container's clock
    end: float  # when the last frame leaves the screen
    last_packet: int | None  # its tick
    shortfall: str | None  # why the file counts as cut short

    def sample(self, count: int, start: float | None, end: float | None) -> np.ndarray:
        """Which frames are on screen at the middles of `count` equal parts of start..end."""
        start, end = cut(start, end, self.times[0], self.end, self.shortfall)
        moments = start + (np.arange(count) + 0.5) * (end - start) / count
        return np.maximum(np.searchsorted(self.times, moments + 1e-6, side="right") - 1, 0)

    def can_be_sought(self) -> bool:
        return len(self.keyframes) > 0 and bool(np.diff(self.ticks).all())

    def keyframe_for(self, tick: int) -> int:
        """The last one up to `tick`, or else the first."""
        starts = self.keyframes if len(self.keyframes) else self.ticks[:1]
        return int(starts[max(0, int(np.searchsorted(starts, tick, "right")) - 1)])

    def is_built_on(self, frame: int, ticks: Collection[int]) -> bool:
        """Whether the frame at that position may take pixels from one at any of `ticks`.

        None does from the last packet, in the middle of which a recording often stops.
        """
        first = self.keyframe_for(self.ticks[frame])
        last = self.ticks[min(frame + _LOOK_AHEAD, len(self.ticks) - 1)]
        return any(first <= tick <= last and tick != self.last_packet for tick in ticks)


def read_timeline(container: InputContainer, stream: av.VideoStream, decode: Decode | None) -> Timeline:
    """From the packets alone, or from the frames that `decode` makes of them."""
    extent = Extent(container)
    ticks: list[int] = []
    keyframes, last_packet = [], None
    lengths: dict[int, int] = {}
    step = round(1 / ((stream.guessed_rate or 25) * (stream.time_base or 1)))
    for packet in packets(container):
        extent.add(packet)
        # A final, empty packet has no `stream_index`.
        if packet.stream is None or packet.stream.index != stream.index:
            continue
        if packet.size:
            last_packet = packet.pts
        if decode:
            for frame in decode(packet):
                ticks.append(frame.pts if frame.pts is not None else max(ticks[-16:], default=-step) + step)
                if frame.key_frame:
                    keyframes.append(ticks[-1])
        elif packet.size and packet.pts is not None:
            if packet.is_keyframe:
                keyframes.append(packet.pts)
            if not packet.is_discard:  # what an edit list hides, as after `ffmpeg -ss ... -c copy`
                ticks.append(packet.pts)
                lengths[packet.pts] = packet.duration or step
    shortfall = extent.shortfall()
    if not ticks:
        raise BadClip(shortfall or "no frames")
    unit, in_order = float(stream.time_base or 1), np.sort(ticks)
    times = in_order * unit - origin(container)
    end = times[-1] + lengths.get(max(ticks), step) * unit
    return Timeline(in_order, np.sort(keyframes), times, end, last_packet, shortfall)
