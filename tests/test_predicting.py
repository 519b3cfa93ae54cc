"""What `predict-pairs` reads, and what it says of that."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from click.testing import CliRunner
from support import SAMPLE, read_rows, refusal, run, run_json, write_rows

from emocause.cli import predict_pairs
from emocause.pipeline import api
from emocause.train.given_emotions import with_given_emotions
from emocause.train.systems.base import Probabilities

CHAT = "Ana: You ate my lunch.\nBen: I am so sorry.\n"
MODEL = ["--model", "model"]


def test_a_folder_is_predicted_whole_whatever_its_files_are_called(sample):
    os.makedirs("calls/march")
    for number, name in enumerate(["blood test call", "license renewal", "train tickets", "march/refund"]):
        Path(f"calls/{name}.txt").write_text(f"{CHAT}Ana: It was my {number}th.\n")
    Path("calls/photo.png").write_bytes(b"")
    log = run("predict-pairs", "calls", *MODEL, "-o", "p.json").stderr
    assert len(json.loads(Path("p.json").read_text())) == 4
    assert "Predicting all of it (4 conversations, 12 utterances)" in log
    assert "photo.png" in log


def test_the_choice_of_a_split_is_said(sample):
    log = run("predict-pairs", "features.h5", *MODEL).stderr
    assert 'the split "test" (6 conversations, 34 utterances), and leaving out "train" (24), "dev" (6)' in log


def test_turns_may_be_pairs_or_objects(sample):
    model, turns = api.Predictor("model"), [("Ana", "You ate my lunch."), ("Ben", "I am so sorry.")]
    expected = model.predict(turns)
    assert model.predict([{"speaker": who, "text": text} for who, text in turns]) == expected
    assert model.predict([{"role": who, "content": text} for who, text in turns]) == expected
    for wrong in (["no", "ok"], [{"who": "Ana", "what": "Hi"}], "Ana: Hi"):
        with pytest.raises(api.InputError):
            model.predict(wrong)


def test_a_model_of_text_says_that_media_changes_nothing(sample):
    run("fit-stages", "features.h5", "--use", "text", "--epochs", 1, "--members", 1)
    assert "--media changes no prediction" in run("predict-pairs", SAMPLE, *MODEL, "--media", SAMPLE.parent).stderr


def test_ctrl_c_claims_no_saved_work(monkeypatch):
    def interrupted(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr("emocause.pipeline.predict_pairs.Predictor", interrupted)
    result = CliRunner().invoke(predict_pairs.main, [str(SAMPLE)])
    assert (result.exit_code, result.stderr) == (130, "Stopped before it finished.\n")


def test_given_emotions_are_kept_and_only_their_causes_are_found(sample):
    rows = [row | {"causes": "", "spans": ""} for row in read_rows() if row["split"] == "test"]
    rows[1]["emotion"] = "nostalgia"
    predicted = run_json("predict-pairs", "features.h5", *MODEL, "--given-emotions")
    gold = [row["emotion"] for row in read_rows() if row["split"] == "test"]
    assert [u["emotion"] for c in predicted for u in c["conversation"]] == gold
    found = api.Predictor("model").predict_file(write_rows("t.csv", rows), given_emotions=True)
    labels = {(row["conversation"], row["utterance"]): row["emotion"] for row in rows}
    assert all(pair.emotion == labels[c.id, pair.utterance] != "neutral" for c in found for pair in c.pairs)
    assert "nostalgia" in {pair.emotion for pair in found[0].likely_causes}
    Path("chat.txt").write_text(CHAT)
    assert "has no emotions" in refusal("predict-pairs", "chat.txt", *MODEL, "--given-emotions")


def test_the_ready_model_refuses_another_language_and_a_users_own_does_not(sample):
    Path("chat.txt").write_text("小明: 我恨你！\n小红: 你为什么这样说？我很难过。\n", "utf-8")
    assert "looks like Chinese" in refusal("predict-pairs", "chat.txt")
    run("predict-pairs", "chat.txt", *MODEL)


def test_the_library_leaves_its_host_alone_and_writes_nothing(sample):
    script = """
import ctypes, os, sys, torch
library = ctypes.CDLL
ctypes.CDLL = lambda name, *more, **options: library(name, *more, **options) if name else sys.exit("mallopt")
torch.set_num_threads(2)
torch.set_num_threads = None
before, seed = dict(os.environ), torch.get_rng_state()
from emocause.pipeline import api
from emocause.train.given_emotions import with_given_emotions
from emocause.train.systems.base import Probabilities
model, written = api.Predictor("model"), []
sys.addaudithook(lambda event, a: event == "open" and a[2] & (os.O_WRONLY | os.O_RDWR) and written.append(a[0]))
model.predict([("Ana", "You ate my lunch.")] * 300)
changed = {name for name in os.environ if os.environ[name] != before.get(name)}
print([name for name in changed if name.startswith(("OMP", "MALLOC", "MKL", "TRANSFORMERS"))], written,
      torch.equal(seed, torch.get_rng_state()), "transformers" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-B", "-c", script], text=True) == "[] [] True False\n"


def test_a_line_that_is_given_the_same_emotion_becomes_a_likelier_cause():
    believed = Probabilities(torch.full((3, 2), 0.5), torch.ones(3), torch.full((3, api.OFFSETS, 2), 0.3))
    found, _ = with_given_emotions(believed, ["neutral", "joy"], ["joy", "neutral", "joy"])
    joyful, neutral, itself = found.cause[2, api.OFFSETS // 2 - 2 :, 1][:3].tolist()
    assert joyful > itself == pytest.approx(0.3) and neutral < itself
