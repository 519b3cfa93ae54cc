"""Our batched forward passes against each library's own, one row at a time."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import timm
import torch
import transformers as hf
from made_media import tone, write_media
from support import SAMPLE, dataset, read_rows, refusal, run, write_rows

from emocause.data.corpus import Clip
from emocause.data.storage.index import read_index
from emocause.data.storage.store import open_store
from emocause.extract.catalogue import DEFAULTS
from emocause.extract.encoders.fast.blocks import has_int8
from emocause.extract.media.clips import ClipReader

pytestmark = pytest.mark.usefixtures("no_gradients")


@pytest.fixture
def no_gradients():
    with torch.no_grad():
        yield


def extract(rows, modality, encoder, *options, precision="fp32"):
    arguments = ["--modality", modality, "--encoder", encoder, "--name", precision, "--precision", precision]
    run("extract-features", write_rows("talks.csv", rows), *arguments, *options)
    store = open_store(read_index(Path("features.h5")), precision)
    assert store.good.all()
    return store.features(), store.recipe


def decoded(rows, recipe):
    read = ClipReader(recipe.preprocessing if recipe.modality == "video" else None)
    return [read(Clip(row["media"], float(row["start"]), float(row["end"]))) for row in rows]


def pooled(output, layers, tokens=slice(None)):
    states = [*output.hidden_states[:-1], output.last_hidden_state]
    return np.stack([states[layer][0, tokens].mean(0) for layer in layers])


def normalised(frames, recipe):
    mean, std = torch.tensor(recipe.preprocessing.mean), torch.tensor(recipe.preprocessing.std)
    return ((torch.from_numpy(frames.pictures[frames.order]) / 255 - mean) / std).permute(0, 3, 1, 2)


@pytest.mark.parametrize(
    ("kind", "preset", "layer"), [("roberta", "lastresort", 4), ("bert", "petkaz", 3), ("deberta", "lastresort", 4)]
)
def test_utterances_alone(tiny, kind, preset, layer):
    rows = read_rows()[:40]
    ours, _ = extract(rows, "text", tiny(kind), "--preset", preset)
    tokenizer, model = hf.AutoTokenizer.from_pretrained(tiny(kind)), hf.AutoModel.from_pretrained(tiny(kind))
    for row, features in zip(rows, ours):
        output = model(**tokenizer(row["text"], return_tensors="pt"), output_hidden_states=True)
        np.testing.assert_allclose(features, pooled(output, [layer]), atol=1e-4)


def test_roberta_in_context():
    chat = [("Zed", "I don't know!"), ("Yara", "Well , guess ."), ("Zed", "No.")]
    rows = [{"conversation": "c", "speaker": who, "text": text} for who, text in chat]
    others = [{name: row[name] for name in rows[0]} for row in read_rows()[:30]]
    ours, recipe = extract(others + rows, "text", "FacebookAI/roberta-base")
    tokenizer, model = hf.AutoTokenizer.from_pretrained(recipe.encoder), hf.AutoModel.from_pretrained(recipe.encoder)
    script = "Alex: I do not know!\nSam: Well, guess.\nAlex: No."
    for stored, text in ((ours[-3:], script), (dataset("features.fp32.h5", "calm")[-3:], script.replace("!", "."))):
        output = model(**tokenizer(text, return_tensors="pt"), output_hidden_states=True)
        for features, tokens in zip(stored, (slice(3, 8 if "!" in text else 7), slice(11, 14), slice(18, 19))):
            np.testing.assert_allclose(features.ravel(), pooled(output, (6, 8, 11), tokens).ravel(), atol=1e-4)
    words = dataset("features.fp32.h5", "words")[-3].reshape(5, -1)
    np.testing.assert_allclose(words.astype(float).mean(0), ours[-3, 1], atol=0.01)


def test_the_end_of_a_very_long_utterance_is_read(tiny):
    rows = [{"conversation": ending, "text": "word " * 1500 + ending * 50} for ending in ("yes ", "no ")]
    for options in ([], ["--preset", "lastresort", "--overwrite"]):
        ours, _ = extract(rows, "text", tiny("roberta"), *options)
        assert np.abs(ours[0] - ours[1]).max() > 1e-3


@pytest.mark.parametrize("kind", ["wavlm", "hubert", "wav2vec2-large", "data2vec"])
def test_waveform_models(tiny, kind):
    rows = read_rows()[:8]
    ours, recipe = extract(rows, "audio", tiny(kind))
    extractor, model = hf.AutoFeatureExtractor.from_pretrained(tiny(kind)), hf.AutoModel.from_pretrained(tiny(kind))
    for samples, features in zip(decoded(rows, recipe), ours):
        output = model(**extractor(samples, sampling_rate=16000, return_tensors="pt"), output_hidden_states=True)
        np.testing.assert_allclose(features, pooled(output, recipe.layers), atol=1e-4)


def test_whisper_on_thirty_seconds_and_in_any_company():
    rows = read_rows()[:6]
    sound = np.resize(ClipReader()(Clip(rows[0]["media"])), 31 * 16000)
    long = rows[0] | {"utterance": "long", "media": write_media("a.wav", audio=sound, audio_codec="pcm_f32le")}
    rows.append(long | {"start": 0, "end": 30})
    ours, recipe = extract(rows, "audio", "openai/whisper-tiny")
    inputs = hf.AutoFeatureExtractor.from_pretrained(recipe.encoder)(
        sound[:480000], sampling_rate=16000, return_tensors="pt"
    )
    output = hf.AutoModel.from_pretrained(recipe.encoder).encoder(inputs.input_features, output_hidden_states=True)
    frames = torch.layer_norm(torch.cat([output.hidden_states[layer] for layer in recipe.layers]), (384,))
    np.testing.assert_allclose(ours[-1], frames.mean(1), atol=1e-4)
    alone, _ = extract([rows[3] | {"causes": "", "spans": "", "utterance": "alone"}], "audio", recipe.encoder)
    np.testing.assert_allclose(alone[0], ours[3], atol=1e-4)


@pytest.mark.parametrize("kind", ["whisper", "wavlm", "prosody"])
def test_instants_and_monologues_are_encoded(tiny, kind):
    write_media("a.wav", audio=tone(70), audio_codec="pcm_s16le")
    rows = [{"media": "a.wav", "start": 1, "end": end} for end in (1.001, 1.017, 31.001, 70)]
    ours, _ = extract(rows, "audio", kind if kind == "prosody" else tiny(kind))
    assert np.isfinite(ours).all()


def test_prosody_measures_pitch():
    rows = [
        {"media": write_media(f"{hertz}.wav", audio=tone(1, hertz), audio_codec="pcm_s16le")} for hertz in (110, 330)
    ]
    ours, _ = extract(rows, "audio", "prosody")
    assert 2 ** ours[:, 0, 1] == pytest.approx([110, 330], rel=0.03)


@pytest.mark.parametrize("kind", ["facebook/dinov2-small", "vit"])
def test_image_models(tiny, kind):
    rows, name = read_rows()[:1], kind if "/" in kind else tiny(kind)
    ours, recipe = extract(rows, "video", name)
    output = hf.AutoModel.from_pretrained(name)(normalised(decoded(rows, recipe)[0], recipe))
    np.testing.assert_allclose(
        ours[0], output.pooler_output if "/" in kind else output.last_hidden_state.mean(1), atol=1e-4
    )


def test_frames_are_prepared_as_the_checkpoints_own_processor_does():
    rows = read_rows()[:1]
    _, recipe = extract(rows, "video", "facebook/dinov2-small")
    frames = decoded(rows, recipe)[0]
    native = ClipReader(replace(recipe.preprocessing, size=(144, 192), resize=(144, 192)))
    pictures = native(Clip(rows[0]["media"], float(rows[0]["start"]), float(rows[0]["end"]))).pictures[frames.order]
    theirs = hf.AutoImageProcessor.from_pretrained(recipe.encoder)(list(pictures), return_tensors="pt").pixel_values
    assert (normalised(frames, recipe) - theirs).abs().mean() < 0.03


@pytest.mark.slow
def test_mvitv2(tiny):
    rows = [read_rows()[0] | {"start": 0.5, "end": 0.8}]
    ours, recipe = extract(rows, "video", tiny("mvitv2"), "--preset", "lastresort")
    assert (recipe.preprocessing.resize, ours.shape) == ((248, 248), (1, 16, 768))
    model = timm.create_model(f"local-dir:{tiny('mvitv2')}", pretrained=True, num_classes=0).eval()
    np.testing.assert_allclose(ours[0, ::15], model(normalised(decoded(rows, recipe)[0], recipe)[::15]), atol=1e-4)


@pytest.mark.parametrize(
    ("modality", "encoder", "count"),
    [
        ("text", "FacebookAI/roberta-base", 30),
        pytest.param("audio", "openai/whisper-small", 12, marks=pytest.mark.slow),
        pytest.param("audio", "facebook/wav2vec2-base-960h", 8, marks=pytest.mark.slow),
        pytest.param("video", "facebook/dinov2-small", 6, marks=pytest.mark.slow),
    ],
)
def test_lower_precisions_are_close_to_fp32(modality, encoder, count):
    """A CPU that lacks bf16 emulates it, so this holds the default of other machines too."""
    rows = [row | {"causes": "", "spans": ""} for row in read_rows()[:count]]
    exact = extract(rows, modality, encoder)[0].reshape(count, -1)
    for precision in ("bf16", "int8") if has_int8() and encoder in DEFAULTS.values() else ("bf16",):
        quick = extract(rows, modality, encoder, precision=precision)[0].reshape(count, -1)
        assert not np.array_equal(exact, quick)
        assert torch.cosine_similarity(*(torch.tensor(x - exact.mean(0)) for x in (exact, quick))).min() >= 0.98


def damaged_copy(folder, change):
    shutil.copytree(folder, "copy")
    weights = safetensors.torch.load_file("copy/model.safetensors")
    change(weights)
    safetensors.torch.save_file({name: value.clone() for name, value in weights.items()}, "copy/model.safetensors")
    return ["extract-features", SAMPLE, "--modality", "text", "--encoder", "copy"]


def test_missing_weights_stop_the_run(tiny):
    command = damaged_copy(tiny("roberta"), lambda weights: weights.pop("encoder.layer.1.output.dense.weight"))
    assert "encoder.layer.1.output.dense.weight" in refusal(*command)


def test_overflow_when_cast_for_storage_is_never_a_good_row(tiny):
    command = damaged_copy(tiny("roberta"), lambda weights: weights["encoder.layer.2.output.LayerNorm.bias"].fill_(1e5))
    assert "not finite" in refusal(*command)
    assert dataset("features.text.h5", "status").all()


def test_a_models_own_code_never_runs(tiny):
    command = damaged_copy(tiny("roberta"), lambda weights: None)
    Path("copy/own.py").write_text(f"open({str(Path('ran').absolute())!r}, 'w')")
    own = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config", "AutoModel": "own.Model"}}
    Path("copy/config.json").write_text(json.dumps(json.loads(Path("copy/config.json").read_text()) | own))
    assert "cannot be loaded" in refusal(*command)
    assert not Path("ran").exists()
