"""What a decode worker does with one clip."""

from dataclasses import dataclass

import numpy as np

from emocause.data.corpus import Clip
from emocause.data.storage.preprocessing import PictureSettings
from emocause.extract.media.audio import AudioFile
from emocause.extract.media.container import FILE_FAULTS, Absent, BadClip, reason_for
from emocause.extract.media.pictures import Frames
from emocause.extract.media.video import VideoFile


@dataclass(frozen=True)
class Undecoded:
    reason: str
    absent: bool = False


type Decoded = np.ndarray | Frames | Undecoded


class ClipReader:
    """Keeps the last file open, so an episode is opened once for all of its cuts. With no `pictures` it reads sound."""

    def __init__(self, pictures: PictureSettings | None = None) -> None:
        self._pictures = pictures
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
        except Absent as error:
            return Undecoded(str(error), absent=True)
        except FILE_FAULTS as fault:
            if not isinstance(fault, BadClip):  # the decoder may be in any state
                self._close()
            return Undecoded(reason_for(fault))

    def _open(self, path: str) -> AudioFile | VideoFile:
        if self._pictures is None:
            return AudioFile(path)
        if self._pictures.decoder == "decord":
            from emocause.extract.media.decord_video import DecordFile

            return DecordFile(path, self._pictures)
        return VideoFile(path, self._pictures)

    def _close(self) -> None:
        if self._file:
            self._file.close()
        self._file = None
