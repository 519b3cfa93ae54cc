"""The commands, given a recording with no transcript."""

import csv
import os
from functools import partial
from pathlib import Path
from unittest import mock

import pytest
from made_speech import spoken, timeline, write_sound
from support import dataset, needs, refusal, run

from emocause.extract.transcription import transcribe, transcript_of
from emocause.pipeline import recordings

pytestmark = needs("espeak-ng")
RAW_AUDIO = ["--modality", "audio", "--encoder", "raw"]


@pytest.fixture(autouse=True)
def _with_the_smallest_whisper(monkeypatch):
    monkeypatch.setattr(recordings, "transcript_of", partial(transcript_of, model="openai/whisper-tiny"))


def record(path, text="I am very angry."):
    Path(path).parent.mkdir(exist_ok=True)
    return write_sound(path, timeline(4, (1, spoken(text))))


def predicted(source, output="out/lines.csv"):
    run("predict-pairs", source, "--model", "model", "-o", output)
    with open(output, encoding="utf-8-sig", newline="") as file:
        return [(row["conversation"], row["text"]) for row in csv.DictReader(file)]


def test_the_transcript_is_saved_beside_the_output_and_its_corrections_are_read(sample, monkeypatch):
    assert predicted(record("call.wav")) == [("call", "I am very angry.")]
    monkeypatch.setattr(transcribe, "transcribe", None)
    transcript = Path("out/call.vtt")
    transcript.write_text(transcript.read_text().replace("angry", "hungry"))
    assert predicted("call.wav") == predicted(transcript) == [("call", "I am very hungry.")]
    run("predict-pairs", "call.wav", "--model", "model", "-o", "out/report.html")
    assert "../call.wav" in Path("out/report.html").read_text()


def test_the_precision_that_is_asked_for_reaches_whisper(sample, monkeypatch):
    spy = mock.Mock(wraps=transcribe.Model)
    monkeypatch.setattr(transcribe, "Model", spy)
    run("predict-pairs", record("a.wav"), "--model", "model", "--precision", "fp32")
    run("extract-features", record("b.wav"), "-o", "b.h5", *RAW_AUDIO, "--precision", "fp32")
    assert [(call.args[1].precision, call.args[1].prefers_int8) for call in spy.call_args_list] == [("fp32", False)] * 2


def test_a_folder_of_recordings_is_transcribed_as_it_grows(sample):
    record("calls/a.wav")
    assert len(predicted("calls", "calls/lines.csv")) == 1
    record("calls/b.wav", "Thank you very much.")
    assert predicted("calls") == [("a", "I am very angry."), ("b", "Thank you very much.")]
    assert sorted(os.listdir("out")) == ["b.vtt", "lines.csv"]
    os.remove("calls/a.wav")
    assert len(predicted("calls")) == 2


def test_each_sentence_gets_its_own_stretch_of_sound_even_from_the_transcript_alone():
    assert "until it is transcribed" in refusal("extract-features", record("talk.wav"), "--dry-run")
    for source in ("talk.wav", "talk.vtt"):
        run("extract-features", source, *RAW_AUDIO)
        (sound,) = dataset("features.audio.h5")
        assert len(sound) == pytest.approx(len(spoken("I am very angry.")), abs=8000)
