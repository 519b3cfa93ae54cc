"""Whichever files are named, in whichever order and by however many jobs, the index loses nothing."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from support import ROOT, dataset, program, read_rows, refusal, run, run_json, snapshot, write_rows

from emocause.data import spelling
from emocause.data.storage.index import read_index
from emocause.extract import job
from emocause.pipeline import api

RAW_AUDIO = ["--modality", "audio", "--encoder", "raw"]


@pytest.fixture
def extract(tiny):
    return lambda *files: run("extract-features", *files, "--modality", "text", "--encoder", tiny("roberta"))


def table(name, **talks):
    return write_rows(name, [{"conversation": key, "text": text, "emotion": "joy"} for key, text in talks.items()])


def texts():
    return sorted(u.text for c in read_index(Path("features.h5")).conversations for u in c.utterances)


def test_another_file_adds_to_the_index(extract):
    extract(table("talks.csv", a="We won.", b="Lunch is here."))
    before = dataset("features.text.h5")
    Path("chat.txt").write_text("Ana: Hello.\nBen: Hi.\n")
    assert "text: 2 utterances" in extract("chat.txt").stderr
    found = run_json("inspect-features", "features.h5", "--json")
    assert (found["splits"]["train"]["utterances"], found["splits"]["train"]["emotions"]) == (4, {"joy": 2})
    assert [Path(source).name for source in found["sources"]] == ["talks.csv", "chat.txt"]
    assert (dataset("features.text.h5")[:2] == before).all()


def test_ids_that_collide_are_kept_apart_however_often_they_are_read(extract):
    table("jan.csv", a="It snowed.", b="It froze.")
    table("feb.csv", a="Rain fell.", b="Mud everywhere.")
    for file in ("jan.csv", "feb.csv", "jan.csv", "feb.csv"):
        extract(file)
    assert texts() == ["It froze.", "It snowed.", "Mud everywhere.", "Rain fell."]
    assert dataset("features.text.h5", "rows/conversation") == ["a", "b", "a (feb.csv)", "b (feb.csv)"]


def test_a_file_updates_only_its_own_conversations(extract):
    extract(table("jan.csv", a="It snowed.", b="It froze."), table("feb.csv", c="Rain fell."))
    extract(Path(table("jan.csv", a="It hailed.")).absolute())
    assert texts() == ["It hailed.", "Rain fell."]


def test_only_replace_drops_other_files_and_only_of_its_splits(extract):
    extract(table("jan.csv", a="It snowed."), table("test.csv", t="Held out."))
    extract(table("feb.csv", c="Rain fell."), "--replace")
    assert texts() == ["Held out.", "Rain fell."]


def test_an_index_that_does_not_know_its_files_refuses_rather_than_drops():
    shutil.copytree(ROOT / "tests/format_1", ".", dirs_exist_ok=True)
    before, old = snapshot(), read_index(Path("features.h5")).conversations
    table("new.csv", **{old[0].id: "Something else."})
    assert "--replace" in refusal("extract-features", "new.csv", "--prepare", "--modality", "text")
    assert snapshot().items() >= before.items()
    run("extract-features", table("new.csv", unheard="Something else."), "--prepare", "--modality", "text")
    assert set(old) < set(read_index(Path("features.h5")).conversations)


@pytest.mark.parametrize("change", [{"conversation": "renamed"}, {"start": 0.01}])
def test_a_run_without_its_media_costs_no_stored_row(change):
    rows = read_rows()[:4]
    os.mkdir("mount")
    shutil.copy(rows[0]["media"], "mount/talk.mp4")
    rows = [row | {"media": "mount/talk.mp4", "causes": "", "spans": ""} for row in rows]
    run("extract-features", write_rows("t.csv", rows), *RAW_AUDIO)
    os.rename("mount", "unmounted")
    changed = write_rows("t.csv", [row | change for row in rows])
    (run if "conversation" in change else refusal)("extract-features", changed, *RAW_AUDIO)
    assert dataset("features.audio.h5", "status").tolist() == [0] * 4
    os.rename("unmounted", "mount")
    log = run("extract-features", write_rows("t.csv", rows), *RAW_AUDIO).stderr
    assert "4 good" in log
    assert "utterances in" not in log


def test_a_split_that_is_added_during_a_run_is_kept(extract, tiny, monkeypatch):
    publish, others = job.publish, [table("dev.csv", d="Added meanwhile.")]

    def overtaken(*arguments):
        if others:
            api.extract(others.pop(), modalities=["text"], encoder=str(tiny("roberta")))
        publish(*arguments)

    monkeypatch.setattr(job, "publish", overtaken)
    extract(table("train.csv", a="Here first."))
    assert dataset("features.text.h5", "rows/split") == ["train", "dev"]


def test_jobs_that_add_splits_at_once_all_end_in_the_index():
    rows = [row | {"causes": "", "spans": ""} for row in read_rows()]
    files = [write_rows(f"{split}.csv", [r for r in rows if r["split"] == split][:5]) for split in ("train", "dev")]
    jobs = [subprocess.Popen([program("extract-features"), file, *RAW_AUDIO]) for file in files]
    assert [process.wait() for process in jobs] == [0, 0]
    assert sorted(dataset("features.audio.h5", "rows/split")) == ["dev"] * 5 + ["train"] * 5


def test_other_spelling_rules_make_a_store_stale(sample, monkeypatch):
    monkeypatch.setattr(spelling, "_REWRITES", spelling._REWRITES[1:])
    assert "features.text.h5 is stale" in refusal("fit-stages", "features.h5")


def test_escape_codes_in_a_file_never_reach_the_terminal():
    Path("t.csv").write_text("\x1b[2Jwho,\x1b]0;title\x07what\nAna,Hello\n")
    assert not {"\x1b", "\x07"} & set(refusal("extract-features", "t.csv"))


def test_a_renamed_conversation_is_still_known_when_it_comes_again(extract):
    extract(table("jan.csv", a="It snowed."), table("feb.csv", a="Rain fell."))
    assert "also in split" in refusal("extract-features", f"test={table('copy.csv', a='Rain fell.')}")
    extract("copy.csv")
    assert texts() == ["It snowed.", "Rain fell."]


def test_labels_follow_their_own_file_when_another_has_the_same_words(extract):
    Path("talk.txt").write_text("Ana: You lost it.\nBen: I am sorry.\n")
    for labels in (["anger", "sadness"], ["fear", None]):
        lines = zip(["You lost it.", "I am sorry."], labels)
        write_rows("labels.csv", [{"conversation": "talk", "text": text, "emotion": label} for text, label in lines])
        for file in ("labels.csv", "talk.txt"):
            extract(file)
            (talk,) = read_index(Path("features.h5")).conversations
            assert [u.emotion for u in talk.utterances] == labels


def test_options_for_reading_are_refused_for_an_index(sample):
    assert "--emotion has no use" in refusal("adapt-model", "features.h5", "-o", "new", "--emotion", "joy=glee")
