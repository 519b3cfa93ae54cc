"""Real Whisper runs on a few seconds of speech. What needs no Whisper is in test_voices.py."""

import re
import shutil
import weakref
from pathlib import Path

import numpy as np
import pysubs2
import pytest
import torch
from made_media import tone, write_media
from made_speech import music, noise, spoken, timeline, write_sound
from support import SHARED, needs, needs_shared

from emocause.data.corpus import UNKNOWN_SPEAKER, Clip, speaker_numbers
from emocause.data.readers import read_corpus
from emocause.extract.encoders.fast.blocks import has_int8
from emocause.extract.encoders.fast.layers import Dense
from emocause.extract.media.clips import ClipReader
from emocause.extract.transcription import DEFAULT, passages, transcript_of
from emocause.extract.transcription.model import Model
from emocause.extract.transcription.sentences import LONGEST, Sentence, Word, sentences
from emocause.extract.transcription.vtt import as_text
from emocause.runtime.devices import DTYPES, Runtime, native_precision
from emocause.runtime.errors import InputError
from emocause.runtime.files import file_digest

TINY = "openai/whisper-tiny"
NO_MODEL = "./no-such-model"  # for runs that must not come as far as Whisper
LIBRI = SHARED / "media/speech_libri.flac"
needs_int8 = pytest.mark.skipif(not has_int8(), reason="int8 is for x86")


def cues(recording, precision="auto"):
    """(start, end, speaker, text) of each."""
    text = transcript_of(Path(recording), Path("out"), model=TINY, precision=precision).read_text(encoding="utf-8")
    found = re.findall(r"^00:(\d\d):(\S+) --> 00:(\d\d):(\S+)\n(?:<v (.+?)>)?(.+)$", text, re.MULTILINE)
    return [(60 * int(a) + float(b), 60 * int(c) + float(d), speaker, words) for a, b, c, d, speaker, words in found]


@needs("espeak-ng")
@pytest.mark.parametrize("precision", ["auto", pytest.param("int8", marks=needs_int8)])
def test_a_call_gives_timed_sentences_with_the_channels_as_speakers(precision):
    turns = [
        (0.5, "Channel 1", spoken("I am very angry."), "angry"),
        (2.5, "Channel 2", spoken("I am sorry to hear that.", "en-us+f3"), "sorry"),
        (4.5, "Channel 1", spoken("Thank you very much."), "thank you"),
    ]
    left, right = (timeline(7, *[(t[0], t[2]) for t in turns if t[1] == name]) for name in ("Channel 1", "Channel 2"))
    found = cues(write_sound("call.wav", left + 0.15 * right, right + 0.15 * left), precision)
    for (start, end, speaker, text), (begins, channel, sound, word) in zip(found, turns, strict=True):
        assert (start, end) == pytest.approx((begins, begins + len(sound) / 16000), abs=0.35)
        assert speaker == channel
        assert word in text.lower()


@needs_int8
@pytest.mark.parametrize(
    ("default", "offered", "in_8_bits"),
    [
        (TINY, ("fp32", True), True),
        (DEFAULT, ("fp32", True), False),
        (DEFAULT, ("int8", False), True),
        (TINY, ("fp32", False), False),
        (TINY, ("bf16", True), False),
        (TINY, ("fp16", False), False),
    ],
)
def test_8_bits_serve_unasked_only_for_the_default_model_in_the_place_of_fp32(monkeypatch, default, offered, in_8_bits):
    monkeypatch.setattr(f"{Model.__module__}.DEFAULT", default)
    cpu = torch.device("cpu")
    decoder = Model(TINY, Runtime(cpu, *offered)).decoder
    assert isinstance(decoder.to_logits, Dense) != in_8_bits
    assert decoder.runtime.dtype in (torch.float32, DTYPES[native_precision(cpu)])


@needs("espeak-ng")
def test_times_hold_across_music_silence_and_passages(monkeypatch):
    monkeypatch.setattr(passages, "PASSAGE_SECONDS", 3)
    sound = timeline(70, (0, music(6)), (8, spoken("I am very angry.")), (63.5, spoken("Thank you very much.")))
    (first, second) = cues(write_media("talk.mp4", 2, audio=sound))
    assert (first[0], second[0]) == pytest.approx((8, 63.5), abs=0.35)
    assert (first[2:], second[2:]) == (("", "I am very angry."), ("", "Thank you very much."))


@needs("espeak-ng")
def test_the_same_sound_on_both_channels_is_read_back_with_unknown_speakers():
    sound = timeline(5, (0.5, spoken("I am very angry.")), (2.8, spoken("I am sorry to hear that.", "en-us+f3")))
    (conversation,) = read_corpus(transcript_of(write_sound(Path("a.wav"), sound, sound), Path(), model=TINY))
    assert speaker_numbers(u.speaker for u in conversation.utterances) == [UNKNOWN_SPEAKER] * 2


@needs("espeak-ng")
def test_another_language_is_not_translated():
    found = cues(write_sound("a.wav", spoken("Guten Morgen. Ich bin heute sehr müde, und ich habe keine Zeit.", "de")))
    assert "ich bin" in " ".join(cue[3] for cue in found).lower()


@needs_shared
def test_real_speech_of_over_thirty_seconds_is_read_whole():
    speech = ClipReader()(Clip(str(LIBRI)))
    found = cues(write_sound("a.wav", timeline(37, (0, speech), (13, speech), (26, speech))))
    assert " ".join(cue[3] for cue in found).count("I did not succeed in my design") == 3
    assert [cue[0] for cue in found if cue[3].startswith("It will")] == pytest.approx([0.5, 13.5, 26.5], abs=0.35)


@needs_shared
@pytest.mark.parametrize("gain", [1 / 300, 32768])
def test_speech_that_is_very_faint_or_far_over_full_scale_is_read_whole(gain):
    sound = gain * ClipReader()(Clip(str(LIBRI)))
    sound[100] = 1  # a click
    text = " ".join(cue[3] for cue in cues(write_sound("a.wav", sound, codec="pcm_f32le")))
    assert "I did not succeed in my design" in text
    assert "I have been unable" in text


@pytest.mark.parametrize("sound", [np.zeros(48000), noise(3, 0.1), tone(3), music(6)], ids=range(4))
def test_silence_noise_and_music_are_refused(sound):
    with pytest.raises(InputError, match=r"a\.wav: no speech"):
        transcript_of(write_sound(Path("a.wav"), sound), Path("out"), model=NO_MODEL)
    assert not list(Path("out").iterdir())


@needs_shared
def test_real_music_is_refused():
    with pytest.raises(InputError, match="no speech"):
        transcript_of(SHARED / "media/vorbis.ogg", Path("out"), model=NO_MODEL)


def test_what_cannot_be_heard_is_refused_with_its_reason():
    write_media("mute.mp4", 2)
    Path("text.wav").write_text("no sound at all " * 99)
    Path("half.wav").write_bytes(Path(write_sound("whole.wav", tone(3))).read_bytes()[:40000])
    reasons = {"mute.mp4": "no audio track", "text.wav": "unreadable", "half.wav": "cut short", "gone.wav": "no such"}
    for name, reason in reasons.items():
        with pytest.raises(InputError, match=f"{name}.*{reason}"):
            transcript_of(Path(name), Path("out"), model=NO_MODEL)


@needs("espeak-ng")
def test_a_model_that_is_not_whisper_is_refused():
    Path("model").mkdir()
    Path("model/config.json").write_text('{"model_type": "wav2vec2"}')
    with pytest.raises(InputError, match="not a Whisper model"):
        transcript_of(write_sound(Path("a.wav"), spoken("Good morning.")), Path("out"), model="model")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_corrected_transcript_is_kept_and_serves_a_moved_recording(encoding):
    recording = write_sound(Path("a.wav"), tone(1))
    corrected = as_text([Sentence("Corrected.", 0, 1)], "a.wav", file_digest(recording), TINY).encode(encoding)
    Path("a.vtt").write_bytes(corrected)
    Path("moved").mkdir()
    assert transcript_of(Path(shutil.move(recording, "moved")), Path(), model=NO_MODEL) == Path("a.vtt")
    assert Path("a.vtt").read_bytes() == corrected


def test_someone_elses_transcript_is_taken_as_it_is():
    Path("a.vtt").write_text("WEBVTT\n\n00:00.000 --> 00:01.000\nMine.\n")
    assert transcript_of(write_sound(Path("a.wav"), tone(1)), Path(), model=NO_MODEL).read_text().endswith("Mine.\n")


@needs("espeak-ng")
def test_the_transcript_of_a_namesake_is_neither_taken_nor_replaced():
    others = as_text([Sentence("Another call.", 0, 1)], "a.mp3", "0" * 32, TINY).encode("utf-16")
    Path("a.vtt").write_bytes(others)
    recording = write_sound(Path("a.wav"), timeline(3, (0.5, spoken("Thank you very much."))))
    ours = transcript_of(recording, Path(), model=TINY)
    assert "Thank you" in ours.read_text()
    assert Path("a.vtt").read_bytes() == others
    Path("a.vtt").unlink()
    assert transcript_of(recording, Path(), model=NO_MODEL) == ours


def test_text_and_names_cannot_break_the_file():
    text = as_text([Sentence("a <b> & c --> d", 3599.9996, 3661.5, "Channel 2")], "x\n\n--> \udcff.wav", "0" * 32, TINY)
    assert text.encode().count(b"-->") == 1
    (event,) = pysubs2.SSAFile.from_string(text, format_="vtt", keep_html_tags=True)
    assert (event.start, event.end) == (3_600_000, 3_661_500)
    assert event.text == "<v Channel 2>a &lt;b&gt; &amp; c --&gt; d"


def grouped(*texts, pause_before=None):
    starts = [at + 5 * (pause_before is not None and at >= pause_before) for at in range(len(texts))]
    return [s.text for s in sentences([Word(text, start, start + 1) for text, start in zip(texts, starts)])]


def test_sentences_end_at_full_stops_and_long_pauses():
    assert grouped(" Ask", " Dr.", " Lee.", ' "Why?"', " Well...", " so", " do", " I.", " [Music]") == [
        "Ask Dr. Lee.",
        '"Why?"',
        "Well... so do I.",
    ]
    assert grouped("你", "好。", "再", "见") == ["你好。", "再见"]
    assert grouped(" yes", " okay", " right", pause_before=2) == ["yes okay", "right"]


def test_without_full_stops_a_new_line_with_a_capital_after_a_pause_starts_a_sentence():
    texts = [(" Go", True), (" to", True), (" Paris", False), (" I", True), (" said", False), (" Then", True)]
    words = [Word(text, at, at + 0.5, opens_line) for at, (text, opens_line) in enumerate(texts)]
    assert [sentence.text for sentence in sentences(words)] == ["Go to Paris I said", "Then"]


def test_speech_without_punctuation_is_cut_to_a_bounded_length():
    found = grouped(*[f" w{at}" for at in range(100)])
    assert " ".join(found).split() == [f"w{at}" for at in range(100)]
    assert all(LONGEST / 2 <= len(text.split()) <= LONGEST for text in found)


@needs("espeak-ng")
def test_a_window_is_encoded_once_and_the_model_is_freed(monkeypatch):
    models, states = [], Model.states

    def counted(self, window):
        models.append(weakref.ref(self))
        return states(self, window)

    monkeypatch.setattr(Model, "states", counted)
    assert cues(write_sound("a.wav", spoken("I am very angry.")))
    assert [model() for model in models] == [None]
