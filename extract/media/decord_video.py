"""`--decoder decord`: the same frames as the default decoder, on the only files where decord's seeks are right."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import av
import decord
import numpy as np

from emocause.data.storage.preprocessing import PictureSettings
from emocause.extract.media.container import BadClip
from emocause.extract.media.hdr import is_hdr
from emocause.extract.media.video import VideoFile


class DecordFile(VideoFile):
    """Takes the timeline from PyAV and the pixels from decord."""

    def __init__(self, path: str, geometry: PictureSettings) -> None:
        super().__init__(path, geometry)
        stream = self._stream
        steps = np.diff(self._timeline.ticks)
        self._container.seek(0)
        first = next(self._container.decode(stream), None)
        if first is None:
            raise BadClip("no frames")
        plain = {
            "not an MP4": self._seekable and self._container.format.name.startswith("mov"),
            "not H.264": stream.codec_context.name == "h264",
            "several video streams": len(self._container.streams.video) == 1,
            "edited or fragmented": stream.frames == len(self._timeline.ticks),
            "variable frame rate": not len(steps) or np.ptp(steps) <= 1,
            "rotated": not first.rotation,
            "HDR": not is_hdr(first),
        }
        if problems := [problem for problem, fine in plain.items() if not fine]:
            raise BadClip(f"refused by --decoder decord: {', '.join(problems)}; use the default decoder")
        with _decord_faults():
            self._reader = decord.VideoReader(path, num_threads=1)

    def _by_seeking(self, wanted: Sequence[int]) -> list[np.ndarray]:
        return [self._scale(self._frame(int(at))) for at in np.searchsorted(self._timeline.ticks, wanted)]

    def _frame(self, position: int) -> av.VideoFrame:
        with _decord_faults():
            picture = self._reader[position].asnumpy()
        return av.VideoFrame.from_ndarray(picture, "rgb24")


@contextmanager
def _decord_faults() -> Iterator[None]:
    try:
        yield
    except (decord.DECORDError, decord.DECORDLimitReachedError, RuntimeError, IndexError) as error:
        raise BadClip("unreadable: decord cannot decode it; use the default decoder") from error
