"""A user's own encoder, system and training loop, as examples/ shows them."""

import itertools
import json
import math
import runpy
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar
from unittest.mock import Mock

import pytest
import torch
from interruption import interrupt_at
from support import ROOT, SAMPLE, dataset, read_rows, refusal, run_json
from torch.utils.data import DataLoader

from emocause.data.storage import parts
from emocause.pipeline import api

EXAMPLES = {
    "own_encoder": "Emotion F1 on dev",
    "own_features": "text + style: emotion F1",
    "own_settings": "Weighted F1 against joint",
    "own_system": "Pair F1",
    "own_training_loop": "Epoch 10",
}


def argument_of(example):
    return str(SAMPLE) if example == "own_encoder" else "features.h5"


@pytest.fixture
def examples(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples")


@pytest.mark.parametrize("path", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.stem)
def test_each_example_runs(sample, path, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [path.name, argument_of(path.stem)])
    runpy.run_path(str(path), run_name="__main__")
    assert EXAMPLES[path.stem] in capsys.readouterr().out


class Lengths(api.Encoder):
    calls = itertools.count()
    fails_at = None
    encoded: ClassVar = []

    def __init__(self, scale=1):
        self.scale = scale

    def encode(self, inputs):
        if next(self.calls) == self.fails_at:
            raise KeyboardInterrupt
        self.encoded.extend(inputs)
        return [[self.scale * len(text)] for text in inputs]


def test_an_own_encoder_resumes_and_is_never_mixed_with_another_version(monkeypatch):
    monkeypatch.setattr(parts, "SAVE_SECONDS", 0)
    monkeypatch.setattr(Lengths, "fails_at", next(Lengths.calls) + 3)
    with pytest.raises(KeyboardInterrupt):
        api.extract(SAMPLE, encoder=Lengths())
    left = run_json("inspect-features", "features.h5", "--json")["stores"]["text"]["to_do"]
    assert 0 < left < 200
    monkeypatch.setattr(Lengths, "encoded", [])
    api.extract(SAMPLE, encoder=Lengths())
    assert len(Lengths.encoded) == left
    assert api.open_features("features.h5").values.ravel().tolist() == [len(row["text"]) for row in read_rows()]
    with pytest.raises(api.InputError, match="overwrite"):
        api.extract(SAMPLE, encoder=Lengths(2))


def test_rows_that_were_in_no_part_yet_outlast_a_failure_to_publish(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("emocause.data.storage.publishing.write_contents", Mock(side_effect=KeyboardInterrupt))
        with pytest.raises(KeyboardInterrupt):
            api.extract(SAMPLE, encoder=Lengths())
    monkeypatch.setattr(Lengths, "encoded", [])
    api.extract(SAMPLE, encoder=Lengths())
    assert Lengths.encoded == []
    assert api.open_features("features.h5").values.ravel().tolist() == [len(row["text"]) for row in read_rows()]


@pytest.mark.parametrize("bad", [math.nan, math.inf, -math.inf])
def test_a_row_that_is_not_finite_fails_alone(bad):
    spoilt = read_rows()[7]["text"]

    class Spoiling(api.Encoder):
        def encode(self, inputs):
            return [[1.0, bad if text == spoilt else 2.0] for text in inputs]

    api.extract(SAMPLE, encoder=Spoiling())
    assert dataset("features.text.h5", "status").nonzero()[0].tolist() == [7]


def test_an_own_system_resumes_to_the_same_model(sample, examples, monkeypatch):
    from own_system import Focal

    options = {"system": Focal, "use": ["text"], "epochs": 12}
    api.fit("features.h5", "unbroken", **options)
    steps = interrupt_at(8, monkeypatch)
    with pytest.raises(KeyboardInterrupt):
        api.fit("features.h5", "resumed", **options)
    api.fit("features.h5", "resumed", **options)
    assert next(steps) < 2 * 12
    assert Path("resumed/model.json").read_text() == Path("unbroken/model.json").read_text()
    assert "api.Predictor(folder, system=Focal)" in refusal("predict-pairs", "features.h5", "--model", "resumed")


@pytest.mark.parametrize("name", ["trap.Trap", "custom: trap.Trap"])
def test_opening_a_model_imports_no_code_that_it_names(sample, monkeypatch, name):
    for folder in (".", "model"):
        Path(folder, "trap.py").write_text("open('ran', 'w')")
        monkeypatch.syspath_prepend(folder)
    description = json.loads(Path("model/model.json").read_text())
    Path("model/model.json").write_text(json.dumps(description | {"system": name}))
    assert "trap.Trap" in refusal("predict-pairs", "features.h5", "--model", "model")
    assert not Path("ran").exists()


def test_whole_conversations_come_with_speakers_and_pairs(sample):
    features = api.open_features("features.h5", "text", "test")
    conversations = features.conversations()
    (batch,) = DataLoader(conversations, batch_size=6, collate_fn=conversations.collate)
    assert torch.equal(batch.features[batch.present], torch.from_numpy(features.values))
    rows = [row for row in read_rows() if row["split"] == "test"]
    assert [features.emotions[label] for label in batch.labels[batch.present]] == [row["emotion"] for row in rows]
    causes = [(pairs.nonzero()[:, 0] + 1).tolist() for pairs in batch.pairs[batch.present]]
    assert causes == [sorted(map(int, row["causes"].split())) for row in rows]
    first = [row["speaker"] for row in rows[: batch.length[0]]]
    assert (batch.speakers[0, : len(first)] == 0).tolist() == [name == first[0] for name in first]


def test_an_own_systems_settings_of_any_plain_kind_come_back(sample, examples):
    from own_system import Focal, FocalSettings

    @dataclass(frozen=True)
    class Richer(FocalSettings):
        betas: tuple[float, float] = (0.9, 0.99)
        hidden_size: int = 0
        activation: object = "gelu"

    class Mine(Focal):
        defaults = Richer()

    api.fit("features.h5", system=Mine, use=["text"], epochs=1, settings={"betas": (0.8, 0.9)})
    assert api.Predictor("model", system=Mine).model.description.settings == Richer(epochs=1, betas=(0.8, 0.9))
    with pytest.raises(api.InputError, match="activation cannot be saved"):
        api.fit("features.h5", system=Mine, settings={"activation": torch.relu})


NOTEBOOK_CELL = """
class Mine(api.Encoder):
    layer, cache = 6, {}

    @torch.no_grad()
    def encode(self, texts, pad=0):
        self.cache.update(dict.fromkeys(texts))
        return list(map(lambda text: [1], texts))
"""


def test_a_class_from_a_notebook_changes_its_recipe_with_an_edit_and_not_with_use():
    def typed(code):
        cell = {"api": api, "torch": torch, "__name__": "notebook"}
        exec(code, cell)
        return cell["Mine"]

    used = typed(f"\n\n{NOTEBOOK_CELL}")
    api.extract(SAMPLE, encoder=used())
    assert used().recipe == typed(NOTEBOOK_CELL)().recipe
    edits = [NOTEBOOK_CELL.replace(*edit) for edit in (("6", "9"), ("pad=0", "pad=1"), ("[1]", "[2]"))]
    assert len({typed(code)().recipe for code in (NOTEBOOK_CELL, *edits)}) == 4


def test_an_own_system_may_use_a_layer_twice_but_not_a_stages_name(sample, examples, monkeypatch):
    from own_system import Focal

    class Tied(Focal):
        def __init__(self, *arguments):
            super().__init__(*arguments)
            self.again = self.emotion

    class Twice(Tied):
        def fit(self, *arguments):
            super().fit(*arguments)
            super().fit(*arguments)

    monkeypatch.setattr("emocause.train.loop.SAVE_SECONDS", 0)
    api.fit("features.h5", system=Tied, use=["text"], epochs=2)
    assert api.Predictor("model", system=Tied).predict_file("features.h5")
    with pytest.raises(api.InputError, match="name of its own"):
        api.fit("features.h5", system=Twice, use=["text"], epochs=2)
