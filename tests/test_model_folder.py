"""`fit-stages -o` touches only what emocause itself put there."""

import os
from pathlib import Path

import pytest
from support import refusal, run, snapshot

from emocause.runtime.files import move_into_place
from emocause.train import fit

QUICK = ["features.h5", "--epochs", 1, "--members", 1, "--use", "audio"]


@pytest.mark.parametrize("description", ['{"format": "layers-model"}', '{"weights": "weights-best.safetensors"}', "["])
def test_another_programs_model_is_left_alone(sample, description):
    os.mkdir("theirs")
    Path("theirs/model.json").write_text(description)
    Path("theirs/weights-best.safetensors").write_text("a month of training")
    before = snapshot()
    assert "not a model folder of emocause's" in refusal("fit-stages", *QUICK, "-o", "theirs")
    assert snapshot() == before


def test_fitting_again_deletes_only_the_weights_that_the_description_named(sample):
    (old,) = Path("model").glob("weights-*")
    kept = [Path("model", name) for name in ("weights-0123456789ab.safetensors", "notes.txt")]
    for path in kept:
        path.write_text("mine")
    run("fit-stages", *QUICK)
    assert not old.exists()
    assert [path.read_text() for path in kept] == ["mine", "mine"]


def test_a_second_fit_on_one_output_is_refused(sample, monkeypatch):
    save, messages = fit.save_model, []

    def overtaken(*arguments):
        messages.append(refusal("fit-stages", *QUICK, "--seed", 1))
        save(*arguments)

    monkeypatch.setattr(fit, "save_model", overtaken)
    fit.fit("features.h5", use=["audio"], epochs=1, members=1)
    assert "Another job is writing model" in messages[0]
    run("predict-pairs", "features.h5", "--model", "model")


def test_an_empty_folder_is_filled_where_nothing_may_be_renamed_onto_a_folder(monkeypatch):
    replace = os.replace

    def as_on_windows(source, target):
        if os.path.isdir(target):
            raise PermissionError
        replace(source, target)

    monkeypatch.setattr(os, "replace", as_on_windows)
    os.makedirs("staged/inside")
    os.mkdir("model")
    move_into_place(Path("staged"), Path("model"))
    assert os.listdir("model") == ["inside"]
