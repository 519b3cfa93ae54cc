"""The 16 frames of a clip: always those that decoding the file in order would show."""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import suppress

import av
import numpy as np

from emocause.data.storage.preprocessing import PictureSettings
from emocause.extract.media.container import BadClip, main_stream, open_media, packets
from emocause.extract.media.pictures import Frames, Scaler
from emocause.extract.media.timeline import read_timeline

MAX_PIXELS = 8192 * 8192
_INDEXED = ("mov", "matroska")  # containers that give each packet its true time, and seek exactly


def _pixels(stream: av.VideoStream) -> int:
    return stream.codec_context.width * stream.codec_context.height


class VideoFile:
    """Reads the file's timeline once, then serves any number of cuts, fastest when they come in order.

    In an indexed container it seeks, and skips frames that nothing refers to. Each frame that it gets is
    checked against the timeline. Otherwise, or on any surprise, it decodes every frame in order.
    """

    def __init__(self, path: str, geometry: PictureSettings) -> None:
        self._path, self._count = path, geometry.frames
        self._open()
        if _pixels(self._stream) > MAX_PIXELS:
            codec = self._stream.codec_context
            raise BadClip(f"picture too large: {codec.width}x{codec.height} is over 8192x8192")
        self._scale = Scaler(geometry, float(self._stream.sample_aspect_ratio or 1))
        self._seekable = self._container.format.name.startswith(_INDEXED)
        self._survey()

    def _open(self) -> None:
        self._container = open_media(self._path)
        self._stream = main_stream(self._container.streams.video, "video", _pixels)
        self._stream.codec_context.thread_count = 1  # the workers already fill the cores
        self._cursor: Iterator[tuple[int, av.VideoFrame]] | None = None
        self._current: tuple[int, av.VideoFrame] | None = None

    def close(self) -> None:
        self._container.close()

    def _reopen(self) -> None:
        self.close()
        self._open()

    def _decode(self, packet: av.Packet) -> list[av.VideoFrame]:
        """Like FFmpeg, it goes on past damage. It notes the tick, since later frames take pixels from there."""
        try:
            frames = self._stream.decode(packet)
        except av.InvalidDataError:
            self._damage.add(packet.pts or packet.dts or 0)
            return []
        self._damage.update(frame.pts or 0 for frame in frames if frame.is_corrupt)
        return frames

    def _survey(self) -> None:
        self._damage: set[int] = set()
        self._timeline = read_timeline(self._container, self._stream, None if self._seekable else self._decode)
        if self._seekable and not self._timeline.can_be_sought():
            self._stop_seeking()

    def _stop_seeking(self) -> None:
        self._seekable = False
        self._reopen()
        self._survey()

    def read(self, start: float | None, end: float | None) -> Frames:
        timeline = self._timeline
        chosen = timeline.sample(self._count, start, end)
        wanted, order = np.unique(chosen, return_inverse=True)
        pictures = self._by_seeking(timeline.ticks[wanted].tolist()) if self._seekable else self._in_order(wanted)
        if pictures is None:
            self._stop_seeking()
            return self.read(start, end)
        if any(timeline.is_built_on(frame, self._damage) for frame in wanted):
            raise BadClip("damaged video")
        return Frames(np.stack(pictures), order, timeline.times[chosen])

    def _picture(self, frame: av.VideoFrame) -> np.ndarray:
        if frame.is_corrupt:
            raise BadClip("damaged video")
        return self._scale(frame)

    def _by_seeking(self, wanted: Sequence[int]) -> list[np.ndarray] | None:
        """None if the frames do not come as the packets promised."""
        self._damage.clear()  # or a cut's result would depend on which frames were decoded for other cuts
        pictures = []
        for keyframe, group in itertools.groupby(wanted, self._timeline.keyframe_for):
            pending = list(group)
            self._container.seek(keyframe, stream=self._stream)
            previous = None
            for frame in self._skimming(frozenset(pending)):
                if frame.pts is None or frame.pts > pending[0] or (previous is not None and frame.pts <= previous):
                    return None
                previous = frame.pts
                if frame.pts == pending[0]:
                    pictures.append(self._picture(frame))
                    if not (pending := pending[1:]):
                        break
            if pending:
                return None
            self._drain()
        return pictures

    def _drain(self) -> None:
        """A frame that is decoded but not yet due may be damaged too."""
        with suppress(av.EOFError):
            self._decode(av.Packet())

    def _skimming(self, wanted: frozenset[int]) -> Iterator[av.VideoFrame]:
        codec = self._stream.codec_context
        for packet in packets(self._container, self._stream):
            if codec.name == "h264":  # in HEVC, a higher layer may refer to a "non-reference" frame
                codec.skip_frame = "DEFAULT" if packet.pts in wanted else "NONREF"
            yield from self._decode(packet)

    def _in_order(self, wanted: np.ndarray) -> list[np.ndarray]:
        if self._cursor is None or self._current is None or self._current[0] > wanted[0]:
            self._reopen()
            decoded = map(self._decode, packets(self._container, self._stream))
            self._cursor = enumerate(itertools.chain.from_iterable(decoded))
        pictures = []
        for position in wanted:
            while self._current is None or self._current[0] < position:
                if (following := next(self._cursor, None)) is None:
                    raise BadClip("damaged video")
                self._current = following
            pictures.append(self._picture(self._current[1]))
        return pictures
