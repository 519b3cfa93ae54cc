import json
import socket
import subprocess
import threading
from collections import Counter
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers as hf
from support import SAMPLE, dataset, program, read_rows, refusal, run, snapshot, wait_until, write_rows

from emocause.data.storage.index import read_index
from emocause.data.storage.store import open_store
from emocause.data.storage.units import units
from emocause.extract.labellers.prompts import messages, plain_text

KEY = "sk-made-up-for-this-test"
CHAT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def index(rows):
    run("extract-features", write_rows("t.csv", rows, without=("media", "causes", "spans")), "--prepare")


def labels():
    return open_store(read_index(Path("features.h5")), "labels")


@pytest.mark.parametrize("name", ["google/flan-t5-small", CHAT_MODEL, "gpt2"])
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
        tokenizer.apply_chat_template(messages(prompt, unit), add_generation_prompt=True)
        if is_chat
        else tokenizer(plain_text(prompt, unit))
    )
    ids, totals = asked["input_ids"], []
    for label in prompt.labels:
        answer = tokenizer(label if is_t5 or is_chat else f" {label}", add_special_tokens=False)["input_ids"]
        given, wanted = (ids, answer) if is_t5 else (ids + answer, [-100] * len(ids) + answer)
        totals.append(-model(torch.tensor([given]), labels=torch.tensor([wanted])).loss * len(answer))
    np.testing.assert_allclose(store.features()[1, 0], torch.stack(totals).log_softmax(0), atol=2e-3)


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


@pytest.fixture
def server(monkeypatch):
    """A mock endpoint. `reply` maps a target utterance and its number of tries to a status and an answer."""
    monkeypatch.setenv("OPENAI_API_KEY", KEY)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            target = request["messages"][-1]["content"].rpartition("B: ")[2]
            mock.requests.append(request)
            mock.tries[target] += 1
            status, answer = (
                mock.reply(target, mock.tries[target]) if KEY in self.headers["Authorization"] else (401, "")
            )
            body = json.dumps({"choices": [{"message": {"content": answer}}], "error": {"message": KEY}}).encode()
            self.send_response(status)
            for header in {
                "Content-Type": "application/json",
                "Content-Length": len(body),
                "retry-after-ms": 1,
            }.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as mock:
        mock.requests, mock.tries = [], Counter()
        mock.command = [
            "label-emotions",
            "features.h5",
            "--endpoint",
            f"http://127.0.0.1:{mock.server_port}/v1",
            "--model",
            "m",
        ]
        threading.Thread(target=mock.serve_forever, args=(0.01,)).start()
        yield mock
        mock.shutdown()


def test_errors_are_failed_rows_that_a_rerun_mends(server):
    index([{"text": text} for text in ("fine", "busy", "broken", "rambling", "echo")])
    answers = {"fine": (200, " Joy."), "broken": (500, ""), "rambling": (200, "not joy"), "echo": (200, KEY)}
    server.reply = lambda target, tries: answers.get(target, (429, "") if tries == 1 else (200, "fear"))
    message = refusal(*server.command)
    assert "3 of 5 rows failed" in message
    assert dataset("features.labels.h5", "rows/reason")[:4] == ["", "", "HTTP 500", "not a label: 'not joy'"]
    assert not any(KEY.encode() in content or b"127.0.0.1" in content for content in snapshot().values())
    assert KEY not in message
    server.tries.clear()
    server.reply = lambda target, tries: (200, "anger")
    run(*server.command)
    assert server.tries.keys() == {"broken", "rambling", "echo"}
    names = labels().recipe.labels
    assert [names[at] for at in labels().features()[:, 0].argmax(1)] == ["joy", "fear", "anger", "anger", "anger"]


def test_a_refused_key_stops_the_run_and_no_host_is_assumed(server, monkeypatch):
    index([{"text": f"Line {n}."} for n in range(50)])
    monkeypatch.setenv("OPENAI_API_KEY", "other")
    assert "refused the key" in refusal(*server.command, "--workers", 2)
    assert len(server.requests) <= 2
    assert "needs --model" in refusal(*server.command[:-2])


def test_requests_run_at_once_split_by_split_and_match_the_export(server):
    run("extract-features", SAMPLE, "--prepare", "--modality", "text")
    together = threading.Barrier(2, timeout=20)
    server.reply = lambda target, tries: (len(server.requests) > 2 or together.wait() >= 0) and (200, "joy")
    run(*server.command, "--split", "test")
    assert (len(server.requests), labels().good.sum()) == (34, 34)
    run(*server.command, "--split", "train")
    assert (len(server.requests), labels().good.sum()) == (168, 168)
    run("tune-labeller", "features.h5", "--export", "chat.jsonl")
    chats = [json.loads(line)["messages"] for line in Path("chat.jsonl").read_text().splitlines()]
    assert sorted(str(chat[:-1]) for chat in chats) == sorted(str(r["messages"]) for r in server.requests[34:])
    assert [chat[-1]["content"] for chat in chats] == [row["emotion"] for row in read_rows() if row["split"] == "train"]


def test_a_real_local_server():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]

    def listening():
        assert process.poll() is None
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return True

    rows = read_rows()
    index([*(row for row in rows if row["split"] == "train"), *(row | {"split": "new"} for row in rows[-3:])])
    serve = [
        program("transformers"),
        "serve",
        CHAT_MODEL,
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
        "--device",
        "cpu",
    ]
    with subprocess.Popen(serve) as process:
        try:
            wait_until(listening, 300)
            endpoint = ["--endpoint", f"http://127.0.0.1:{port}/v1", "--model", CHAT_MODEL]
            run("label-emotions", "features.h5", *endpoint, "--few-shot", "--split", "new", "--max-failures", 1)
        finally:
            process.kill()
    answered = labels().entries[-3:]
    assert all(entry.reason == "" or entry.reason.startswith("not a label") for entry in answered)
    assert labels().good.any()
