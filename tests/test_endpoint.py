"""`label-emotions --endpoint`, against a mock on loopback and a real local server."""

import itertools
import json
import socket
import subprocess
import threading
from collections import Counter
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from support import SAMPLE, dataset, program, read_rows, refusal, run, snapshot, wait_until
from test_labellers import CHAT_MODEL, index, labels

KEY = "sk-made-up-for-this-test"


@pytest.fixture
def server(monkeypatch):
    """A mock endpoint. `reply` maps a target utterance and its number of tries to a status and an answer or error."""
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
            error = {"message": KEY, **(answer if isinstance(answer, dict) else {})}
            body = json.dumps({"choices": [{"message": {"content": answer}}], "error": error}).encode()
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


def test_a_reasoning_model_is_sent_only_what_it_takes(server):
    def reply(target, tries):
        request = server.requests[-1]
        if refused := {"max_tokens", "temperature"} & request.keys():
            return 400, {"code": "unsupported_parameter", "param": refused.pop()}
        return 200, "joy" if request["max_completion_tokens"] > 1000 else ""

    index([{"text": f"Line {n}."} for n in range(10)])
    server.reply = reply
    run(*server.command, "--workers", 1)
    assert (labels().good.sum(), len(server.requests)) == (10, 11)


@pytest.mark.parametrize(
    ("status", "error", "message"),
    [
        (429, {"code": "insufficient_quota"}, "no credit left (HTTP 429, code insufficient_quota)"),
        (400, {"code": "unsupported_value", "param": "messages[0].role"}, "unsupported_value, parameter messages[0]"),
    ],
)
def test_an_error_that_no_retry_mends_stops_at_the_first_row(server, status, error, message):
    index([{"text": f"Line {n}."} for n in range(50)])
    server.reply = lambda target, tries: (status, error)
    assert message in refusal(*server.command)
    assert len(server.tries) == 1


def test_requests_run_at_once_split_by_split_and_match_the_export(server):
    run("extract-features", SAMPLE, "--prepare", "--modality", "text")
    together = threading.Barrier(2, timeout=20)
    order = itertools.count()

    def reply(target, tries):
        if next(order) in (1, 2):  # the first goes alone
            together.wait()
        return 200, "joy"

    server.reply = reply
    run(*server.command, "--split", "test")
    assert (len(server.requests), labels().good.sum()) == (34, 34)
    run(*server.command, "--split", "train")
    assert (len(server.requests), labels().good.sum()) == (168, 168)
    run("tune-labeller", "features.h5", "--export", "chat.jsonl")
    chats = [json.loads(line)["messages"] for line in Path("chat.jsonl").read_text().splitlines()]
    assert sorted(str(chat[:-1]) for chat in chats) == sorted(str(r["messages"]) for r in server.requests[34:])
    assert [chat[-1]["content"] for chat in chats] == [row["emotion"] for row in read_rows() if row["split"] == "train"]


@pytest.mark.slow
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
