import json
import shutil
from pathlib import Path

import safetensors.torch
import torch
import transformers
from support import SAMPLE, dataset, refusal, run, run_json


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


def test_an_adapter_gives_the_features_that_it_was_tuned_with_and_can_be_tuned_further(sample, tiny):
    tune = ["tune-encoder", "features.h5", "--epochs", 2, "--learning-rate", 0.01, "--precision", "fp32"]
    run(*tune, "--encoder", tiny("roberta"), "--rank", 2, "--layers", 2, "-o", "first")
    run(*tune, "--encoder", "first", "--train-on", "train", "--share", "train=0.5")
    assert not Path("encoder/model.safetensors").exists()
    adapter, merged = weights("encoder", "adapter.*"), weights(tiny("roberta"))
    assert {name.split(".")[2] for name in adapter} == {"2", "3"}
    for name in merged:
        if f"{name}.up" in adapter:
            merged[name] = merged[name] + adapter[f"{name}.up"].float() @ adapter[f"{name}.down"].float()
    shutil.copytree(tiny("roberta"), "merged")
    safetensors.torch.save_file(merged, "merged/model.safetensors")
    features = []
    for at, encoder in enumerate(["encoder", "merged", tiny("roberta")]):
        options = ["--encoder", encoder, "--preset", "lastresort", "--name", at, "--precision", "fp32"]
        run("extract-features", "--modality", "text", *options)
        features.append(dataset(f"features.{at}.h5"))
    assert abs(features[0] - features[1]).max() < 1e-4 < 1e-2 < abs(features[0] - features[2]).max()


def test_tuning_never_fetches_kernels_from_the_hub(sample, tiny, monkeypatch):
    """transformers would, on a GPU, as soon as a model whose `use_kernels` is set is put to training."""
    train, seen = transformers.PreTrainedModel.train, []

    def watched(model, mode=True):
        seen.append(model.use_kernels)
        return train(model, mode)

    monkeypatch.setattr(transformers.PreTrainedModel, "train", watched)
    run("tune-encoder", "features.h5", "--encoder", tiny("deberta"), "--epochs", 1)
    assert seen
    assert not any(seen)
