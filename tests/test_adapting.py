"""`adapt-model`, from a model of the sample's text."""

import csv
import shutil
from pathlib import Path

import numpy as np
import pytest
from support import SAMPLE, read_rows, refusal, run, snapshot, write_rows

from emocause.data.corpus import rows
from emocause.pipeline import api

ADAPT = ["adapt-model", "--model", "model", "-o", "adapted"]


@pytest.fixture(scope="module")
def _fitted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fitted")
    api.extract(SAMPLE, folder / "features.h5", modalities=["text"])
    api.fit(folder / "features.h5", folder / "model", members=1, epochs=40)
    return folder


@pytest.fixture(autouse=True)
def _copied(_fitted, _in_a_folder_of_its_own):
    shutil.copytree(_fitted, ".", dirs_exist_ok=True)


def chances(model, source="features.h5", split="test"):
    return [u.probabilities for _, u in rows(api.Predictor(model).predict_file(source, split))]


def likeliest(model):
    return [max(line, key=line.get) for line in chances(model)]


def test_emotions_under_new_names_are_learned_with_their_causes():
    renamed = [row | {"emotion": row["emotion"].replace("joy", "glee")} for row in read_rows()]
    log = run(*ADAPT, write_rows("t.csv", renamed)).stderr
    assert "New emotions: glee" in log
    assert 'leaving out "test"' in log
    joyful = [at for at, name in enumerate(likeliest("model")) if name == "joy"]
    now = np.array(likeliest("adapted"))[joyful].tolist()
    assert now.count("glee") > len(joyful) / 2 > now.count("joy")
    predicted = api.Predictor("adapted").predict_file("features.h5")
    assert "glee" in {pair.emotion for c in predicted for pair in c.spans}


def test_a_few_labels_move_their_own_lines_and_leave_the_rest():
    lines = [row | {"emotion": "", "causes": "", "spans": ""} for row in read_rows() if row["split"] == "test"]
    before = chances("model")
    labelled = np.argsort([line["anger"] for line in before])[-10:-8].tolist()
    for at in labelled:
        lines[at]["emotion"] = "anger"
    assert "2 labels" in run(*ADAPT, write_rows("t.csv", lines)).stderr
    gains = np.array([new["anger"] - old["anger"] for old, new in zip(before, chances("adapted"))])
    assert gains[labelled].min() > max(0, np.median(gains))
    assert np.mean(np.array(likeliest("model")) == likeliest("adapted")) > 0.85


def test_only_the_rows_of_a_table_that_were_corrected_count_as_labels():
    run("predict-pairs", "features.h5", "--model", "model", "-o", "lines.csv")
    assert "34 labels" in run(*ADAPT, "lines.csv").stderr
    with open("lines.csv", encoding="utf-8-sig", newline="") as file:
        table = list(csv.DictReader(file))
    table[0]["emotion"], table[1]["predicted"] = "pride", ""
    assert "2 labels in 1 conversation" in run(*ADAPT, write_rows("lines.csv", table)).stderr
    run("extract-features", "lines.csv", "-o", "lines.h5")
    assert "2 labels" in run(*ADAPT, "lines.h5").stderr
    assert "2 labels" in run(*ADAPT, write_rows("bare.csv", table, without=list(table[0])[4:]), "lines.csv").stderr


def test_an_index_serves_as_its_corpus_does_and_the_result_adapts_again():
    run(*ADAPT, "features.h5")
    api.adapt_model(SAMPLE, "from-the-table", model="model")
    for ours, theirs in zip(chances("adapted"), chances("from-the-table")):
        assert ours == pytest.approx(theirs, abs=0.02)
    run("adapt-model", "features.h5", "--model", "adapted", "-o", "again", "--train-on", "dev")


def test_bad_requests_harm_nothing():
    Path("chat.txt").write_text("Ana: Hello.\nBen: Hi.\n")
    run("fit-stages", "features.h5", "-o", "paper", "--system", "utterance", "--epochs", 1)
    before = snapshot()
    assert "no emotion labels" in refusal(*ADAPT, "chat.txt")
    assert "would be lost" in refusal("adapt-model", SAMPLE, "--model", "model", "-o", "model")
    assert "not a model folder" in refusal("adapt-model", SAMPLE, "--model", "model", "-o", "chat.txt")
    assert "cannot be adapted" in refusal("adapt-model", SAMPLE, "--model", "paper", "-o", "new")
    assert snapshot() == before


def test_a_new_emotion_is_learned_beside_the_others_from_a_few_lines():
    lines = [row | {"emotion": "", "causes": "", "spans": ""} for row in read_rows() if row["split"] == "test"]
    chosen = [at for at, name in enumerate(likeliest("model")) if name != "neutral"][:6:2]
    for at in chosen:
        lines[at]["emotion"] = "pride"
    assert "agrees with 3 of the 3 labels; it did with 0" in run(*ADAPT, write_rows("t.csv", lines)).stderr
    assert [at for at, name in enumerate(likeliest("adapted")) if name == "pride"] == chosen
