"""Every job on a second device that refuses the CPU's tensors, held to the CPU's results."""

import json

import numpy as np
import pytest
import torch
from stand_in_device import DEVICE, StandIn, stand_in_device
from support import SAMPLE, dataset, read_rows, refusal, run, run_json, write_rows

from emocause.runtime.device_check import agrees_with_cpu
from emocause.runtime.devices import runtimes
from emocause.train.systems import SYSTEMS

ON_CPU = ["--device", "cpu", "--precision", "fp32"]


@pytest.fixture(autouse=True)
def _checked_afresh():
    agrees_with_cpu.cache_clear()


def there(command, *arguments):
    with stand_in_device():
        runtimes("mps")
        before = StandIn.operations
        result = run(command, *arguments, "--device", "mps")
    assert StandIn.operations > before
    return result


def test_the_stand_in_refuses_what_a_gpu_would():
    with stand_in_device():
        x = torch.ones(3, device=DEVICE)
        for slip in (lambda: x + torch.ones(3), lambda: torch.ones(3)[x > 0], x.numpy, x.double):
            with pytest.raises((RuntimeError, TypeError)):
                slip()
        assert (x[torch.tensor([0])] * 2).cpu().numpy().tolist() == [2]


def test_apples_gpu_is_used_only_if_it_gives_the_cpus_results(monkeypatch):
    with stand_in_device():
        assert runtimes()[0].device == DEVICE
        agrees_with_cpu.cache_clear()
        monkeypatch.setattr(StandIn, "spoils", "index_add")
        assert runtimes()[0].device.type == "cpu"
        assert 'no device "mps"' in refusal("extract-features", SAMPLE, "--device", "mps")


@pytest.mark.parametrize(
    ("modality", "kind"),
    [
        ("text", "roberta"),
        ("text", "deberta"),
        ("audio", "whisper"),
        ("audio", "wavlm"),
        ("audio", "wav2vec2-large"),
        ("audio", "data2vec"),
        ("video", "dinov2"),
        ("video", "vit"),
        pytest.param("video", "mvitv2", marks=pytest.mark.slow),
    ],
)
def test_extraction(tiny, modality, kind):
    rows = [read_rows()[0] | {"end": 0.2}] if kind == "mvitv2" else read_rows()[:7]
    table = write_rows("t.csv", rows, without=("causes", "spans"))
    command = ["extract-features", table, "--modality", modality, "--encoder", tiny(kind)]
    run(*command, "--name", "here", *ON_CPU)
    there(*command, "--name", "there")
    np.testing.assert_allclose(dataset("features.there.h5"), dataset("features.here.h5"), atol=1e-4)


@pytest.mark.parametrize("system", SYSTEMS)
def test_fitting_and_predicting(sample, system):
    there("fit-stages", "features.h5", "--system", system, "--epochs", 2)
    command = ["predict-pairs", "features.h5", "--model", "model", "--subtask", 1, "--given-emotions"]
    for options in (command, command[:-1]):
        for ours, theirs in zip(json.loads(there(*options).stdout), run_json(*options, *ON_CPU), strict=True):
            assert ours["emotion-cause_pairs"] == theirs["emotion-cause_pairs"]


@pytest.mark.parametrize(
    ("kind", "options"), [("roberta", []), ("roberta", ["--rank", 2]), ("deberta", ["--mode", "utterance"])]
)
def test_tuning_an_encoder(sample, tiny, kind, options):
    there("tune-encoder", "features.h5", "--encoder", tiny(kind), "--epochs", 1, *options)
    there("extract-features", "--modality", "text", "--encoder", "encoder", "--name", "tuned")
    there("fit-stages", "features.h5", "--use", "tuned", "--epochs", 1, "--members", 1)


def test_tuning_a_labeller_and_labelling(sample, tiny):
    there("tune-labeller", "features.h5", "--model", tiny("gpt2"), "--folds", 1, "--batch-size", 64)
    command = ["label-emotions", "features.h5", "--model", "labeller", "--split", "dev"]
    run(*command, "--name", "here", *ON_CPU)
    there(*command, "--name", "there")
    np.testing.assert_allclose(dataset("features.there.h5"), dataset("features.here.h5"), atol=1e-4)


def test_adapting(sample):
    rows = [row | {"emotion": row["emotion"].replace("joy", "glee")} for row in read_rows()[:11]]
    there("adapt-model", write_rows("t.csv", rows), "--model", "model", "-o", "adapted")
