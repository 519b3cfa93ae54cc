"""Models as they are really published: each works, or is refused in words."""

import fnmatch
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import huggingface_hub
import numpy as np
import pytest
import sentencepiece
import torch
import transformers as hf
from support import SAMPLE, dataset, read_rows, refusal, run, write_rows
from tiny_models import SIZES

from emocause.data.spelling import AS_GIVEN, ECF, EMOJI_NAMED, tokens, written
from emocause.extract.catalogue import make_recipe
from emocause.extract.encoders import library_passes
from emocause.extract.encoders.fast import bert, dinov2, layers, wav2vec, whisper
from emocause.extract.pretrained.checkpoints import fetch


def command(modality, encoder, *options, name="mine", rows=None):
    table = write_rows("t.csv", rows or read_rows()[:5], without=("causes", "spans"))
    return ["extract-features", table, "--modality", modality, "--encoder", encoder, "--name", name, *options]


def features(*arguments, name="mine", **options):
    run(*command(*arguments, name=name, **options), "--precision", "fp32")
    return dataset(f"features.{name}.h5")


def missing(*arguments, **options):
    raise KeyError("a weight that has another name")


@pytest.mark.parametrize(
    ("modality", "kind", "fast"),
    [
        ("text", "roberta", bert.Bert),
        ("text", "bert", bert.Bert),
        ("audio", "whisper", whisper.Whisper),
        ("audio", "wavlm", wav2vec.Wav2Vec),
        ("video", "dinov2", dinov2.Dinov2),
    ],
)
def test_a_fast_pass_that_gives_way_leaves_the_same_features(tiny, monkeypatch, modality, kind, fast):
    with monkeypatch.context() as patched:
        patched.setattr(library_passes, "load_pretrained", None)
        patched.setattr(layers, "_gains_by_packing", lambda: True)
        ours = features(modality, tiny(kind))
        patched.setattr(layers, "can_pack", lambda dtype: False)
        np.testing.assert_allclose(features(modality, tiny(kind), name="unpacked"), ours, atol=1e-4)
    monkeypatch.setattr(fast, "__init__", missing)
    np.testing.assert_allclose(features(modality, tiny(kind), name="library"), ours, atol=1e-4)


def test_a_private_operator_that_has_gone_is_noticed(monkeypatch):
    monkeypatch.setattr(torch.ops.mkldnn, "_linear_pointwise", Mock(side_effect=RuntimeError), raising=False)
    assert not layers.can_pack.__wrapped__(torch.float32)


def test_the_fast_passes_never_import_transformers(sample):
    script = """
import sys
from emocause.pipeline import api
api.Predictor("model").predict_file(sys.argv[1])
print("transformers" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", script, SAMPLE], text=True) == "False\n"


def test_a_masked_autoencoder_sees_every_patch(tiny):
    np.testing.assert_allclose(*(features("video", tiny("vit-mae"), name=name) for name in "ab"), atol=1e-4)


@pytest.mark.parametrize("kind", ["t5", "xlnet"])
def test_other_text_models_give_the_librarys_features_in_any_company(tiny, kind):
    ours = features("text", tiny(kind), "--preset", "lastresort")
    model = hf.AutoModel.from_pretrained(tiny(kind))
    inputs = hf.AutoTokenizer.from_pretrained(tiny(kind))(read_rows()[2]["text"], return_tensors="pt")
    theirs = (model.encoder if kind == "t5" else model)(**inputs).last_hidden_state[0].mean(0)
    np.testing.assert_allclose(ours[2, 0], theirs.detach(), atol=1e-4)
    assert np.isfinite(features("text", tiny(kind), name="in-context")).all()


def test_a_t5_that_was_saved_without_its_decoder(tiny):
    hf.T5EncoderModel.from_pretrained(tiny("t5")).save_pretrained("half")
    hf.AutoTokenizer.from_pretrained(tiny("t5")).save_pretrained("half")
    np.testing.assert_allclose(features("text", "half"), features("text", tiny("t5"), name="whole"), atol=1e-5)


def test_a_model_of_bytes_is_refused_in_context_and_works_alone(tiny):
    assert "--preset lastresort" in refusal(*command("text", tiny("byt5")))
    assert np.isfinite(features("text", tiny("byt5"), "--preset", "lastresort")).all()


def test_pictures_of_no_fixed_size_are_refused(tiny):
    assert "no fixed size" in refusal(*command("video", tiny("naflex")))


def test_deberta_v3_with_only_a_sentencepiece_vocabulary():
    hf.DebertaV2Model(hf.DebertaV2Config(**SIZES, vocab_size=300)).save_pretrained("v3")
    special = {"pad_id": 0, "bos_id": 1, "eos_id": 2, "unk_id": 3}
    special |= {"pad_piece": "[PAD]", "bos_piece": "[CLS]", "eos_piece": "[SEP]", "unk_piece": "[UNK]"}
    lines = iter(row["text"] for row in read_rows())
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=lines, model_prefix="v3/spm", vocab_size=200, minloglevel=2, **special
    )
    Path("v3/tokenizer_config.json").write_text('{"do_lower_case": false, "vocab_type": "spm"}')
    assert np.isfinite(features("text", "v3")).all()


def test_a_processor_as_transformers_5_saves_it(tiny):
    shutil.copytree(tiny("whisper"), "saved")
    old = Path("saved/preprocessor_config.json")
    old.with_name("processor_config.json").write_text(json.dumps({"feature_extractor": json.loads(old.read_text())}))
    old.unlink()
    np.testing.assert_array_equal(features("audio", "saved"), features("audio", tiny("whisper"), name="before"))


def test_only_one_copy_of_the_weights_is_downloaded(monkeypatch):
    published = ["config.json", "model.safetensors", "model.fp32-00001-of-00002.safetensors", "pytorch_model.bin"]

    def download(name, allow_patterns, **options):
        for file in published:
            if any(fnmatch.fnmatch(file, pattern) for pattern in allow_patterns):
                Path(file).touch()
        return "."

    monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
    fetch("a/model")
    assert sorted(path.name for path in Path().iterdir()) == published[:2]


def test_a_model_downloads_where_the_hubs_timeout_is_set_to_years():
    script = f"from {fetch.__module__} import fetch; print(fetch('facebook/dinov2-small', weights=False).folder)"
    settings = os.environ | {"HF_HUB_ETAG_TIMEOUT": "1500000000", "HF_HUB_CACHE": str(Path("hub").absolute())}
    folder = subprocess.check_output([sys.executable, "-c", script], env=settings, text=True).strip()
    assert Path(folder, "config.json").relative_to(Path.cwd()).is_file()


def test_a_gated_model_says_how_to_get_it(monkeypatch):
    gated = huggingface_hub.errors.GatedRepoError("401", response=Mock(headers={}))
    monkeypatch.setattr(huggingface_hub, "snapshot_download", Mock(side_effect=gated))
    assert "Accept its terms" in refusal(*command("text", "a/model"))


def test_only_an_english_encoder_gets_english_respelling(tiny):
    assert make_recipe("text", "FacebookAI/roberta-base").preprocessing.spelling == ECF
    assert make_recipe("text", "google-bert/bert-base-multilingual-cased").preprocessing.spelling == AS_GIVEN
    rows = [{"conversation": at, "text": text} for at, text in enumerate(["Un rendez-vous", "Un rendez ... vous"])]
    respelled = features("text", tiny("roberta"), rows=rows)
    as_given = features("text", tiny("roberta"), "--spelling", AS_GIVEN, name="given", rows=rows)
    assert np.abs(respelled[0] - respelled[1]).max() < 1e-5 < np.abs(as_given[0] - as_given[1]).max()


def test_an_emoji_may_be_read_by_its_name_and_still_counts_as_one_word():
    found = tokens("Don't go😭😭 ok 👍🏽", EMOJI_NAMED)
    assert "".join(written(found, EMOJI_NAMED)) == " Do not go ( loudly crying face) ok ( thumbs up)"
    assert [token.word for token in found if token.text in ("face", "ok", "up")] == [1, 2, 3]
