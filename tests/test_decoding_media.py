import os
import random
import subprocess
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
from av.video.reformatter import Interpolation
from made_media import number_in, numbered, tone, write_media
from support import SHARED, needs, needs_shared

from emocause.data.corpus import Clip
from emocause.data.storage.preprocessing import PictureSettings
from emocause.extract.media import container
from emocause.extract.media.clips import ClipReader, Undecoded
from emocause.extract.media.pictures import Scaler
from emocause.extract.media.suffixes import AUDIO_SUFFIXES, VIDEO_SUFFIXES, is_recording

VIDEO = PictureSettings.whole(160, 160)
MIDDLES = (np.arange(16) + 0.5) / 16


def frames(path, start=None, end=None, **settings):
    return ClipReader(replace(VIDEO, **settings))(Clip(str(path), start, end))


def samples(path, start=None, end=None):
    return ClipReader()(Clip(str(path), start, end))


def numbers(decoded):
    return [number_in(picture) for picture in decoded.pictures[decoded.order]]


def ffmpeg(*arguments):
    return subprocess.run(["ffmpeg", "-v", "error", *map(str, arguments)], capture_output=True, check=True).stdout


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("a.mp4", "libx264"),
        ("a.mp4", "libx265"),
        ("a.mkv", "libx264"),
        ("a.webm", "libvpx-vp9"),
        ("a.ts", "libx264"),
        ("a.mpg", "mpeg1video"),
        ("a.avi", "mpeg4"),
        ("a.avi", "libx264"),
    ],
)
def test_frames_are_equally_spaced_in_any_container(name, codec):
    write_media(name, 110, codec=codec)
    assert numbers(frames(name)) == (MIDDLES * 110).astype(int).tolist()


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
def test_an_episode_is_opened_once_for_all_its_cuts(name, monkeypatch):
    write_media(name, 300)
    opened, real = [], av.open
    monkeypatch.setattr(container.av, "open", lambda *a, **k: opened.append(a) or real(*a, **k))
    read = ClipReader(VIDEO)
    for start, end in ((0.5, 1.7), (1.7, 6.1), (9.03, 11.9)):
        assert numbers(read(Clip(name, start, end))) == (25 * (start + MIDDLES * (end - start))).astype(int).tolist()
    assert len(opened) == (2 if name == "a.ts" else 1)  # with no index, one more pass finds the frames' times


def test_a_variable_frame_rate_is_sampled_in_time():
    ticks = [*range(40), *range(40, 200, 20), 200, 201]
    decoded = frames(write_media("a.mkv", ticks=ticks))
    expected = np.searchsorted(ticks, MIDDLES * 202, "right") - 1
    assert numbers(decoded) == expected.tolist()
    assert decoded.times == pytest.approx(np.array(ticks)[expected] / 25)


def test_a_short_clip_repeats_frames_and_an_instant_takes_the_nearest():
    decoded = frames(write_media("a.mp4", 3))
    assert (len(decoded.pictures), numbers(decoded)) == (3, [0] * 5 + [1] * 6 + [2] * 5)
    assert numbers(frames("a.mp4", 0.05, 0.05)) == [1] * 16


@needs("ffmpeg")
def test_frames_hidden_by_a_stream_copy_are_not_sampled():
    ffmpeg("-ss", 1.32, "-i", write_media("whole.mp4", 110), "-c", "copy", "a.mp4")
    assert numbers(frames("a.mp4")) == (33 + MIDDLES * 77).astype(int).tolist()


@pytest.mark.parametrize(("degrees", "mirror"), [(90, False), (180, False), (270, False), (0, True), (90, True)])
def test_pictures_are_upright(degrees, mirror):
    picture = np.zeros((160, 160, 3), np.uint8)
    picture[:40, :100] = 255
    write_media("a.mp4", 2, draw=lambda _: picture, prepare=lambda s: s.set_display_rotation(degrees, hflip=mirror))
    expected = np.rot90(picture, degrees // 90)[:, :: -1 if mirror else 1]
    assert np.abs(frames("a.mp4").pictures[0] - expected.astype(float)).mean() < 3


def test_pixels_are_made_square():
    def stretch(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(2)

    picture = frames(write_media("a.mp4", 2, draw=lambda _: numbered(1023), prepare=stretch)).pictures[0]
    assert (picture[:, 80, 0] > 127).sum() == 80


@pytest.mark.parametrize(
    ("name", "codec", "audio_codec", "options"),
    [
        ("a.mp4", "libx264", "aac", {"movflags": "faststart"}),
        ("a.mkv", "libx264", "aac", None),
        ("a.avi", "mpeg4", "aac", None),
        ("a.wav", None, "pcm_s16le", None),
        ("a.flac", None, "flac", None),
        ("a.mp3", None, "libmp3lame", None),
    ],
)
def test_a_file_cut_short_fails_and_its_whole_part_still_serves(name, codec, audio_codec, options):
    write_media(name, 150 if codec else 0, codec=codec, audio=tone(6), audio_codec=audio_codec, options=options)
    assert len(samples(name)) == pytest.approx(96000, abs=2048)
    Path(name).write_bytes(Path(name).read_bytes()[: os.path.getsize(name) * 6 // 10])
    for read in (samples, frames) if codec else (samples,):
        assert read(name).reason.startswith("cut short")
        assert read(name, 5, 5.5).reason.startswith("cut short")
        assert not isinstance(read(name, 0.2, 0.7), Undecoded)


@pytest.mark.parametrize("read", [frames, samples])
def test_what_is_no_media_file_fails_with_its_reason(read):
    write_media("real.ts", 30, audio=tone(1))
    Path("empty.mp4").touch()
    Path("noise.mp4").write_bytes(b"not a film" * 99)
    Path("list.m3u8").write_text("#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nreal.ts\n#EXT-X-ENDLIST\n")
    Path("script.mp4").write_text("ffconcat version 1.0\nfile real.ts\n")
    os.mkfifo("pipe.mp4")
    reasons = {"empty.mp4": "empty file", "gone.mp4": "missing file", "pipe.mp4": "not a regular file"}
    reasons |= {"concat:real.ts": "missing file"} | dict.fromkeys(
        ("noise.mp4", "list.m3u8", "script.mp4"), "unreadable"
    )
    assert {name: read(name).reason.split(":")[0] for name in reasons} == reasons
    assert read("real.ts", 30, 31).reason.startswith("times past the end")


def test_a_missing_track_is_absent_and_cover_art_is_no_video():
    assert samples(write_media("silent.mp4", 5)) == Undecoded("no audio track", absent=True)

    def as_cover(stream):
        stream.codec_context.pix_fmt, stream.disposition = "yuvj420p", av.stream.Disposition.attached_pic

    write_media("song.mp3", 1, codec="mjpeg", audio=tone(1), audio_codec="libmp3lame", prepare=as_cover)
    assert frames("song.mp3") == Undecoded("no video track", absent=True)
    assert len(samples("song.mp3")) > 15000


def test_the_centre_of_surround_sound_is_kept_alike_in_every_container():
    surround = np.zeros((6, 48000))
    surround[2] = tone(1, rate=48000)
    for name, codec in (("a.wav", "pcm_s16le"), ("a.flac", "flac"), ("a.mp4", "aac")):
        mono = samples(write_media(name, audio=surround, audio_codec=codec, rate=48000, layout="5.1"))[2000:14000]
        assert np.abs(np.fft.rfft(mono)).argmax() * 16000 / len(mono) == pytest.approx(440, abs=2)
        assert np.sqrt(2) * mono.std() == pytest.approx(0.5 / (2 + np.sqrt(2)), rel=0.03)


def test_audio_that_starts_late_is_cut_on_the_containers_clock():
    sound = np.concatenate([np.zeros(16000), tone(1), np.zeros(16000)])
    write_media("a.mkv", 100, audio=sound, audio_codec="flac", audio_starts=0.75)
    loud = np.flatnonzero(np.abs(samples("a.mkv", 0.5, 3.0)) > 0.01)
    assert (loud[0] / 16000, loud[-1] / 16000) == pytest.approx((1.25, 2.25), abs=0.003)


@pytest.mark.parametrize(
    ("name", "codec"), [("a.wav", "pcm_s16le"), ("a.mp4", "aac"), ("a.ogg", "libopus"), ("a.mp3", "libmp3lame")]
)
def test_zeros_and_a_cut_of_no_length_are_absent_and_faint_sound_is_not(name, codec):
    assert samples(write_media(name, audio=np.zeros(16000), audio_codec=codec)).absent
    write_media(name, audio=tone(1) / 500, audio_codec=codec)
    assert samples(name, 0.5, 0.5).absent
    assert len(samples(name, 0.5, 0.501)) == 16


@pytest.mark.parametrize(
    ("suffix", "codec", "rates"),
    [
        ("ac3", "ac3", (48000,) * 3),
        ("ts", "ac3", (48000,) * 3),
        ("ts", "ac3", (48000, 32000, 44100)),
        ("aac", "aac", (48000, 32000, 44100)),
    ],
)
def test_audio_may_change_its_layout_and_rate_within_a_file(suffix, codec, rates):
    parts = zip((300, 700, 1100), (("stereo", 2), ("5.1", 6), ("stereo", 2)), rates)
    with open(f"whole.{suffix}", "wb") as whole:
        for at, (hertz, (layout, channels), rate) in enumerate(parts):
            sound = np.tile(tone(2, hertz, rate), (channels, 1))
            part = write_media(
                f"{at}.{suffix}", audio=sound, audio_codec=codec, rate=rate, layout=layout, audio_starts=1 + 2 * at
            )
            whole.write(Path(part).read_bytes())
    assert len(samples(whole.name)) == pytest.approx(6 * 16000, abs=2000)
    for start, hertz in ((0.5, 300), (2.5, 700), (4.5, 1100)):
        assert np.abs(np.fft.rfft(samples(whole.name, start, start + 1))).argmax() == hertz


def test_a_sample_that_is_no_number_fails_only_the_cut_that_holds_it():
    sound = tone(4)
    sound[20000] = np.nan
    write_media("a.wav", audio=sound, audio_codec="pcm_f32le")
    assert samples("a.wav", 1.2, 1.3) == Undecoded("damaged audio")
    assert samples("a.wav", 3, 4) == pytest.approx(sound[48000:])


def test_tags_that_are_not_utf8_do_not_matter():
    with av.open(write_media("plain.mkv", 5, audio=tone(1))) as source, av.open("a.mkv", "w") as target:
        streams = [target.add_stream_from_template(stream) for stream in source.streams]
        target.metadata["title"] = streams[0].metadata["title"] = "CafX"
        for packet in source.demux():
            packet.stream = streams[packet.stream.index]
            target.mux([packet] if packet.size else [])
    Path("a.mkv").write_bytes(Path("a.mkv").read_bytes().replace(b"CafX", "Café".encode("latin-1")))
    assert numbers(frames("a.mkv")) == numbers(frames("plain.mkv"))
    assert len(samples("a.mkv")) > 15000


@needs("ffmpeg")
@pytest.mark.parametrize("transfer", ["smpte2084", "arib-std-b67"])
@pytest.mark.parametrize("nits", [203, 900])
def test_hdr_is_tone_mapped_as_ffmpeg_does_it(transfer, nits):
    colours = np.random.default_rng(0).integers(60, 256, (5, 5, 3), np.uint8)
    colours[0] = np.linspace(20, 255, 5)[:, None]
    Path("sdr.rgb").write_bytes(colours.repeat(32, 0).repeat(32, 1).tobytes())
    to_hdr = f"zscale=tin=bt709:pin=bt709:t={transfer}:p=bt2020:m=bt2020nc:r=tv:npl={nits}:agamma=0"
    source = ["-f", "rawvideo", "-pix_fmt", "rgb24", "-s", "160x160", "-i", "sdr.rgb"]
    ffmpeg(*source, "-vf", f"format=gbrp,{to_hdr},format=yuv420p10le", "-c:v", "libx265", "-crf", 0, "a.mp4")
    to_sdr = (
        "zscale=t=linear:npl=203:agamma=0,format=gbrpf32le,zscale=p=bt709,"
        f"tonemap=mobius:desat=0:peak={1000 / 203},zscale=t=bt709,format=gbrp"
    )
    raw = ffmpeg("-i", "a.mp4", "-vf", to_sdr, "-pix_fmt", "rgb24", "-f", "rawvideo", "-")
    expected = np.frombuffer(raw, np.uint8).reshape(160, 160, 3)[16::32, 16::32].astype(int)
    assert np.abs(frames("a.mp4").pictures[0, 16::32, 16::32] - expected).max() <= 5


@pytest.mark.parametrize(("name", "codec"), [("a.mp4", "libx264"), ("a.mkv", "libx264"), ("a.ts", "mpeg2video")])
def test_damage_anywhere_in_a_file_raises_nothing(name, codec):
    whole = Path(write_media(name, 6, codec=codec, audio=tone(0.3))).read_bytes()
    chance, outcomes = random.Random(0), set()
    for _ in range(40):
        at = chance.randrange(len(whole))
        Path(name).write_bytes(whole[:at] + chance.randbytes(64) + whole[at + 64 :])
        outcomes |= {isinstance(read(name), Undecoded) for read in (frames, samples)}
    assert outcomes == {True, False}


def grainy(number):
    """Much of each picture is taken from the one before, so damage spreads."""
    grain = np.random.default_rng(0).integers(0, 256, (160, 160, 3), np.uint8)
    return np.roll(grain, number, 1) // 2 + np.random.default_rng(number).integers(0, 64, grain.shape, np.uint8)


def wipe_part_of_a_packet(name, number):
    with av.open(name) as file:
        packet = bytes(list(file.demux(video=0))[number])
    whole, middle = Path(name).read_bytes(), len(packet) // 2
    # A transport stream puts its own headers in between.
    at = max(whole.find(packet[start : start + 40]) for start in (middle, middle + 40))
    Path(name).write_bytes(whole[:at] + bytes(40) + whole[at + 40 :])


@pytest.mark.parametrize(("name", "codec"), [("a.mp4", "libx264"), ("a.ts", "libx264"), ("a.avi", "mpeg4")])
def test_a_cut_fails_if_its_frames_are_built_on_a_damaged_one(name, codec):
    write_media(name, 72, codec=codec, draw=grainy)  # a keyframe every 24
    before, just_after, after = (0.1, 0.6), (1.6, 1.7), (2.1, 2.8)
    whole = {times: frames(name, *times).pictures for times in (before, after)}
    wipe_part_of_a_packet(name, 25)
    read = ClipReader(VIDEO)
    assert np.array_equal(read(Clip(name, *before)).pictures, whole[before])
    assert read(Clip(name, *just_after)) == Undecoded("damaged video")
    assert np.array_equal(read(Clip(name, *after)).pictures, whole[after])


def test_a_broadcast_that_starts_and_stops_anywhere_is_not_damaged():
    whole = Path(write_media("whole.ts", 72, draw=grainy)).read_bytes()
    with av.open("whole.ts") as file:
        packets = list(file.demux(video=0))
    torn = max(packets[:62], key=lambda packet: packet.pts)
    Path("a.ts").write_bytes(whole[packets[10].pos : torn.pos + 2 * 188])
    assert len(frames("a.ts").pictures) == 16


def test_a_fault_of_the_program_is_not_blamed_on_the_clip():
    with pytest.raises(ValueError, match="unpack"):
        frames(write_media("a.mp4", 2), resize=(160,))


def test_a_recording_is_known_by_its_suffix():
    assert not AUDIO_SUFFIXES & VIDEO_SUFFIXES
    names = ["CALL.WAV", "a.b.aiff", Path("talk.mp4"), "talk.mp4.vtt", "wav"]
    assert [is_recording(name) for name in names] == [True, True, True, False, False]


@needs_shared
@needs("ffmpeg")
@pytest.mark.parametrize("path", sorted(SHARED.glob("media/*")), ids=lambda path: path.name)
def test_awkward_real_files_give_what_ffmpeg_shows(path):
    with av.open(path) as file:
        has_video, has_audio = bool(file.streams.video), bool(file.streams.audio)
    if has_video:
        ours = frames(path, fit="stretch", size=[64, 64], resize=[64, 64])
        raw = ffmpeg(
            "-i",
            path,
            "-fps_mode",
            "passthrough",
            "-vf",
            "scale=64:64:flags=bicubic+full_chroma_int",
            "-pix_fmt",
            "rgb24",
            "-f",
            "rawvideo",
            "-",
        )
        shown = np.frombuffer(raw, np.uint8).reshape(-1, 64, 64, 3).astype(float)
        for picture, middle in zip(ours.pictures[ours.order], MIDDLES):
            at = int(middle * len(shown))
            assert np.abs(shown[max(0, at - 1) : at + 2] - picture).mean((1, 2, 3)).min() < 4
    if has_audio:
        shown = np.frombuffer(ffmpeg("-i", path, "-ac", 1, "-ar", 16000, "-f", "s16le", "-"), np.int16) / 32768
        ours = samples(path)
        assert len(ours) == pytest.approx(len(shown), abs=1024)
        assert np.abs(ours[: len(shown)] - shown[: len(ours)]).mean() < 1e-4
    assert (isinstance(frames(path), Undecoded), isinstance(samples(path), Undecoded)) == (not has_video, not has_audio)


def test_decord_gives_the_same_frames_and_refuses_the_rest():
    pytest.importorskip("decord")
    assert numbers(frames(write_media("a.mp4", 110), decoder="decord")) == numbers(frames("a.mp4"))
    assert "not an MP4" in frames(write_media("a.ts", 30), decoder="decord").reason
    assert "not H.264" in frames(write_media("b.mp4", 30, codec="libx265"), decoder="decord").reason


@pytest.mark.parametrize(("height", "width"), [(90, 150), (45, 75), (180, 300)])
def test_a_picture_has_the_pixels_of_ffmpegs_packed_rgb_whether_scaled_or_not(height, width):
    noise = np.random.default_rng(0).integers(0, 256, (90, 150, 3), np.uint8)
    frame = av.VideoFrame.from_ndarray(noise).reformat(format="yuv420p")
    flags = Interpolation.BICUBIC | Interpolation.FULL_CHR_H_INT
    packed = frame.reformat(width, height, "rgb24", interpolation=flags).to_ndarray()
    assert np.array_equal(Scaler(replace(PictureSettings.whole(height, width), filter="bicubic"))(frame), packed)
