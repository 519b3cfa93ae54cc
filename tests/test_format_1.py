"""Files of format version 1, which every later release must open. They are never regenerated."""

import json
import shutil

import numpy as np
import pytest
from support import ROOT, run, run_json

from emocause.pipeline import api

FILES = ROOT / "tests" / "format_1"


@pytest.fixture(autouse=True)
def _copied(_in_a_folder_of_its_own):
    shutil.copytree(FILES, ".", dirs_exist_ok=True)


def test_the_index_and_stores_open_whole():
    found = run_json("inspect-features", "features.h5", "--json")
    assert {name: (split["utterances"], split["spans"]) for name, split in found["splits"].items()} == {
        "train": (4, 4),
        "dev": (2, 2),
        "test": (2, 2),
    }
    assert {name: (s["state"], s["good"], s["absent"], s["failed"]) for name, s in found["stores"].items()} == {
        "text": ("complete", 8, 0, 0),
        "audio": ("complete", 6, 1, 1),
        "video": ("complete", 6, 1, 1),
    }
    video = api.open_features("features.h5", "video")
    assert video.values.shape == (8, 16, 384)
    assert np.isfinite(video.values).all((1, 2)).tolist() == video.good.tolist()
    assert "Pairing" in run("fit-stages", "features.h5", "-o", "new", "--epochs", 1).stdout


def test_the_model_predicts_what_it_did():
    predicted = run_json("predict-pairs", "features.h5", "--model", "model", "--subtask", 1)
    for ours, theirs in zip(predicted, json.loads((FILES / "predictions.json").read_text()), strict=True):
        assert ours.pop("pair_probabilities") == pytest.approx(theirs.pop("pair_probabilities"), abs=1e-3)
        assert ours == theirs
