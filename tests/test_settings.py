"""`--set`, in `fit-stages` and in a grid."""

import csv
import json
from pathlib import Path

import pytest
from support import refusal, run, run_json

from emocause.train.systems import SYSTEMS, system_named

FIT = ["fit-stages", "features.h5", "--use", "audio", "--epochs", 2]
GRID = ["run-grid", "features.h5", "--system", "joint", "--use", "video", "--set", "members=1"]


def described(folder="model"):
    return json.loads(Path(folder, "model.json").read_text())


def fitted(log):
    return [line.removeprefix("Fitting ") for line in log.splitlines() if line.startswith("Fitting ")]


@pytest.mark.parametrize("system", SYSTEMS)
def test_the_learning_rate_is_used_and_every_setting_is_recorded(sample, system):
    run(*FIT, "--system", system, "-o", "usual")
    run(*FIT, "--system", system, "--set", "learning_rate=1e-5")
    assert described()["weights"] != described("usual")["weights"]
    assert described()["settings"] == described("usual")["settings"] | {"learning_rate": 1e-5}
    assert list(described()["settings"]) == system_named(system).defaults.names()


def test_a_model_of_other_widths_opens_again(sample):
    run(*FIT, "--set", "width=24", "--set", "heads=2", "--set", "warm_up=none")
    assert len(run_json("predict-pairs", "features.h5", "--model", "model")) == 6


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("lr=0.1", "learning_rate=0.001"),
        ("dropout=2", "below 1"),
        ("width=wide", "a whole number"),
        ("width=50", "multiple of heads"),
        ("learning_rate=nan", "above 0"),
        ("learning_rate", "NAME=VALUE"),
    ],
)
def test_a_wrong_setting_is_named(sample, setting, message):
    assert message in refusal(*FIT, "--set", setting)


def test_a_sweep_keeps_its_predictions_and_tests_each_row_against_the_baseline(sample):
    run(*GRID, "--set", "epochs=12", "--set", "learning_rate=1e-9,0.003", "--seed", 0, "--seed", 1)
    means = []
    for rate in ("1e-9", "0.003"):
        files = list(Path("grid").glob(f"*learning_rate={rate}.*/Subtask_2_pred.json"))
        assert len(files) == 2
        means.append(sum(run_json("score-pairs", "features.h5", file, "--json")["weighted_f1"] for file in files) / 2)
    (test,) = csv.DictReader(Path("grid/tests.csv").read_text().splitlines())
    assert float(test["difference"]) == pytest.approx(means[1] - means[0], abs=1e-4)
    assert float(test["2.5%"]) < float(test["difference"]) < float(test["97.5%"])


def test_a_grid_fits_again_after_any_change_and_only_then(sample, tiny):
    assert fitted(run(*GRID, "--epochs", 1).stderr)
    assert not fitted(run(*GRID, "--epochs", 1).stderr)
    assert fitted(run(*GRID, "--epochs", 2).stderr)
    run("extract-features", "--modality", "video", "--encoder", tiny("vit"), "--overwrite")
    assert fitted(run(*GRID, "--epochs", 2).stderr)


def test_a_grids_tables_replace_nobodys_own(sample):
    Path("emotions.csv").write_text("text,emotion\nWe won.,joy\n")
    assert "would be lost" in refusal(*GRID, "-o", ".")
