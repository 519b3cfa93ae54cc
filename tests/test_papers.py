import csv
import json
import statistics
from pathlib import Path

import pytest
import safetensors.torch
import torch
from support import SAMPLE, read_rows, run, run_json

from emocause.data.corpus import rows
from emocause.data.storage.index import read_index
from emocause.data.storage.parts import StoreFiles
from emocause.data.storage.preprocessing import PromptSettings
from emocause.data.storage.publishing import publish_rows
from emocause.data.storage.recipe import Recipe
from emocause.data.storage.rows import Entry, Row
from emocause.data.storage.units import fingerprints
from emocause.train.labels import OFFSETS, REACH
from emocause.train.stage_scores import with_sampled_negatives
from emocause.train.systems.base import Probabilities

LABELS = ["surprise", "neutral", "sadness", "joy", "fear", "disgust", "anger"]


def write_labels(choose):
    """A store as label-emotions leaves it."""
    index = read_index(Path("features.h5"))
    recipe = Recipe("labels", "endpoint", "oracle", context="previous", preprocessing=PromptSettings(tuple(LABELS)))
    wanted = fingerprints(index.conversations, recipe)
    scores = -5 * (1 - torch.eye(len(LABELS)).numpy())
    answers = [
        Row(Entry(key, wanted[key]), {"features": scores[None, LABELS.index(choose(utterance))]})
        for key, utterance in rows(index.conversations)
    ]
    publish_rows(StoreFiles(index, "labels"), recipe, answers, {})


@pytest.mark.parametrize("system", ["utterance", "bilstm", "bilstm-crf", "petkaz"])
def test_each_system_learns_the_sample_from_three_modalities(sample, system):
    run("fit-stages", "features.h5", "--system", system)
    assert list(json.loads(Path("model/model.json").read_text())["recipes"]) == ["text", "audio", "video"]
    history = json.loads(Path("model/history.json").read_text())
    assert all(epochs[-1]["loss"] < epochs[0]["loss"] for epochs in history.values())
    if system != "petkaz":
        assert {stage: len(epochs) for stage, epochs in history.items()} == {
            "emotion": 60,
            "candidate": 40,
            "pairing": 40,
        }
    run("predict-pairs", "--model", "model", "features.h5", "--split", "train", "-o", "p.json")
    assert run_json("score-pairs", SAMPLE, "p.json", "--json")["conversations"] == 24


def test_paper_settings_give_the_papers_widths_and_a_preset_store_is_preferred(sample, tiny):
    run("extract-features", "--preset", "lastresort", "--modality", "text", "--encoder", tiny("bert"))
    assert (
        "lastresort-text:"
        in run("fit-stages", "features.h5", "--system", "utterance", "--paper-settings", "--epochs", 1).stderr
    )
    weights = safetensors.torch.load_file(next(Path("model").glob("weights-*")))
    assert len(weights["system.emotion.dense.0.weight"]) == 2000
    table = weights["system.pairer.distance.weight"].float()
    assert (table.shape[1], table.std().item()) == (200, pytest.approx(0.1, abs=0.01))


def test_petkaz_takes_the_language_models_emotions_and_looks_only_back(sample):
    write_labels(lambda utterance: "fear" if int(utterance.id) % 2 else "neutral")
    run("fit-stages", "features.h5", "--system", "petkaz")
    predicted = run_json("predict-pairs", "--model", "model", "features.h5", "--subtask", 1, "--split", "train")
    pairs = [
        (c, *pair[0].split("_"), *map(int, pair[1].split("_"))) for c in predicted for pair in c["emotion-cause_pairs"]
    ]
    assert pairs
    for conversation, utterance, emotion, cause, start, end in pairs:
        assert (int(utterance) % 2, emotion) == (1, "fear")
        assert cause <= int(utterance)
        assert (start, end) == (0, len(conversation["conversation"][cause - 1]["text"].split()))


def test_joint_takes_labels_as_a_feature(sample):
    write_labels(lambda utterance: utterance.emotion)
    run("fit-stages", "features.h5", "--use", "text", "--use", "labels", "--members", 1)
    run("predict-pairs", "--model", "model", "features.h5", "-o", "p.json")
    assert run_json("score-pairs", "features.h5", "p.json", "--json")["emotion_accuracy"] > 0.95


def test_the_cascade_is_hard_and_the_product_is_not():
    given = Probabilities(
        torch.tensor([[0.6, 0.4], [0.3, 0.7]]), torch.tensor([0.9, 0.4]), torch.full((2, OFFSETS, 2), 0.8)
    )
    assert given.cascade()[..., 1].nonzero().tolist() == [[1, REACH - 1]]
    assert given.product()[0, REACH, 1].item() == pytest.approx(0.32)


def test_five_negatives_are_drawn_for_each_positive():
    possible, causes = torch.zeros(2, 20, OFFSETS, dtype=torch.bool)
    possible[:10], causes[7:, 4] = True, True
    chosen = with_sampled_negatives(possible, causes)
    assert ((chosen & causes).sum(), (chosen & ~causes).sum(), (chosen & ~possible).sum()) == (3, 15, 0)


def test_the_grid_writes_both_tables_and_resumes(sample):
    write_labels(lambda utterance: "neutral")
    command = ["run-grid", "features.h5", "--system", "joint", "--use", "text+video", "--epochs", 8, "--seed", 0]
    run(*command)
    result = run(*command, "--seed", 1)
    assert [line for line in result.stderr.splitlines() if "Fitting" in line] == ["Fitting joint.text+video.1"]
    each = []
    for seed in (0, 1):
        run("predict-pairs", "--model", f"grid/joint.text+video.{seed}", "features.h5", "-o", "p.json")
        each.append(run_json("score-pairs", "features.h5", "p.json", "--json")["weighted_f1"])
    assert f"{statistics.mean(each):.3f} ± {statistics.stdev(each):.3f}" in Path("grid/tables.md").read_text()
    (table_2,) = csv.DictReader(Path("grid/emotions.csv").read_text().splitlines())
    share = statistics.mean(row["emotion"] == "neutral" for row in read_rows() if row["split"] == "test")
    assert (float(table_2["neutral"]), float(table_2["joy"])) == pytest.approx((2 * share / (1 + share), 0), abs=1e-5)
