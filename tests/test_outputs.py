"""No output replaces anybody's work, and our own outputs are known for what they are."""

import json
import zipfile
from dataclasses import replace
from pathlib import Path

import openpyxl
import pytest
from made_predictions import BIKE, TALKS
from support import refusal, run, snapshot

from emocause.data.own_output import is_own_output
from emocause.pipeline import api
from emocause.pipeline.outputs import FORMATS

CHAT = "Ana: You ate my lunch!\nBen: I am so sorry.\n"


def assert_kept(path, predictions=TALKS):
    before = Path(path).read_bytes()
    with pytest.raises(api.InputError, match="would be lost"):
        api.save_predictions(predictions, path)
    assert Path(path).read_bytes() == before


@pytest.mark.parametrize("kind", FORMATS)
@pytest.mark.parametrize("has_causes", [True, False])
def test_our_own_output_is_known_and_replaced(kind, has_causes):
    path = Path(f"out.{kind}")
    api.save_predictions([BIKE if has_causes else replace(BIKE, pairs=None, spans=None, likely_causes=None)], path)
    before = path.read_bytes()
    assert is_own_output(path)
    api.save_predictions(TALKS, path)
    assert path.read_bytes() != before


@pytest.mark.parametrize("kind", ["csv", "json", "txt"])
def test_one_corrected_label_makes_it_somebodys_work(kind):
    path = Path(f"out.{kind}")
    api.save_predictions(TALKS, path)
    path.write_bytes(path.read_bytes().replace(b"joy", b"pride", 1))
    assert not is_own_output(path)
    assert_kept(path)


def test_so_does_deleting_rows_or_saving_from_another_program():
    for kind in ("csv", "json", "xlsx"):
        api.save_predictions(TALKS, f"out.{kind}")
    header, _, *rows = Path("out.csv").read_bytes().splitlines(keepends=True)
    Path("out.csv").write_bytes(b"".join([header, *rows]))
    Path("out.json").write_text(json.dumps(json.loads(Path("out.json").read_text())[1:]))
    book = openpyxl.load_workbook("out.xlsx")
    book.active["E2"] = "pride"
    book.save("out.xlsx")
    for kind in ("csv", "json", "xlsx"):
        assert_kept(f"out.{kind}")


@pytest.mark.parametrize("kind", FORMATS)
@pytest.mark.parametrize(
    "content", [b"", b"\xff\xfe\0emocause:", b"PK\x05\x06" + b"\xff" * 18, b'[\n{"conversation_ID": ']
)
def test_no_other_file_is_taken_for_ours(kind, content):
    Path(f"file.{kind}").write_bytes(content)
    Path(f"folder.{kind}").mkdir()
    assert not any(is_own_output(Path(f"{name}.{kind}")) for name in ("file", "folder", "missing"))


def test_the_api_keeps_a_corpus_an_archive_and_the_source_of_the_predictions():
    Path("chat.txt").write_text(CHAT)
    with zipfile.ZipFile("chats.zip", "w") as archive:
        archive.write("chat.txt")
    assert_kept("chat.txt")
    assert_kept("chats.zip")
    api.save_predictions(TALKS, "lines.csv")
    assert_kept("lines.csv", api.read("lines.csv"))


@pytest.mark.parametrize(
    ("source", "output"),
    [
        ("lines.csv", "lines.csv"),
        ("lines.csv", "calls/../lines.csv"),
        ("calls", "calls/chat.txt"),
        ("calls", "calls/notes.html"),
        ("lines.csv", "calls/chat.txt"),
        ("lines.csv", "model/model.json"),
        ("lines.csv", "model/history.json"),
    ],
)
def test_the_command_refuses_before_it_loads_the_model(source, output):
    for folder in ("calls", "model"):
        Path(folder).mkdir()
    for name in ("calls/chat.txt", "calls/notes.html", "model/model.json", "model/history.json"):
        Path(name).write_text(CHAT)
    api.save_predictions(TALKS, "lines.csv")
    before = snapshot()
    assert "would be lost" in refusal("predict-pairs", source, "--model", "model", "-o", output)
    assert snapshot() == before


def test_the_source_of_an_index_is_kept_even_if_we_wrote_it(tiny):
    api.save_predictions(TALKS, "lines.csv")
    run("extract-features", "lines.csv", "--modality", "text", "--encoder", tiny("roberta"))
    assert "was made from" in refusal("predict-pairs", "features.h5", "--model", "none", "-o", "lines.csv")


@pytest.mark.parametrize("kind", FORMATS)
def test_the_same_command_runs_twice_with_its_output_among_its_inputs(sample, kind):
    Path("calls").mkdir()
    Path("calls/chat.txt").write_text(CHAT)
    first, second = (run("predict-pairs", "calls", "--model", "model", "-o", f"calls/out.{kind}") for _ in range(2))
    assert "of 2 lines" in first.stdout
    assert second.stdout == first.stdout
