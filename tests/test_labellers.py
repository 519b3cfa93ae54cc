import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers as hf
from support import read_rows, refusal, run, write_rows

from emocause.data.storage.index import read_index
from emocause.data.storage.store import open_store
from emocause.data.storage.units import units
from emocause.extract.labellers.likelihood import Scorer
from emocause.extract.labellers.prompts import messages, plain_text
from emocause.extract.pretrained.checkpoints import fetch
from emocause.runtime.devices import runtimes

CHAT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def index(rows):
    run("extract-features", write_rows("t.csv", rows, without=("media", "causes", "spans")), "--prepare")


def labels():
    return open_store(read_index(Path("features.h5")), "labels")


@pytest.mark.parametrize(
    "name", [*(pytest.param(n, marks=pytest.mark.slow) for n in ("google/flan-t5-small", CHAT_MODEL)), "gpt2"]
)
@torch.no_grad()
def test_labels_are_scored_by_their_likelihood(tiny, name):
    name = name if "/" in name else tiny(name)
    index([row | {"emotion": emotion} for row, emotion in zip(read_rows(), ("joy", "flabbergasted", "neutral"))])
    run("label-emotions", "features.h5", "--model", name, "--precision", "fp32", "--few-shot")
    store, tokenizer = labels(), hf.AutoTokenizer.from_pretrained(name)
    prompt, unit = store.recipe.preprocessing, units(read_index(Path("features.h5")).conversations, store.recipe)[1]
    assert [example[2] for example in prompt.examples] == list(prompt.labels) == ["neutral", "flabbergasted", "joy"]
    is_t5, is_chat = "t5" in str(name), name == CHAT_MODEL
    model = (hf.AutoModelForSeq2SeqLM if is_t5 else hf.AutoModelForCausalLM).from_pretrained(name, dtype=torch.float32)
    asked = (
        tokenizer.apply_chat_template(messages(prompt, unit), add_generation_prompt=True, return_dict=True)
        if is_chat
        else tokenizer(plain_text(prompt, unit))
    )
    ids, totals = asked["input_ids"], []
    for label in prompt.labels:
        answer = tokenizer(label if is_t5 or is_chat else f" {label}", add_special_tokens=False)["input_ids"]
        given, wanted = (ids, answer) if is_t5 else (ids + answer, [-100] * len(ids) + answer)
        totals.append(-model(torch.tensor([given]), labels=torch.tensor([wanted])).loss * len(answer))
    np.testing.assert_allclose(store.features()[1, 0], torch.stack(totals).log_softmax(0), atol=2e-3)


@pytest.mark.slow
def test_tuning_teaches_and_rows_are_labelled_by_adapters_that_never_saw_them():
    """The topic gives the label, except in one conversation, whose labels only a model tuned on it could know."""
    lines = {"The bus is here.": "anger", "Lunch is ready.": "fear", "I like blue.": "neutral"}
    talks = [("train", n) for n in range(12)] + [("dev", 12), ("test", 13)]
    rows = [{"split": s, "conversation": n, "text": text, "emotion": e} for s, n in talks for text, e in lines.items()]
    rows += [{"split": "train", "conversation": "odd", "text": "Zebras dance with joy!", "emotion": "fear"}] * 6
    rows += [{"split": "train", "conversation": n, "text": "We dance with joy!", "emotion": "joy"} for n in range(12)]
    index(rows)
    tune = ["tune-labeller", "features.h5", "--model", "google/flan-t5-small", "--epochs", 6, "--batch-size", 8]
    run(*tune, "--learning-rate", 0.004)
    run("label-emotions", "features.h5", "--model", "labeller")
    store = labels()
    said = {e.key[1:]: store.recipe.labels[at] for e, at in zip(store.entries, store.features()[:, 0].argmax(1))}
    assert [said["13", n] for n in "123"] == list(lines.values())
    assert store.features()[[e.key[1] == "odd" for e in store.entries], 0, 2].max() < np.log(0.4)
    assert "already tuned" in run(*tune, "--learning-rate", 0.004).stderr
    assert "not the result of this run" in refusal(*tune)


def test_a_tuned_labeller_knows_its_conversations_by_their_text(tiny):
    index(read_rows()[:60])
    run("tune-labeller", "features.h5", "--model", tiny("gpt2"), "--folds", 1, "--batch-size", 64)
    run("label-emotions", "features.h5", "--model", "labeller")
    assert not labels().good.all()
    others = [row | {"text": f"Well. {row['text']}"} for row in read_rows()[:60]]
    run("extract-features", write_rows("others.csv", others), "-o", "others.h5", "--prepare")
    run("label-emotions", "others.h5", "--model", "labeller")
    assert open_store(read_index(Path("others.h5")), "labels").good.all()


@pytest.mark.parametrize("on_system", ["{{ raise_exception('System role not supported') }}", ""])
def test_a_chat_model_with_no_system_role_still_gets_the_question(tiny, on_system):
    shutil.copytree(tiny("gpt2"), "chat")
    turn = f"{{% if m.role == 'system' %}}{on_system}{{% else %}}{{{{ m.content }}}}{{% endif %}}"
    Path("chat/chat_template.jinja").write_text(f"{{% for m in messages %}}{turn}{{% endfor %}}")
    index(read_rows()[:3])
    run("label-emotions", "features.h5", "--model", "chat")
    store = labels()
    scorer = Scorer(fetch("chat"), store.recipe.preprocessing, runtimes("cpu")[0])
    (ids,) = scorer._ids(units(read_index(Path("features.h5")).conversations, store.recipe)[:1])
    assert store.good.all()
    assert "Which emotion does B show" in hf.AutoTokenizer.from_pretrained("chat").decode(ids)
