"""What the benchmark runs on: copies of a corpus, clips made like MELD's, and a long recording."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import av
import click
import numpy as np

from emocause.data.corpus import Clip, Conversation, rows
from emocause.extract.media.clips import ClipReader

RATE = Fraction(24000, 1001)
FOOTAGE = "data/sample/clips/kitchen.mp4"
PATH = click.Path(exists=True, path_type=Path)


def copies(corpus: Sequence[Conversation], times: int) -> list[Conversation]:
    return [replace(c, id=f"{c.split}{c.id}-{copy}") for copy in range(times) for c in corpus]


def typical_lengths(corpus: Sequence[Conversation], count: int) -> list[float]:
    """Evenly spaced quantiles of the corpus's utterance lengths, in seconds."""
    lengths = [u.media.end - u.media.start for _, u in rows(corpus) if u.media.end and u.media.start]
    return np.quantile(lengths, (np.arange(count) + 0.5) / count).tolist()


def meld_like_clips(footage: Path, lengths: Sequence[float], folder: Path) -> list[Path]:
    """1280×720 H.264 High with B-frames at 23.976 fps and 2.1 Mb/s, 5.1 AAC at 48 kHz, and a data stream."""
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"{footage.stem}-{number}-{seconds:.2f}.mp4" for number, seconds in enumerate(lengths)]
    if not all(path.exists() for path in paths):
        with av.open(str(footage)) as source:
            decoded = source.decode(max(source.streams.video, key=lambda stream: stream.width))
            frames = itertools.cycle([frame.reformat(1280, 720, "yuv420p") for frame in itertools.islice(decoded, 600)])
        sound = ClipReader()(Clip(str(footage)))
        assert isinstance(sound, np.ndarray), sound
        for path, seconds in zip(paths, lengths):
            speech = np.resize(np.roll(sound, int(seconds * 16000)), int(seconds * 16000)).repeat(3)
            _write(path, list(itertools.islice(frames, max(1, round(seconds * RATE)))), speech)
    return paths


def _write(path: Path, frames: Sequence[av.VideoFrame], speech: np.ndarray) -> None:
    temporary = path.with_suffix(".part")
    with av.open(str(temporary), "w", "mp4") as container:
        container.metadata["timecode"] = "00:00:00:00"  # which the muxer writes as a third stream
        video = container.add_stream("libx264", RATE, {"profile": "high", "preset": "fast"})
        video.width, video.height, video.bit_rate = 1280, 720, 2_100_000
        audio = container.add_stream("aac", 48000, layout="5.1")
        for number, frame in enumerate(frames):
            frame.pts, frame.time_base, frame.pict_type = number, 1 / RATE, av.video.frame.PictureType.NONE
            container.mux(video.encode(frame))
        gains = np.array([0.2, 0.2, 1, 0, 0.05, 0.05], np.float32)
        samples = av.AudioFrame.from_ndarray(gains[:, None] * speech, "fltp", "5.1")
        samples.rate, samples.pts = 48000, 0
        container.mux([*video.encode(), *audio.encode(samples), *audio.encode()])
    temporary.rename(path)


def long_recording(clip: Path, seconds: float, path: Path) -> Path:
    """One clip over and over, without encoding it again."""
    with av.open(str(path), "w") as target:
        streams: dict[int, av.stream.Stream] = {}
        offset = Fraction(0)
        while offset < seconds:
            with av.open(str(clip)) as source:
                tracks = source.streams.video[0], source.streams.audio[0]
                streams = streams or {track.index: target.add_stream_from_template(track) for track in tracks}
                for packet in source.demux(*tracks):
                    if packet.stream is not None and packet.pts is not None and packet.dts is not None:
                        shift = int(offset / packet.time_base)
                        packet.pts, packet.dts = packet.pts + shift, packet.dts + shift
                        packet.stream = streams[packet.stream.index]
                        target.mux(packet)
                offset += (tracks[0].frames + 2) / RATE
    return path
