"""Rebuild the sample's clips, and the media, start and end columns of its table. Needs espeak-ng."""

import csv
import io
import math
import shutil
import subprocess
import wave
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import av
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

SAMPLE = Path(__file__).resolve().parents[1] / "data" / "sample"
WIDTH, HEIGHT, FPS, RATE = 192, 144, 8, 16_000
HOP = RATE // FPS  # Turns fill whole frames, so no frame shows the wrong speaker.
ESPEAK_RATE = 22_050
VOICES = ("en-us+f3", "en-gb+m3", "en-gb+f2", "en-us+m1", "en-us+f4", "en-gb+m2")
SKINS = ("#f3cfae", "#b98055", "#e2b184", "#a06c48", "#f7dcc6")
WALLS = ("#bcd6e6", "#cfe3c0", "#e8dcb5", "#d9c9e6")


@dataclass(frozen=True)
class Manner:
    """How an emotion sounds (espeak-ng's units) and looks (pixels)."""

    pitch: int
    speed: int
    volume: int
    brow_lift: int
    brow_tilt: int  # Positive lowers the inner ends.
    eye: int
    smile: int
    jaw: int
    sneer: int = 0


MANNERS = {
    "neutral": Manner(45, 175, 70, 0, 0, 5, 0, 0),
    "anger": Manner(38, 200, 120, -2, 7, 4, -5, 3),
    "disgust": Manner(22, 160, 85, -3, 3, 2, -4, 2, sneer=6),
    "fear": Manner(78, 215, 55, 3, -6, 8, -5, 6),
    "joy": Manner(68, 190, 100, 3, 0, 4, 10, 3),
    "sadness": Manner(28, 140, 40, 0, -6, 3, -9, 0),
    "surprise": Manner(90, 175, 105, 8, 0, 9, 0, 13),
}


def speak(text: str, person: int, manner: Manner) -> NDArray[np.float32]:
    """Mono speech at RATE, padded with silence to whole video frames."""
    options = f"-v {VOICES[person % len(VOICES)]} -p {manner.pitch} -s {manner.speed} -a {manner.volume}"
    command = ["espeak-ng", "--stdout", "-z", *options.split()]
    spoken = subprocess.run(command, input=text.encode(), stdout=subprocess.PIPE, check=True).stdout
    with wave.open(io.BytesIO(spoken)) as wav:
        pcm = np.frombuffer(wav.readframes(wav.getnframes()), "<i2") / 32768
    count = len(pcm) * RATE // ESPEAK_RATE
    sound = np.fft.irfft(np.fft.rfft(pcm), count) * count / len(pcm)
    return np.pad(sound, (0, HOP + -count % HOP)).astype(np.float32)


def draw_face(person: int, manner: Manner, tick: int, loudness: float) -> Image.Image:
    """One frame: the head sways with `tick`, and the mouth opens with `loudness` (0 to 1)."""
    image = Image.new("RGB", (WIDTH, HEIGHT), WALLS[person % len(WALLS)])
    pen = ImageDraw.Draw(image)
    x, y = WIDTH // 2 + round(3 * math.sin(tick / 3)), HEIGHT // 2 - 4
    pen.ellipse((x - 60, y + 48, x + 60, y + 130), "#44597a")
    pen.ellipse((x - 50, y - 62, x + 50, y + 20), "#3d2b20")
    pen.ellipse((x - 46, y - 52, x + 46, y + 56), SKINS[person % len(SKINS)])
    for side in (-1, 1):
        eye, brow = x + 19 * side, y - 22 - manner.brow_lift
        pen.ellipse((eye - 9, y - 8 - manner.eye, eye + 9, y - 8 + manner.eye), "white")
        pen.ellipse((eye - 3, y - 11, eye + 3, y - 5), "black")
        pen.line((eye - 10 * side, brow + manner.brow_tilt, eye + 10 * side, brow), "black", 3)
    gap = 2 + manner.jaw + 5 * loudness
    across = np.linspace(-1, 1, 15)
    middle = y + 29 + manner.smile * (0.5 - across**2) + manner.sneer * across
    opening = gap / 2 * np.sqrt(1 - across**2)
    upper, lower = (list(zip(x + 18 * across, middle + way * opening, strict=True)) for way in (-1, 1))
    pen.polygon(upper + lower[::-1], "#6b1418")
    return image


def write_clip(path: Path, frames: list[Image.Image], sound: NDArray[np.float32]) -> None:
    with av.open(str(path), "w") as clip:
        video = clip.add_stream("libx264", FPS, options={"crf": "32", "threads": "1"})
        video.width, video.height, video.pix_fmt = WIDTH, HEIGHT, "yuv420p"
        audio = clip.add_stream("aac", RATE, layout="mono", bit_rate=20_000)
        for tick, image in enumerate(frames):
            clip.mux(video.encode(av.VideoFrame.from_image(image)))
            chunk = av.AudioFrame.from_ndarray(sound[None, tick * HOP : (tick + 1) * HOP], "fltp", "mono")
            chunk.sample_rate, chunk.pts = RATE, tick * HOP
            clip.mux(audio.encode(chunk))
        clip.mux(video.encode(None))
        clip.mux(audio.encode(None))


def main() -> None:
    if not shutil.which("espeak-ng"):
        raise SystemExit("Error: espeak-ng is not on PATH. Install it, e.g. apt-get install espeak-ng.")
    table = SAMPLE / "dialogues.csv"
    with table.open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    people = list(dict.fromkeys(row["speaker"] for row in rows))
    (SAMPLE / "clips").mkdir(exist_ok=True)
    for conversation, turns in groupby(rows, lambda row: row["conversation"]):
        media = f"clips/{conversation}.mp4"
        frames: list[Image.Image] = []
        sounds = []
        for row in turns:
            person, manner = people.index(row["speaker"]), MANNERS[row["emotion"]]
            sounds.append(speak(row["text"], person, manner))
            start = len(frames) / FPS
            levels = sounds[-1].reshape(-1, HOP).std(axis=1)
            for level in levels / levels.max():
                frames.append(draw_face(person, manner, len(frames), level))
            row.update(media=media, start=f"{start:.3f}", end=f"{len(frames) / FPS:.3f}")
        write_clip(SAMPLE / media, frames, np.concatenate(sounds))
    with table.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


if __name__ == "__main__":
    main()
