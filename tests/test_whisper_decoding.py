"""Our decoding of Whisper, held to that of transformers. Whole recordings are in test_transcription.py."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from made_speech import RATE, spoken, timeline
from stand_in_device import DEVICE, stand_in_device
from support import needs

from emocause.extract.encoders.fast.blocks import has_int8
from emocause.extract.pretrained.checkpoints import fetch
from emocause.extract.pretrained.library import load_part, load_pretrained, load_tokenizer
from emocause.extract.pretrained.weights import read_tensors
from emocause.extract.transcription import search, whisper
from emocause.extract.transcription.decoder import Decoding
from emocause.extract.transcription.languages import Languages
from emocause.extract.transcription.memory import FloatMemory
from emocause.extract.transcription.model import Model
from emocause.extract.transcription.passages import Passage
from emocause.extract.transcription.search import TEMPERATURES, Reading, read
from emocause.extract.transcription.sentences import sentences
from emocause.extract.transcription.timing import _entries, end_frames
from emocause.extract.transcription.words import words_of
from emocause.runtime.devices import Runtime
from emocause.runtime.errors import InputError

TINY = "openai/whisper-tiny"
IN_FP32 = Runtime(torch.device("cpu"), "fp32")
SHORT = "I am very angry."
LONG = "I am sorry to hear that. Thank you very much. Please call me again in the morning."
GERMAN = "Guten Morgen. Ich bin heute sehr müde, und ich habe keine Zeit."


@pytest.fixture(scope="module")
def model():
    return Model(TINY, IN_FP32)


def heard(model, *sounds):
    """Each one's words. They are passages that all start at 0."""
    tasks = [whisper._Task(Passage({(0, len(sound)): sound})) for sound in sounds]
    with torch.inference_mode():
        whisper._work_through(tasks, model, lambda share: None)
    return [task.words for task in tasks]


@torch.inference_mode()
def read_in_english(model, *sounds):
    settings = fetch(TINY).settings("generation_config.json")
    prompt = settings["lang_to_id"]["<|en|>"], settings["task_to_id"]["transcribe"]
    memories = model.decoder.memories(list(map(model.states, sounds)))
    return read(model.decoder, memories, [prompt] * len(sounds), model.rules)


def text_of(words):
    return "".join(word.text for word in words).strip()


@needs("espeak-ng")
def test_windows_read_together_give_the_librarys_tokens_and_times(model):
    sounds = [sound / abs(sound).max() for sound in (spoken(SHORT), spoken(LONG), spoken("Good morning to you all."))]
    readings = read_in_english(model, *sounds)
    library = load_pretrained(fetch(TINY), "a test", "AutoModelForSpeechSeq2Seq")
    extractor = load_part("AutoFeatureExtractor", fetch(TINY), "a test")
    for sound, reading in zip(sounds, readings, strict=True):
        inputs = extractor(sound, sampling_rate=RATE, return_tensors="pt", return_attention_mask=True)
        timed = {"return_timestamps": True, "return_token_timestamps": True, "force_unique_generate_call": True}
        theirs = library.generate(**inputs, language="en", task="transcribe", **timed)
        assert reading.tokens == theirs["sequences"][0, 3:-1].tolist()
        frames = int(inputs.attention_mask.sum()) // 2
        ends = end_frames(torch.stack(reading.attention)[..., :frames]) / 50
        assert ends == pytest.approx(theirs["token_timestamps"][0, 3:-1].numpy(), abs=0.03)


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (9, 1), (30, 7), (12, 80)])
def test_the_best_path_is_the_librarys(shape):
    from transformers.models.whisper.generation_whisper import _dynamic_time_warping

    scores = np.random.default_rng(0).standard_normal(shape)
    rows, columns = _dynamic_time_warping(-scores)
    assert _entries(scores).tolist() == [columns[rows == row][0] for row in range(shape[0])]


@needs("espeak-ng")
def test_a_passage_longer_than_a_window_is_read_whole_beside_a_short_one(model):
    starts = np.arange(0, 45, 5)
    favours = ["breakfast", "lunch", "dinner", "coffee", "the help", "the letter", "the money", "today", "everything"]
    said = [spoken(f"Thank you very much for {favour}.") for favour in favours]
    long, short = heard(model, timeline(43, *zip(starts, said)), spoken(SHORT))
    assert text_of(short) == SHORT
    assert [word.end for word in long if word.text == " much"] == pytest.approx(starts + 1.2, abs=0.4), text_of(long)


@needs("espeak-ng")
def test_a_second_device_gives_the_cpus_words(model):
    sounds = spoken(SHORT), spoken(LONG)
    with stand_in_device():
        there = heard(Model(TINY, Runtime(DEVICE, "fp32")), *sounds)
    assert there == heard(model, *sounds)


@needs("espeak-ng")
def test_16_bit_floats_read_the_same_words(monkeypatch):
    monkeypatch.setattr("emocause.extract.transcription.model.native_precision", lambda device: "bf16")
    (words,) = heard(Model(TINY, Runtime(torch.device("cpu"), "bf16")), spoken(SHORT))
    assert text_of(words) == SHORT


def test_a_window_that_goes_wrong_is_tried_again_unless_it_seems_silent_and_the_last_try_stands(model, monkeypatch):
    tries = []

    def made_up(decoding, prompts, rules, temperature):
        tries.append((temperature, list(decoding.windows)))
        good, looping = Reading([1, 2], chance_of_silence=0.9), Reading([len(tries)] * 99)
        improbable, silent = (Reading([3], log_probability=-5, chance_of_silence=chance) for chance in (0.1, 0.9))
        readings = [good, looping, good if temperature else improbable, silent]
        return {window: readings[window] for window in decoding.windows}

    monkeypatch.setattr(search, "search", made_up)
    readings = read(model.decoder, [], [()] * 4, model.rules)
    assert tries == list(zip(TEMPERATURES, [[0, 1, 2, 3], [1, 2], [1]]))
    assert [reading.tokens for reading in readings] == [[1, 2], [len(TEMPERATURES)] * 99, [1, 2], []]


def test_what_is_left_or_skipped_of_a_passage_is_read_in_its_language_and_at_its_level(model, monkeypatch):
    def line(first, last):
        return [model.rules.first_time + 50 * first, 291, model.rules.first_time + 50 * last]

    unfinished, asked, peaks = [*line(0, 2), model.rules.first_time + 100], [], []
    rounds = [[line(0, 1), unfinished, line(0, 1)], [line(0, 1)], [line(0, 1), line(0, 1)]]

    def made_up(decoder, memories, prompts, rules):
        asked.append(prompts)
        return [Reading(tokens, [torch.zeros(1, 1500)] * len(tokens)) for tokens in rounds.pop(0)]

    monkeypatch.setattr(whisper, "read", made_up)
    monkeypatch.setattr(whisper, "end_frames", lambda attention: np.full(len(attention), 40))
    monkeypatch.setattr(model.languages, "prompts", lambda logits, seconds: [(1,), (2,), (3,)])
    monkeypatch.setattr(model, "states", lambda window: peaks.append(window.max()) or torch.zeros(1500, 384))
    sound = np.repeat(np.float32([0.5, 0.005]), 2 * RATE)
    starts = [(0, 10), (20,), (30, 40)]
    passages = [Passage({(at * RATE, (at + 4) * RATE): sound for at in own}) for own in starts]
    words = whisper.words_in(passages, model, lambda share: None)
    assert asked == [[(1,), (2,), (3,)], [(2,)], [(1,), (3,)]]
    assert peaks == pytest.approx([1, 1, 1, 0.01, 1, 1])
    assert [word.start for word in words] == [0, 10, 20, 22, 30, 40]


def test_a_reading_that_never_ends_stops_at_the_models_length(model, monkeypatch):
    monkeypatch.setattr(model.rules, "end", -1)
    monkeypatch.setattr(model.decoder, "positions", model.decoder.positions[:12])
    with torch.inference_mode():
        decoding = Decoding(model.decoder, model.decoder.memories([model.states(np.ones(RATE, np.float32))]), [0])
        (reading,) = search.search(decoding, [()], model.rules, 0.6).values()
    assert len(reading.tokens) == len(reading.attention) == 11


@pytest.mark.skipif(not has_int8(), reason="int8 is for x86")
def test_a_memory_in_8_bits_is_close_with_outlying_and_constant_channels():
    from emocause.extract.transcription.byte_memory import ByteMemory

    torch.manual_seed(0)
    windows, queries = torch.randn(3, 1500, 2, 6, 64), torch.randn(2, 6, 64) * 3
    windows[..., 5] += 200
    windows[..., 9] = 1
    found = ByteMemory(windows, 3, 1500, 6).attend(queries, [2, 0])
    for ours, exact in zip(found, FloatMemory(windows).attend(queries, [2, 0])):
        exact, ours = (x.index_fill(2, torch.tensor(5), 0) for x in (exact, ours))  # which would hide the others' error
        assert 0 < (ours - exact).norm() < 0.04 * exact.norm()


def test_a_window_has_its_own_language_only_where_it_is_long_and_whisper_is_sure():
    languages = Languages({"lang_to_id": {"en": 0, "fr": 1}, "task_to_id": {"transcribe": 7}})

    def chosen(*windows):
        chances, seconds = zip(*windows)
        logits = torch.tensor([[1 - french, french] for french in chances]).log()
        return [language for language, _ in languages.prompts(logits, seconds)]

    assert chosen((0.01, 28.0), (0.01, 28.0), (0.99, 20.0), (0.7, 20.0), (0.99, 3.0)) == [0, 0, 1, 0, 0]
    assert chosen((0.99, 3.0)) == [0]
    assert chosen((0.6, 11.0)) == [0]
    assert chosen(*[(0.8, 25.0)] * 4) == [1] * 4


def test_a_model_for_english_alone_is_told_no_language():
    assert Languages({"is_multilingual": False}).prompts(torch.zeros(2, 9), [20.0, 20.0]) == [(), ()]


@pytest.mark.parametrize(
    "said", [["我很氣餒。", "你呢？"], ["Привет, Женя!", "Всё хорошо."], ["मैं खुश हूँ।", "तुम कैसे हो?"]], ids=range(3)
)
def test_characters_that_take_several_tokens_come_out_whole(model, said):
    tokens = load_tokenizer(fetch(TINY)).encode(" ".join(said), add_special_tokens=False)
    words = words_of([(token, at / 10) for at, token in enumerate(tokens)], 0, model.spell)
    assert [sentence.text for sentence in sentences(words)] == said


def copy_without(*names):
    Path("model").mkdir()
    for file in fetch(TINY).folder.iterdir():
        if file.name not in names:
            Path("model", file.name).symlink_to(file)
    return Path("model")


@needs("espeak-ng")
def test_a_checkpoint_as_older_tuning_scripts_save_it_is_read():
    folder = copy_without("tokenizer.json", "model.safetensors")
    weights = read_tensors(fetch(TINY).folder / "model.safetensors")
    weights["proj_out.weight"] = weights["model.decoder.embed_tokens.weight"]
    torch.save({name: weight.half() for name, weight in weights.items()}, folder / "pytorch_model.bin")
    (words,) = heard(Model("model", IN_FP32), spoken(GERMAN, "de"))
    assert "ich bin" in text_of(words).lower()


def test_an_output_layer_of_its_own_is_used(model):
    weights = read_tensors(fetch(TINY).folder / "model.safetensors")
    weights["proj_out.weight"] = -weights["model.decoder.embed_tokens.weight"]
    torch.save(weights, copy_without("model.safetensors") / "pytorch_model.bin")
    x = torch.ones(1, 384)
    assert torch.allclose(Model("model", IN_FP32).decoder.to_logits(x), -model.decoder.to_logits(x), atol=1e-4)


def test_a_checkpoint_that_lacks_a_part_is_refused():
    settings = fetch(TINY).settings("generation_config.json")
    folder = copy_without("generation_config.json")
    with pytest.raises(InputError, match="no alignment_heads"):
        Model("model", IN_FP32)
    (folder / "generation_config.json").write_text(json.dumps(settings | {"alignment_heads": [[4, 0]]}))
    with pytest.raises(InputError, match="larger decoder"):
        Model("model", IN_FP32)
    del settings["no_timestamps_token_id"]
    (folder / "generation_config.json").write_text(json.dumps(settings))
    with pytest.raises(InputError, match=r"lack .no_timestamps_token_id"):
        Model("model", IN_FP32)
