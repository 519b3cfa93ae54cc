"""A file's main audio track as 16 kHz mono."""

from collections import deque
from collections.abc import Iterator

import av
import numpy as np

from emocause.data.storage.preprocessing import SAMPLE_RATE
from emocause.extract.media.container import (
    BadClip,
    Extent,
    check_length,
    cut,
    main_stream,
    open_media,
    origin,
)

_RESAMPLING = {
    "rematrix_maxval": "1",  # the downmix of `ffmpeg -ac 1`, which for float output would not be normalised
    "async": "1",  # silence fills gaps in the timestamps, so samples stay on the container's clock
}


class AudioFile:
    """Decodes once from start to end, and keeps only what the current cut needs. Ask for cuts in order."""

    def __init__(self, path: str) -> None:
        self._container = open_media(path)
        tracks = {stream: stream.channels if stream.codec_context else 0 for stream in self._container.streams.audio}
        self._stream = main_stream(tracks, "audio")
        self._extent = Extent(self._container)
        self._chunks = self._decode()
        self._held: deque[tuple[int, np.ndarray]] = deque()
        self._damage: list[float] = []
        self._first = self._reached = 0

    def close(self) -> None:
        self._container.close()

    def _frames(self) -> Iterator[av.AudioFrame | None]:
        for packet in self._container.demux():
            self._extent.add(packet)
            if packet.stream_index == self._stream.index and packet.size:
                try:
                    yield from self._stream.decode(packet)
                except av.InvalidDataError:
                    self._damage.append(self._reached / SAMPLE_RATE)
        yield from self._stream.decode(None)
        yield None

    def _decode(self) -> Iterator[tuple[int, np.ndarray]]:
        """Chunks, each with the position of its first sample."""
        resampler = av.AudioResampler("flt", "mono", SAMPLE_RATE, SAMPLE_RATE // 2, _RESAMPLING, threads=1)
        started = False
        for frame in self._frames():
            if frame is not None and not started:
                started = True
                self._first = self._reached = round(((frame.time or 0) - origin(self._container)) * SAMPLE_RATE)
            for chunk in resampler.resample(frame) if started else ():
                self._reached += chunk.samples
                yield self._reached - chunk.samples, chunk.to_ndarray()[0]

    def read(self, start: float | None, end: float | None) -> np.ndarray:
        """[samples], float32. Before a track that starts late there is silence."""
        low = round((start or 0) * SAMPLE_RATE)
        while end is None or self._reached <= end * SAMPLE_RATE:
            if (chunk := next(self._chunks, None)) is None:
                break
            self._held.append(chunk)
            while self._held and self._held[0][0] + len(self._held[0][1]) <= low:
                self._held.popleft()
            check_length((self._reached - low) / SAMPLE_RATE - 1)
        finished = end is None or self._reached <= end * SAMPLE_RATE
        shortfall = self._extent.shortfall() if finished else None
        if self._reached == self._first:
            raise BadClip(shortfall or "no samples")
        start, end = cut(start, end, self._first / SAMPLE_RATE, self._reached / SAMPLE_RATE, shortfall)
        if any(start - 0.5 <= time <= end for time in self._damage):
            raise BadClip("damaged audio")
        low, high = round(start * SAMPLE_RATE), round(end * SAMPLE_RATE)
        samples = np.zeros(high - low, np.float32)
        for at, values in self._held:
            a, b = max(low, at), min(high, at + len(values))
            if a < b:
                samples[a - low : b - low] = values[a - at : b - at]
        return samples
