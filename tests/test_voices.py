"""Finding speech and telling a call's channels from ordinary stereo."""

import logging
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from made_speech import RATE, music, noise, spoken, timeline, write_sound
from support import needs

from emocause.extract.media import container
from emocause.extract.transcription import listening
from emocause.extract.transcription.listening import listen
from emocause.extract.transcription.passages import PASSAGE_SECONDS, Passage, passages
from emocause.extract.transcription.sentences import Word
from emocause.extract.transcription.voices import Voice, voices

pytestmark = needs("espeak-ng")
SECONDS = 10
MIDDLES = {"first": 1.5, "second": 4.0, "both": 7.8}


@pytest.fixture
def pair():
    """One speaks, then the other, then both at once."""
    first = timeline(SECONDS, (0.5, spoken("I am calling about my order.")), (6.5, spoken("It has still not arrived.")))
    second = timeline(
        SECONDS, (3.3, spoken("I am sorry to hear that.", "en-us+f3")), (7.4, spoken("Yes, I see.", "en-us+f3"))
    )
    return first, second


@pytest.fixture
def warnings_logged(caplog, monkeypatch):
    """A command that ran earlier has sent the log elsewhere."""
    monkeypatch.setattr(logging.getLogger("emocause"), "handlers", [caplog.handler])
    caplog.handler.setLevel(logging.WARNING)
    return caplog


def heard(left, right):
    found = voices(listen(Path(write_sound("a.wav", left + noise(SECONDS, 1e-3), right + noise(SECONDS, 1e-3, 1)))))
    return {
        voice.speaker: [name for name, time in MIDDLES.items() if any(a < time * RATE < b for a, b in voice.spans)]
        for voice in found
    }, found


@pytest.mark.parametrize(("crosstalk", "lag", "gain"), [(0, 0, 1), (0.25, 0, 1), (0.15, 0.2, 0.3)])
def test_each_channel_of_a_call_keeps_its_own_speaker_alone(pair, crosstalk, lag, gain):
    first, second = pair
    leaks = [crosstalk * np.roll(sound, int(lag * RATE)) for sound in pair]
    speaking, (_, answering) = heard(first + leaks[1], gain * (second + leaks[0]))
    assert speaking == {"Channel 1": ["first", "both"], "Channel 2": ["second", "both"]}
    assert answering.spans[0][0] / RATE == pytest.approx(3.3, abs=0.3)


@pytest.mark.parametrize("kind", ["centred", "panned", "one side", "opposite phase", "wide music"])
def test_ordinary_stereo_has_no_speakers(pair, kind):
    first, second = pair
    both, band = first + second, 0.1 * music(SECONDS)
    channels = {
        "centred": (both, both),
        "panned": (first + 0.6 * second, second + 0.6 * first),
        "one side": (both, 0 * both),
        "opposite phase": (both, -both),
        "wide music": (both + band, both + np.roll(band, RATE // 4)),
    }
    assert heard(*channels[kind])[0] == {"": ["first", "second", "both"]}


def test_a_call_may_be_far_fainter_on_one_side(pair):
    first, second = pair
    near, far = voices(listen(Path(write_sound("a.wav", first * (np.arange(len(first)) < 3 * RATE), second / 1000))))
    assert (near.spans[0][0] / RATE, far.spans[0][0] / RATE) == pytest.approx((0.5, 3.3), abs=0.3)


def test_a_sample_that_is_no_number_is_reported_and_costs_no_speech_after_it(warnings_logged):
    sound = timeline(4, (0.1, np.array([np.nan])), (2, spoken("Good morning.")))
    (voice,) = voices(listen(Path(write_sound("a.wav", sound, codec="pcm_f32le"))))
    assert voice.spans[0][0] / RATE == pytest.approx(2, abs=0.3)
    assert "a.wav is damaged, first at 0 s" in warnings_logged.text


@needs("ffmpeg")
def test_audio_tracks_that_are_left_out_are_reported(warnings_logged):
    write_sound("one.wav", np.zeros(RATE))
    listen(Path("one.wav"))
    assert not warnings_logged.text
    subprocess.run(["ffmpeg", "-v", "error", "-i", "one.wav", "-map", "0", "-map", "0", "two.mka"], check=True)
    listen(Path("two.mka"))
    assert "two.mka has 2 audio tracks" in warnings_logged.text


def test_a_recording_may_be_longer_than_any_utterance_and_is_never_held_whole(monkeypatch):
    monkeypatch.setattr(container, "MAX_SECONDS", 60)
    sound = timeline(200, (195, spoken("Good morning.")))
    recording = Path(write_sound("a.wav", sound))
    listen(Path("spoken.wav"))  # so that imports are not counted
    tracemalloc.start()
    (voice,) = voices(listen(recording))
    (passage,) = passages(recording, voice)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    ((low, high),) = voice.spans
    assert low / RATE == pytest.approx(195, abs=0.3)
    assert passage.samples()[: high - low] == pytest.approx(sound[low:high], abs=1e-4)
    assert peak < sound.nbytes / 2


def test_passages_are_bounded_lose_no_speech_and_end_at_long_pauses():
    starts = [3 * at + 5 * (at >= 9) for at in range(30)]
    spans = [(start * RATE, (start + 2) * RATE) for start in starts]
    found = list(passages(Path(write_sound("a.wav", np.zeros(RATE))), Voice(spans)))
    assert [span for passage in found for span in passage.pieces] == spans
    assert max(len(passage.samples()) for passage in found) <= PASSAGE_SECONDS * RATE
    assert len(found[0].pieces) == 9


def test_speech_without_a_pause_is_a_passage_of_its_own():
    spans = [(low * RATE, high * RATE) for low, high in [(0, 50), (51, 53), (54, 99)]]
    found = passages(Path(write_sound("a.wav", np.zeros(RATE))), Voice(spans))
    assert [list(passage.pieces) for passage in found] == [[span] for span in spans]


def test_speech_that_fills_the_last_passage_exactly_is_kept():
    starts = [0, 394560, 428352, 475456, 521024, 568640, 615744, 661824, 714048]
    spans = list(zip(starts, [314560, 420352, 467456, 513024, 560640, 607744, 653824, 706048, 847360]))
    *_, last = passages(Path(write_sound("a.wav", np.zeros(RATE))), Voice(spans))
    assert len(last.samples()) == PASSAGE_SECONDS * RATE


def test_a_long_span_is_cut_at_short_pauses_and_nowhere_else():
    speech = np.ones(1000)
    speech[200:205] = speech[400:405] = speech[440:444] = 0
    found = listening.spans(speech)
    assert np.array(found) / listening.FRAME == pytest.approx(np.array([(0, 202), (202, 402), (402, 1000)]), abs=1)


def test_words_go_back_to_the_recordings_clock_and_speech_without_any_is_noticed():
    spans = [(start * RATE, (start + 2) * RATE) for start in (10, 50, 90)]
    passage = Passage({span: np.ones(2 * RATE) for span in spans})
    third = np.flatnonzero(passage.samples())[4 * RATE] / RATE
    invented = Word(" you", third + 1.9, third + 2.3, opens_line=True)
    placed = passage.place([Word(" one", 0.5, 2.2), Word(" three", 2.2, third + 1), invented])
    assert [(word.start, word.end) for word in placed] == [(10.5, 12), (90, pytest.approx(91))]
    assert list(passage.skipped(placed).pieces) == [spans[1]]


def test_finding_speech_leaves_torch_its_threads():
    write_sound("a.wav", np.zeros(RATE))
    script = (
        "import pathlib, torch; from emocause.extract.transcription.listening import listen; "
        "torch.set_num_threads(2); listen(pathlib.Path('a.wav')); print(torch.get_num_threads())"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "2"
