import json
import shutil
from pathlib import Path

import safetensors.torch
import torch
from support import SAMPLE, refusal, run, run_json


def weights(folder, pattern="model.safetensors"):
    return safetensors.torch.load_file(next(Path(folder).glob(pattern)))


def test_a_tuned_encoders_heads_reach_a_model_that_travels(sample, tiny):
    tune = ["tune-encoder", "features.h5", "--encoder", tiny("roberta"), "--layers", 2, "--precision", "fp32"]
    run(*tune, "--epochs", 6, "--learning-rate", 1e-3)
    before, after = weights(tiny("roberta")), weights("encoder")
    changed = {name.split(".")[2] for name in before if not torch.equal(before[name], after[name])}
    assert changed == {"2", "3"}
    run("extract-features", "--modality", "text", "--encoder", "encoder", "--name", "tuned")
    run("fit-stages", "features.h5", "--use", "tuned", "--use", "video", "--members", 1)
    heads, model = weights("encoder", "heads.*"), weights("model", "weights-*")
    assert torch.equal(model["system.networks.0.0.emotion.weight"], heads["emotion.weight"].half())
    assert "same --train-on" in refusal(
        "fit-stages", "features.h5", "--use", "tuned", "--train-on", "train", "--train-on", "dev", "-o", "m"
    )

    expected = run_json("predict-pairs", "--model", "model", "features.h5")
    shutil.rmtree("encoder")
    shutil.move("model", "elsewhere")
    run("predict-pairs", "--model", "elsewhere", SAMPLE, "-o", "p.json")
    assert [c["conversation"] for c in json.loads(Path("p.json").read_text())] == [c["conversation"] for c in expected]


def test_the_simplest_mode_tunes_a_classifier_of_single_utterances(sample, tiny):
    run(
        "tune-encoder",
        "features.h5",
        "--encoder",
        tiny("deberta"),
        "--mode",
        "utterance",
        "--epochs",
        8,
        "--learning-rate",
        3e-3,
    )
    history = json.loads(Path("encoder/emocause.json").read_text())["history"]
    assert history[-1]["loss"] < 0.9 * history[0]["loss"]
    run("extract-features", "--preset", "lastresort", "--modality", "text", "--encoder", "encoder")
    run("fit-stages", "features.h5", "--system", "utterance", "--epochs", 2)
    assert len(list(Path("model").glob("encoder-*/model.safetensors"))) == 1
