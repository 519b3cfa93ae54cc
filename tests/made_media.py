"""Media made for the tests. Each picture has its frame number drawn in, so that a wrong frame shows."""

from fractions import Fraction

import av
import numpy as np

SIDE, BITS = 160, 10
GROUPS = {"g": "24", "bf": "2"}
SETTINGS = {"mjpeg": {}, "libvpx-vp9": GROUPS, "libx265": GROUPS | {"x265-params": "log-level=none"}}


def numbered(number):
    bars = np.repeat([255 * (number >> bit & 1) for bit in range(BITS)], SIDE // BITS).astype(np.uint8)
    return np.broadcast_to(bars[None, :, None], (SIDE, SIDE, 3)).copy()


def number_in(picture):
    middles = picture[len(picture) // 2, ((np.arange(BITS) + 0.5) * picture.shape[1] / BITS).astype(int), 1]
    return sum(int(value > 127) << bit for bit, value in enumerate(middles))


def tone(seconds, hertz=440, rate=16000):
    return (0.5 * np.sin(2 * np.pi * hertz * np.arange(round(seconds * rate)) / rate)).astype(np.float32)


def write_media(
    path,
    frames=0,
    *,
    codec="libx264",
    ticks=None,
    draw=numbered,
    audio=None,
    audio_codec="aac",
    rate=16000,
    layout="mono",
    audio_starts=0.0,
    options=None,
    prepare=lambda stream: None,
):
    """`frames` pictures at 25 a second, or at `ticks` twenty-fifths; `audio` is [samples] or [channels, samples]."""
    ticks = range(frames) if ticks is None else ticks
    with av.open(str(path), "w", options=options) as container:
        if ticks:
            video = container.add_stream(codec, 25, SETTINGS.get(codec, GROUPS | {"sc_threshold": "1000000000"}))
            video.codec_context.height, video.codec_context.width = draw(0).shape[:2]
            prepare(video)
        sound = container.add_stream(audio_codec, rate, layout=layout) if audio is not None else None
        packets = []
        for number, tick in enumerate(ticks):
            frame = av.VideoFrame.from_ndarray(draw(number), "rgb24")
            frame.pts, frame.time_base = tick, Fraction(1, 25)
            packets += video.encode(frame)
        packets += video.encode() if ticks else []
        if sound:
            samples = av.AudioFrame.from_ndarray(np.atleast_2d(audio).astype(np.float32), "fltp", layout)
            samples.rate, samples.pts, samples.time_base = rate, round(audio_starts * rate), Fraction(1, rate)
            packets += sound.encode(samples) + sound.encode()
        container.mux(sorted(packets, key=lambda packet: (packet.dts or 0) * packet.time_base))
    return path
