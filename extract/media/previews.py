"""Pictures of clips for people to look at: thumbnails for a report, and a sheet of the sampled frames."""

import io
import os
from collections.abc import Sequence

import joblib
from PIL import Image, ImageDraw

from emocause.data.corpus import Conversation, Key, rows
from emocause.data.storage.index import Index
from emocause.data.storage.preprocessing import FRAMES, PictureSettings
from emocause.extract.media.clips import ClipReader, Undecoded
from emocause.extract.media.pictures import Frames
from emocause.extract.media.workers import decode_all
from emocause.runtime.errors import InputError

_THUMBNAIL = (54, 96)
_TILE = (180, 320)


def _encoded(image: Image.Image, kind: str) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, kind)
    return buffer.getvalue()


def thumbnails(conversations: Sequence[Conversation]) -> dict[Key, bytes]:
    """A JPEG of the middle of each clip that has video."""
    clips = {key: u.clip for key, u in rows(conversations) if u.clip and os.path.isfile(u.clip.path)}
    keys = list(clips)
    reader = ClipReader(PictureSettings.whole(*_THUMBNAIL, frames=1))
    return {
        keys[at]: _encoded(Image.fromarray(frames.pictures[0]), "JPEG")
        for at, frames in decode_all(list(clips.values()), reader, joblib.cpu_count())
        if isinstance(frames, Frames)
    }


def contact_sheet(index: Index, row: str) -> bytes:
    """A PNG of the 16 frames of the utterance "split/conversation/utterance", each with its time."""
    clips = {"/".join(key): u.clip for key, u in rows(index.conversations)}
    clip = clips.get(row)
    if clip is None:
        problem = "has no clip for" if row in clips else "has no utterance"
        raise InputError(f'{index.path} {problem} "{row}". Name one that has, as in {next(iter(clips))}.')
    [(_, frames)] = decode_all([clip], ClipReader(PictureSettings.whole(*_TILE)), 1)
    if isinstance(frames, Undecoded):
        raise InputError(f"{clip.path} gives no frames: {frames.reason}.")
    assert isinstance(frames, Frames)
    height, width = _TILE
    sheet = Image.new("RGB", (4 * width, FRAMES // 4 * height))
    for at, (picture, time) in enumerate(zip(frames.pictures[frames.order], frames.times)):
        left, top = at % 4 * width, at // 4 * height
        sheet.paste(Image.fromarray(picture), (left, top))
        ImageDraw.Draw(sheet).text(
            (left + 6, top + 4), f"{time:.3f} s", font_size=14, stroke_width=2, stroke_fill="black"
        )
    return _encoded(sheet, "PNG")
