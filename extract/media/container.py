"""Opening a media file safely, choosing its streams, and telling whether it is whole."""

import os
import struct
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import av
from av.container import InputContainer
from av.stream import Disposition, Stream

# Formats that hold their own media. Playlists and scripts (hls, dash, concat) could name other files or URLs.
_FORMATS = "mov,matroska,avi,mpegts,mpeg,mpegvideo,flv,asf,ogg,wav,w64,flac,mp3,aac,ac3,eac3,aiff,caf,au,amr,gif"
_DECLARE_DURATION = ("mov", "matroska", "flac", "flv")  # the others estimate it from what is there
SLACK = 0.25  # seconds by which a whole file may fall short of its header
MAX_SECONDS = 3600  # of one utterance; ECF's longest is 305
OVERRUN = 1.0  # seconds by which a cut may pass the end of a whole file, as the last subtitle often does


class BadClip(Exception):
    """The reason for a failed row: a kind, then optionally ": " and details."""


class Absent(Exception):
    """The file is whole, but holds nothing of this modality for the utterance."""


FILE_FAULTS = (BadClip, av.FFmpegError, OSError)  # any other exception is a fault of the program


def reason_for(fault: Exception) -> str:
    return str(fault) if isinstance(fault, BadClip) else f"unreadable: {getattr(fault, 'strerror', None) or fault}"


def open_media(path: str) -> InputContainer:
    if not os.path.isfile(path):
        raise BadClip("not a regular file" if os.path.exists(path) else "missing file")
    if os.path.getsize(path) == 0:
        raise BadClip("empty file")
    options = {"protocol_whitelist": "file", "format_whitelist": _FORMATS}
    return av.open(f"file:{path}", container_options=options)


def main_stream[S: Stream](streams: Iterable[S], kind: str, size: Callable[[S], int]) -> S:
    """The one that FFmpeg would choose: a default stream, and then the largest. Cover art is no video."""
    real = [stream for stream in streams if not stream.disposition & Disposition.attached_pic]
    if not real:
        raise Absent(f"no {kind} track")
    known = [stream for stream in real if stream.codec_context]
    if not known:
        raise BadClip(f"unreadable: there is no decoder for its {kind}")
    return max(known, key=lambda stream: (bool(stream.disposition & Disposition.default), size(stream)))


def packets(container: InputContainer, *streams: Stream) -> Iterator[av.Packet]:
    """Those of the streams, or of all. FFmpeg 9 calls it invalid that an Ogg file ends in an empty packet."""
    try:
        yield from container.demux(*streams)
    except av.InvalidDataError:
        for packet in container.demux(*streams):
            if packet.size:  # it was not the end
                raise
            yield packet


def origin(container: InputContainer) -> float:
    """The container's clock at its first sample, from which all cuts count."""
    return (container.start_time or 0) / av.time_base


@dataclass
class Extent:
    """How far the packets of a file reach, to compare with what its header says."""

    container: InputContainer
    end: float = 0.0
    torn: bool = False

    def add(self, packet: av.Packet) -> None:
        if packet.size:
            self.torn = packet.is_corrupt
            if packet.pts is not None:
                ticks = packet.pts + (packet.duration or 0)
                self.end = max(self.end, ticks * packet.time_base.numerator / packet.time_base.denominator)

    def shortfall(self) -> str | None:
        """After the last packet: why the file counts as cut short, if it does."""
        container = self.container
        kind = container.format.name.split(",")[0]
        declared = (container.duration or 0) / av.time_base
        size = container.size or 0
        found = self.end - min(0.0, origin(container))
        head = _head(container.name.removeprefix("file:"))
        states_it = kind in _DECLARE_DURATION or (kind == "mp3" and (b"Xing" in head or b"Info" in head))
        if states_it and found < declared - SLACK:
            return f"cut short: {found:.2f} s of {declared:.2f} s"
        if kind == "mov" and any(entry.pos + entry.size > size for entry in self._last_entries()):
            return "cut short: its index points past its end"
        if kind in ("wav", "avi") and size + 1 < _riff_size(head):
            return "cut short: smaller than its header says"
        return "cut short: its last packet is incomplete" if self.torn and kind != "wav" else None

    def _last_entries(self) -> list[av.index.IndexEntry]:
        return [s.index_entries[len(s.index_entries) - 1] for s in self.container.streams if len(s.index_entries)]


def _head(path: str) -> bytes:
    """The first bytes after any ID3 tag, where RIFF and MP3 files state their length."""
    with open(path, "rb") as file:
        tag = file.read(10)
        file.seek(10 + sum(byte << 7 * at for at, byte in enumerate(tag[:5:-1])) if tag.startswith(b"ID3") else 0)
        return file.read(48).ljust(48)


def _riff_size(head: bytes) -> int:
    """0 where a program that wrote to a pipe left a huge stand-in."""
    tag, size = struct.unpack_from("<4sI", head)
    return size + 8 if tag == b"RIFF" and size < 0x7FFF0000 else 0


def cut(
    start: float | None, end: float | None, first: float, last: float, shortfall: str | None
) -> tuple[float, float]:
    """The part of a track, which runs from `first` to `last`, that an utterance takes."""
    if shortfall and (end is None or end > last):
        raise BadClip(shortfall)
    if (start or 0) > last + SLACK or (end or 0) > last + OVERRUN:
        raise BadClip(f"times past the end: the track stops at {last:.2f} s")
    start = first if start is None else start
    end = last if end is None else min(end, last)
    check_length(end - start)
    return start, max(start, end)


def check_length(seconds: float) -> None:
    if seconds > MAX_SECONDS:
        raise BadClip(f"too long: an utterance may last {MAX_SECONDS} s; give start and end")
