"""A file's main audio track at 16 kHz: as a stream, or cut by time."""

import itertools
from collections import deque
from collections.abc import Iterator

import av
import numpy as np

from emocause.data.storage.preprocessing import SAMPLE_RATE
from emocause.extract.media.container import (
    Absent,
    BadClip,
    Extent,
    check_length,
    cut,
    main_stream,
    open_media,
    origin,
    packets,
)

_DOWNMIX = {"rematrix_maxval": "1"}  # that of `ffmpeg -ac 1`, which for float output would not be normalised
_FILL_GAPS = {"async": "1"}  # silence fills gaps in the timestamps, so samples stay on the container's clock
_GAP = SAMPLE_RATE // 10  # the resampler too takes a shorter step in the timestamps for jitter
_SILENCE = 2**-16  # half a step of 16-bit sound; lossy codecs give zeros back as tiny numbers
type Chunk = tuple[int, np.ndarray]  # the position of the first sample, and [channels, samples]


class Soundtrack:
    """Decodes once from start to end, mixed to `layout`. Positions count samples on the container's clock."""

    def __init__(self, path: str, layout: str = "mono") -> None:
        self._container = open_media(path)
        self._stream = main_stream(self._container.streams.audio, "audio", _channels)
        self._layout = layout
        self._extent = Extent(self._container)
        self._chunks = self._decode()
        self._held: deque[Chunk] = deque()
        self.channels = _channels(self._stream)  # of the file
        self.others = len(self._container.streams.audio) - 1  # audio tracks that are not read
        self.damage: list[float] = []  # when sound could not be decoded
        self.first = self.reached = 0

    def close(self) -> None:
        self._container.close()

    def _frames(self) -> Iterator[av.AudioFrame]:
        for packet in packets(self._container):
            self._extent.add(packet)
            if packet.stream_index == self._stream.index and packet.size:
                try:
                    yield from self._stream.decode(packet)
                except av.InvalidDataError:
                    self.damage.append(self.reached / SAMPLE_RATE)
        yield from self._stream.decode(None)

    def _decode(self) -> Iterator[Chunk]:
        """A resampler takes one shape of input, and a broadcast goes from stereo to 5.1 and back."""
        for number, (_, frames) in enumerate(itertools.groupby(self._frames(), _shape)):
            # Bare AAC has no timestamps, and those that FFmpeg counts out hold only for its first rate.
            timed = number == 0 or self._container.format.name != "aac"
            options = _DOWNMIX | _FILL_GAPS if timed else _DOWNMIX
            resampler = av.AudioResampler("fltp", self._layout, SAMPLE_RATE, SAMPLE_RATE // 2, options, threads=1)
            opening = next(frames)
            position = round(((opening.time or 0) - origin(self._container)) * SAMPLE_RATE)
            if number == 0:
                self.first = self.reached = position
            elif timed and position > self.reached + _GAP:
                self.reached = position
            for frame in itertools.chain([opening], frames, [None]):
                for chunk in resampler.resample(frame):
                    values = self._finite(chunk.to_ndarray())
                    self.reached += chunk.samples
                    yield self.reached - chunk.samples, values

    def _finite(self, values: np.ndarray) -> np.ndarray:
        """A file of floats can hold NaN, and one of those spoils all that a model hears after it."""
        finite = np.isfinite(values)
        if finite.all():
            return values
        self.damage.append(self.reached / SAMPLE_RATE)
        return np.where(finite, values, 0)

    def advance(self, low: int, high: int | None) -> bool:
        """Decode past `high`, and forget what lies before `low`. False if the track ends first."""
        while high is None or self.reached <= high:
            if (chunk := next(self._chunks, None)) is None:
                return False
            self._held.append(chunk)
            while self._held and self._held[0][0] + self._held[0][1].shape[1] <= low:
                self._held.popleft()
            check_length((self.reached - low) / SAMPLE_RATE - 1)
        return True

    def samples(self, low: int, high: int) -> np.ndarray:
        """[channels, high - low], float32, of what `advance` kept. Where the track has nothing there is silence."""
        samples = np.zeros((av.AudioLayout(self._layout).nb_channels, high - low), np.float32)
        for at, values in self._held:
            a, b = max(low, at), min(high, at + values.shape[1])
            if a < b:
                samples[:, a - low : b - low] = values[:, a - at : b - at]
        return samples

    def shortfall(self) -> str | None:
        """Once the track has ended: why the file counts as cut short, if it does."""
        return self._extent.shortfall()


def _channels(stream: av.AudioStream) -> int:
    return stream.codec_context.channels


def _shape(frame: av.AudioFrame) -> tuple[str, str, int]:
    return frame.format.name, frame.layout.name, frame.sample_rate


class AudioFile:
    """Utterances as mono. Keeps only what the current cut needs, so ask for cuts in order."""

    def __init__(self, path: str) -> None:
        self._track = Soundtrack(path)

    def close(self) -> None:
        self._track.close()

    def read(self, start: float | None, end: float | None) -> np.ndarray:
        """[samples], float32. Before a track that starts late there is silence."""
        track = self._track
        goes_on = track.advance(round((start or 0) * SAMPLE_RATE), None if end is None else int(end * SAMPLE_RATE))
        shortfall = None if goes_on else track.shortfall()
        if track.reached == track.first:
            raise BadClip(shortfall or "no samples")
        start, end = cut(start, end, track.first / SAMPLE_RATE, track.reached / SAMPLE_RATE, shortfall)
        if any(start - 0.5 <= time <= end for time in track.damage):
            raise BadClip("damaged audio")
        (samples,) = track.samples(round(start * SAMPLE_RATE), round(end * SAMPLE_RATE))
        if not len(samples):
            raise Absent("no sound: the cut has no length")
        if np.abs(samples).max() < _SILENCE:
            raise Absent("no sound: every sample is zero")
        return samples
