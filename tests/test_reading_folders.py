"""Folders are read whole, and every read says what it took and what it left."""

import logging
from pathlib import Path

import pytest
from reading_support import write

from emocause.data.readers import folders, read_corpus
from emocause.runtime.errors import InputError

CHAT = "Ana: I lost the keys.\nBen: Again?\nAna: Yes.\n"


@pytest.fixture
def said(caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("emocause"), "handlers", [caplog.handler])
    monkeypatch.setattr(logging.getLogger("emocause"), "propagate", False)
    caplog.set_level(logging.INFO, "emocause")
    return caplog


def test_a_folder_is_read_whole_and_the_rest_is_named(said):
    kept = ["blood test call.txt", "downloads/new.txt", "license renewal.txt", "test/readme first.txt"]
    others = ["README.md", "LICENSE", ".draft.txt", "~$call.docx", "call.wav", "model/model.json"]
    for name in (*kept, *others, "model/weights-1.safetensors"):
        write(f"calls/{name}", CHAT)
    Path("calls/test/loop").symlink_to(Path("calls").absolute())
    assert folders.listing(Path("calls")).files == [Path("calls", name) for name in kept]
    assert [c.split for c in read_corpus("calls")] == ["train"] * 4
    left_out = " ".join(message for message in said.messages if message.startswith("Left out"))
    assert all(name.split("/")[0] in left_out for name in others)
    assert "Read calls/license renewal.txt (transcript): 1 conversation, 3 utterances, 2 speakers" in said.messages


def test_many_files_are_summed_up_by_layout(said):
    for number in range(30):
        write(f"calls/{number}.txt", CHAT)
    write("calls/a.csv", "text\nHello.\n")
    read_corpus("calls")
    assert said.messages == [
        "Read 30 files (transcript): 30 conversations, 90 utterances, 2 speakers",
        "Read 1 file (table): 1 conversation, 1 utterance, speakers unknown",
    ]


def test_one_of_whispers_five_files_is_read(said):
    for name in ("a.json", "a.srt", "a.tsv", "a.txt", "a.vtt", "b.txt"):
        write(f"calls/{name}", '{"segments": [{"text": "Hello."}]}' if name == "a.json" else CHAT)
    assert [(c.id, len(c.utterances)) for c in read_corpus("calls")] == [("a", 1), ("b", 3)]
    assert said.messages[0].endswith("a.srt, a.tsv, a.txt, a.vtt")


def test_labels_take_their_split_from_a_sub_folder():
    write("corpus/train/a.csv", "text,emotion\nHello.,joy\n")
    write("corpus/test/b.csv", "text,emotion\nGo.,anger\n")
    assert {c.id: c.split for c in read_corpus("corpus")} == {"a": "train", "b": "test"}


def test_every_file_that_cannot_be_read_is_named():
    for name, content in (("a.json", "{}"), ("b.txt", CHAT), ("c.srt", "Hello.")):
        write(f"calls/{name}", content)
    with pytest.raises(InputError, match=r"a\.json.*\n.*c\.srt"):
        read_corpus("calls")
