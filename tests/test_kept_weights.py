import errno
import os
import platform
from pathlib import Path
from unittest import mock

import pytest
import torch
from huggingface_hub import constants

from emocause.extract.encoders.fast import kept_weights
from emocause.extract.encoders.fast.bert import LINEARS, Bert
from emocause.extract.encoders.fast.eight_bit import ByteWeights
from emocause.extract.encoders.fast.kept_weights import KeptWeights
from emocause.extract.pretrained.checkpoints import fetch
from emocause.extract.pretrained.weights import read_weights
from emocause.pipeline import api
from emocause.pipeline.predict_pairs import READY
from emocause.runtime import devices
from emocause.runtime.devices import Runtime

pytestmark = pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="int8 is for x86")


@pytest.fixture(autouse=True)
def made(monkeypatch):
    """Counts the linears that are turned into 8 bits, with an empty cache."""
    monkeypatch.setattr(constants, "HF_ASSETS_CACHE", "assets")
    monkeypatch.setattr(ByteWeights, "of", mock.Mock(wraps=ByteWeights.of))
    return ByteWeights.of


def first_layer(kept):
    checkpoint, runtime = fetch("FacebookAI/roberta-base"), Runtime(torch.device("cpu"), "int8")
    return Bert(read_weights(checkpoint), checkpoint.settings(), runtime, 1, kept)([[0, 31414, 232, 2]], [1])[1]


def files():
    return sorted(Path("assets").rglob("*.npz"))


@pytest.mark.slow
def test_the_ready_model_alone_keeps_its_weights_and_answers_the_same(made, monkeypatch):
    monkeypatch.setattr(devices, "native_precision", lambda _: "fp32")
    monkeypatch.setattr(devices, "_int8_is_faster", lambda _: True)
    turns = [("Ana", "I sold your bike."), ("Ben", "How dare you!")]
    expected = api.Predictor(READY, "cpu").predict(turns)
    assert expected.pairs
    assert not files()
    made.reset_mock()
    for _ in range(2):
        assert api.Predictor(device="cpu").predict(turns) == expected
        assert made.call_count == len(files()) > 0


@pytest.mark.parametrize(
    "damage",
    [lambda _: b"", lambda file: file[:-1000], lambda file: file[:5000] + bytes(4096) + file[9096:]],
    ids=["empty", "cut short", "a page of zeros"],
)
def test_a_damaged_file_alone_is_made_anew(made, damage):
    expected = first_layer(None)
    first_layer(KeptWeights("a"))
    files()[0].write_bytes(damage(files()[0].read_bytes()))
    made.reset_mock()
    for _ in range(2):
        assert torch.equal(first_layer(KeptWeights("a")), expected)
    assert made.call_count == 1


def test_a_cache_that_cannot_be_written_changes_nothing():
    Path("assets").touch()
    assert torch.equal(first_layer(KeptWeights("a")), first_layer(None))


def test_a_disk_that_fills_gets_its_room_back(monkeypatch):
    monkeypatch.setattr(os, "fsync", mock.Mock(side_effect=[None, OSError(errno.ENOSPC, "full"), None, None]))
    first_layer(KeptWeights("a"))
    assert not any(path.is_file() for path in Path("assets").rglob("*"))


def test_other_weights_or_other_code_replace_what_was_kept(made, monkeypatch):
    first_layer(KeptWeights("a"))
    first_layer(KeptWeights("b"))
    monkeypatch.setattr(kept_weights, "_CODE", ["edited"])
    first_layer(KeptWeights("b"))
    assert (made.call_count, len(files())) == (3 * len(LINEARS), len(LINEARS))


def test_two_kinds_of_cpu_each_keep_their_own(made, monkeypatch):
    for overflows in (False, True, False):
        monkeypatch.setattr(kept_weights, "pairs_overflow", mock.Mock(return_value=overflows))
        first_layer(KeptWeights("a"))
    assert made.call_count == len(files()) == 2 * len(LINEARS)
