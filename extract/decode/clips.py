"""What a decode worker does with one clip."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import av
import numpy as np

from emocause.data.corpus import Clip
from emocause.extract.decode.audio import AudioFile
from emocause.extract.decode.container import BadClip, NoTrack
from emocause.extract.decode.pictures import Frames
from emocause.extract.decode.video import VideoFile


@dataclass(frozen=True)
class Undecoded:
    reason: str
    absent: bool = False


Decoded = np.ndarray | Frames | Undecoded


class ClipReader:
    """Keeps the last file open, so an episode is opened once for all of its cuts."""

    def __init__(self, modality: str, preprocessing: Mapping[str, Any]) -> None:
        self._modality, self._preprocessing = modality, preprocessing
        self._file: AudioFile | VideoFile | None = None
        self._last = Clip("")

    def __call__(self, clip: Clip) -> Decoded:
        try:
            if clip.start is not None and clip.end is not None and clip.end < clip.start:
                raise BadClip("ends before it starts")
            if self._file is None or clip.path != self._last.path or (clip.start or 0) < (self._last.start or 0):
                self._close()
                self._file = self._open(clip.path)
            self._last = clip
            return self._file.read(clip.start, clip.end)
        except NoTrack as error:
            return Undecoded(str(error), absent=True)
        except BadClip as error:
            return Undecoded(str(error))
        except (av.FFmpegError, OSError, ValueError) as error:
            self._close()
            return Undecoded(f"unreadable: {getattr(error, 'strerror', None) or error}")

    def _open(self, path: str) -> AudioFile | VideoFile:
        if self._modality == "audio":
            return AudioFile(path)
        if self._preprocessing.get("decoder") == "decord":
            from emocause.extract.decode.decord_video import DecordFile

            return DecordFile(path, self._preprocessing)
        return VideoFile(path, self._preprocessing)

    def _close(self) -> None:
        if self._file:
            self._file.close()
        self._file = None
