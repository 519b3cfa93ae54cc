import itertools
import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import h5py
import numpy as np
import pytest
import safetensors.torch
import torch
from interruption import interrupt_at
from made_media import write_media
from support import SAMPLE, read_rows, refusal, run, run_json, snapshot, write_rows

from emocause.train.fit import fit
from emocause.train.layers import BiLSTM, Dropout
from emocause.train.systems.crf import CRF

QUICK = ["--epochs", 3, "--members", 1]


def predictions(model="model", source="features.h5", *options):
    return run_json("predict-pairs", "--model", model, source, *options)


def scores(model="model", *options):
    run("predict-pairs", "--model", model, "features.h5", "-o", "p.json", *options)
    return run_json("score-pairs", "features.h5", "p.json", "--json")


def contents(folder):
    return {path.name: content for path, content in snapshot(folder).items()}


def test_the_same_seed_gives_the_same_model(sample):
    for folder, seed in (("a", 1), ("b", 1), ("c", 2)):
        run("fit-stages", "features.h5", "-o", folder, "--seed", seed, *QUICK)
    assert contents("a") == contents("b")
    assert predictions("a") != predictions("c")


def test_test_labels_change_nothing(sample):
    run("fit-stages", "features.h5", "-o", "a", *QUICK)
    before = predictions("a")
    scrambled = {"emotion": "boredom", "causes": "1", "spans": ""}
    rows = [row | scrambled if row["split"] == "test" else row for row in read_rows()]
    run("extract-features", write_rows("t.csv", rows), "--replace")
    run("fit-stages", "features.h5", "-o", "b", *QUICK)
    assert contents("a") == contents("b")
    assert predictions("b") == before


def test_fitting_needs_only_the_hdf5_files_and_no_heavy_import(sample):
    script = """
import sys
from emocause.cli.fit_stages import main
main(["features.h5", "-o", "m", "--epochs", "1"], standalone_mode=False)
print("loaded:", *{"transformers", "timm", "av", "decord", "librosa", "emocause.extract"} & sys.modules.keys())
"""
    os.mkdir("apart")
    for path in Path().glob("*.h5"):
        path.rename("apart" / path)
    output = subprocess.check_output([sys.executable, "-c", script], text=True, cwd="apart")
    assert output.endswith("loaded:\n")
    assert all(stage in output for stage in ("emotions", "Candidate causes", "Pairing", "Subtask 2", "strict"))


def test_an_interrupted_fit_resumes_to_the_same_model_and_keeps_the_old_one(sample, monkeypatch):
    run("fit-stages", "features.h5", "-o", "unbroken", *QUICK)
    old = contents("model")
    interrupt_at(5, monkeypatch)
    with pytest.raises(KeyboardInterrupt):
        fit("features.h5", epochs=3, members=1)
    assert contents("model") == old
    assert "text-1: 0 steps" in run("fit-stages", "features.h5", *QUICK).stderr
    assert contents("model") == contents("unbroken")
    assert not list(Path().glob(".*"))


def test_a_label_that_shows_only_in_the_frames_is_learned_through_a_real_encoder():
    random, rows = np.random.default_rng(0), []
    y, x = np.mgrid[:96, :96]
    for number in range(72):
        emotion = ["neutral", "joy", "anger"][number % 3]
        dx, dy = x - random.integers(38, 58), y - random.integers(38, 58)
        shape = {"neutral": np.hypot(dx, dy) < 24, "joy": (abs(dx) < 5) | (abs(dy) < 5), "anger": dx % 16 < 8}[emotion]
        picture = np.where(shape[..., None], random.integers(150, 255, 3), random.integers(0, 100, 3)).astype(np.uint8)
        media = write_media(f"{number}.mp4", 2, draw=lambda _, picture=picture: picture)
        split = "train" if number < 36 else "dev" if number < 48 else "test"
        rows.append({"split": split, "conversation": number, "text": "Look.", "emotion": emotion, "media": media})
    run("extract-features", write_rows("t.csv", rows))
    assert "Leaving out features.audio.h5" in run("fit-stages", "features.h5", "--members", 1).stderr
    assert scores()["emotion_accuracy"] >= 0.95


def test_causes_and_spans_are_learned_in_a_conversation_of_any_length():
    """Joy is caused by the words `won the prize`, one or two utterances earlier."""
    random, rows = np.random.default_rng(0), []

    def filler():
        return " ".join(random.choice(["so", "well", "then", "today", "maybe"], random.integers(1, 4)))

    for number, (split, scenes) in enumerate([("train", 2)] * 96 + [("dev", 2)] * 12 + [("test", 50)]):
        for scene in range(scenes):
            cause = 3 * scene + random.integers(1, 3)
            for at in range(3 * scene + 1, 3 * scene + 4):
                text = (
                    "hooray hooray"
                    if at % 3 == 0
                    else f"{filler()} won the prize {filler()}"
                    if at == cause
                    else filler()
                )
                labels = (
                    {"emotion": "joy", "spans": f"{cause}_won the prize"}
                    if at % 3 == 0
                    else {"emotion": "neutral", "spans": ""}
                )
                rows.append({"split": split, "conversation": number, "speaker": f"S{at % 14}", "text": text} | labels)
    run("extract-features", write_rows("t.csv", rows))
    run("fit-stages", "features.h5", "--members", 1)
    assert scores()["weighted_f1"] > 0.9
    assert scores("model", "--subtask", 1)["weighted_strict_f1"] > 0.8


def test_a_store_of_noise_gets_no_weight(sample):
    random = np.random.default_rng(0)
    _, emotion = np.unique([row["emotion"] for row in read_rows()], return_inverse=True)
    for name, signal in (("audio", 0), ("video", 0.6)):
        with h5py.File(f"features.{name}.h5", "r+") as file:
            means = random.normal(size=(7, 1, 32))[emotion] + 0.5 * random.normal(size=(200, 1, 32))
            file["features"][:] = signal * means + random.normal(size=file["features"].shape)
    run("fit-stages", "features.h5", "--members", 1, "--use", "video", "--use", "audio")
    weights = safetensors.torch.load_file(next(Path("model").glob("weights-*")))["system.fusion.weights"]
    video, noise = weights[-1, 0]
    assert noise == 0 < video
    assert scores()["emotion_accuracy"] > 0.9


def test_a_corpus_file_is_extracted_by_the_models_recipes_with_or_without_clips(sample):
    rows = [row for row in read_rows() if row["split"] == "test"]
    emotions = []
    for gone in ((), ("media",)):
        run("predict-pairs", "--model", "model", write_rows("t.csv", rows, gone), "-o", "p.json")
        emotions.append([u["emotion"] for c in json.loads(Path("p.json").read_text()) for u in c["conversation"]])
    assert emotions[0] == [u["emotion"] for c in predictions() for u in c["conversation"]]
    assert len(emotions[1]) == len(rows)
    assert emotions[1] != emotions[0]


def test_failed_rows_are_masked_not_read(sample):
    def fitted(filling):
        with h5py.File("features.audio.h5", "r+") as file:
            file["status"][:10], file["features"][:10] = 2, filling
        assert "audio: 166 rows, of which 10 are masked" in run("fit-stages", "features.h5", *QUICK).stderr
        return contents("model")

    assert fitted(np.nan) == fitted(1e6)


def test_emotions_alone_are_trained_and_scored(sample):
    run("extract-features", write_rows("t.csv", read_rows(), without=("causes", "spans")), "--replace")
    assert "Pairing" not in run("fit-stages", "features.h5", *QUICK).stdout
    assert "emotion_accuracy" in scores()
    assert "weighted_f1" not in scores()


def test_training_on_dev_too_holds_out_a_tenth(sample):
    log = run("fit-stages", "features.h5", "--train-on", "train", "--train-on", "dev", *QUICK).stderr
    assert "Selecting on 3 of the 30" in log


def test_a_submission_holds_both_subtasks(sample):
    run("predict-pairs", "--model", "model", "features.h5", "-o", "s.zip")
    with zipfile.ZipFile("s.zip") as archive:
        for subtask in (1, 2):
            held = json.loads(archive.read(f"Subtask_{subtask}_pred.json"))
            assert held == predictions("model", "features.h5", "--subtask", subtask)
            assert {cause.count("_") for c in held for _, cause in c["emotion-cause_pairs"]} == {2 * (2 - subtask)}
    assert run_json("score-pairs", SAMPLE, "s.zip", "--json")["conversations"] == 6


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (["fit-stages", "features.h5", "--use", "smell"], 'no store "smell"'),
        (["fit-stages", "features.h5", "--train-on", "tran"], 'no split "tran"'),
        (["fit-stages", "features.h5", "-o", "features.text.h5"], "not a model folder"),
        (["fit-stages", "other.h5"], "no such index"),
        (["predict-pairs", "--model", ".", "features.h5"], "not a model folder"),
        (["predict-pairs", "--model", "model", "features.h5", "-o", "features.text.h5"], "Cannot tell a format"),
    ],
)
def test_bad_requests_harm_nothing(sample, command, message):
    before = snapshot()
    assert message in refusal(*command)
    assert snapshot() == before


def test_the_crf_agrees_with_enumeration():
    torch.manual_seed(0)
    crf, lengths = CRF(3), [4, 1, 3, 2]
    for parameter in crf.parameters():
        torch.nn.init.normal_(parameter)
    emissions, labels = torch.randn(4, 4, 3), torch.randint(3, (4, 4))
    labels[0, 2] = -100
    mask = torch.arange(4) < torch.tensor(lengths)[:, None]
    likelihoods, paths = crf.log_likelihood(emissions, labels, mask), crf.viterbi(emissions, mask)
    for row, length in enumerate(lengths):
        every = list(itertools.product(range(3), repeat=length))
        totals = torch.stack(
            [
                crf.first[path[0]]
                + sum(emissions[row, at, label] for at, label in enumerate(path))
                + sum(crf.transitions[a, b] for a, b in itertools.pairwise(path))
                + crf.last[path[-1]]
                for path in every
            ]
        )
        fitting = [all(gold in (-100, label) for gold, label in zip(labels[row].tolist(), path)) for path in every]
        assert likelihoods[row].item() == pytest.approx(totals.softmax(0)[fitting].sum().log().item(), abs=1e-5)
        assert tuple(paths[row, :length].tolist()) == every[totals.argmax()]


def test_our_bilstm_is_torchs_on_each_row_alone():
    ours, theirs = BiLSTM(5, 4, 2, 0.0), torch.nn.LSTM(5, 4, 2, bidirectional=True, batch_first=True)
    for layer, (side, suffix) in itertools.product((0, 1), ((ours.forwards, ""), (ours.backwards, "_reverse"))):
        for name, value in side[layer].state_dict().items():
            getattr(theirs, f"{name[:-1]}{layer}{suffix}").data = value
    x, lengths = torch.randn(3, 6, 5), [6, 2, 4]
    output = ours(x, torch.arange(6) < torch.tensor(lengths)[:, None])
    for row, length in enumerate(lengths):
        torch.testing.assert_close(output[row, :length], theirs(x[row, :length])[0])


def test_dropout_drops_its_share_and_keeps_the_mean():
    torch.manual_seed(0)
    output = Dropout(0.3)(torch.ones(20001, 8))
    assert (output == 0).float().mean(0).tolist() == pytest.approx([0.3] * 8, abs=0.015)
    assert output.mean().item() == pytest.approx(1, abs=0.01)
