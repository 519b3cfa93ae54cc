"""`import-features`. Each row's values hold its own number, so a wrong join shows."""

import os
import pickle
from pathlib import Path

import h5py
import numpy as np
import pandas
import pytest
from support import SHARED, needs_shared, refusal, run, run_json, snapshot, write_rows

from emocause.data.storage.index import read_index
from emocause.data.storage.store import open_store
from emocause.pipeline import api

KEYS = [f"{split}/{talk}/{n}" for split, talk in (("train", "a"), ("train", "b"), ("test", "c")) for n in (1, 2)]
VALUES = np.arange(6)[:, None] + np.array([0, 0.25, 0.5])
IMPORT = ["import-features", "features.h5", "--name", "mine", "--modality", "audio"]


@pytest.fixture
def index(tiny):
    rows = [dict(zip(("split", "conversation", "utterance"), key.split("/"))) for key in KEYS]
    rows = [row | {"text": f"Line {at}.", "media": f"clips/take{at}.wav"} for at, row in enumerate(rows)]
    run("extract-features", write_rows("t.csv", rows), "--modality", "text", "--encoder", tiny("roberta"))


def npz(arrays):
    np.savez("f.npz", **arrays)
    return "f.npz"


def hdf5(arrays):
    with h5py.File("f.h5", "w") as file:
        file.update(arrays)
    return "f.h5"


def by_clip(arrays):
    return {f"take{KEYS.index(key)}": values for key, values in arrays.items()}


def folder(arrays):
    os.mkdir("f")
    for name, values in by_clip(arrays).items():
        np.save(f"f/{name}.npy", values)
    return "f"


def spaced(arrays):
    Path("f.txt").write_text("".join(f"{name} {' '.join(map(str, row))}\n" for name, row in by_clip(arrays).items()))
    return "f.txt"


def from_a_german_spreadsheet(arrays):
    lines = [f"{name}.wav;" + ";".join(map(str, row)).replace(".", ",") for name, row in by_clip(arrays).items()]
    Path("f.csv").write_bytes("\r\n".join(["clip;a;b;c", *lines, ";;;"]).encode("utf-8-sig"))
    return "f.csv"


@pytest.mark.parametrize("save", [npz, hdf5, folder, spaced, from_a_german_spreadsheet])
def test_rows_are_joined_by_name_and_a_gap_is_absent(index, save):
    run(*IMPORT, save({KEYS[at]: VALUES[at] for at in (5, 0, 3, 1, 4)}))
    found = api.open_features("features.h5", "mine")
    assert found.good.tolist() == [True, True, False, True, True, True]
    assert found.values[found.good, 0].tolist() == VALUES[found.good].tolist()


def test_one_array_is_taken_in_the_indexs_order(index):
    np.save("all.npy", VALUES)
    run(*IMPORT, "all.npy")
    assert api.open_features("features.h5", "mine", "test").values[:, 0].tolist() == VALUES[4:].tolist()
    np.save("few.npy", VALUES[:5])
    assert "has 5 rows and features.h5 has 6 utterances" in refusal(*IMPORT, "few.npy", "--overwrite")


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({key[:-1] + str(int(key[-1]) - 1): VALUES[0] for key in KEYS}, "3 of 6 names match no utterance"),
        ({f"x{at}": VALUES[0] for at in range(4)}, "4 of 4 names match no utterance"),
        (dict(zip(KEYS, [*VALUES[:5], np.ones(4)])), "5 of width 3, 1 of width 4"),
        ({KEYS[0]: VALUES[0], "take0": VALUES[1]}, "are both train/a/1"),
        ({KEYS[0]: np.array(["joy"])}, "does not hold numbers"),
    ],
)
def test_a_mismatch_is_refused_and_writes_nothing(index, arrays, message):
    file = npz(arrays)
    before = snapshot()
    assert message in refusal(*IMPORT, file)
    assert snapshot() == before


class Trap:
    def __reduce__(self):
        return os.mkdir, ("unpickled",)


def test_nothing_is_unpickled(index):
    Path("f.pkl").write_bytes(pickle.dumps(Trap()))
    np.save("f.npy", np.array([Trap()] * 6))
    for file in ("f.pkl", "f.npy", npz({KEYS[0]: np.array([Trap()])})):
        assert "pickle" in refusal(*IMPORT, file)
    assert not Path("unpickled").exists()


def test_other_features_replace_a_store_only_when_asked(index):
    run(*IMPORT, npz(dict(zip(KEYS, VALUES))))
    run(*IMPORT, "f.npz")
    assert "Add --overwrite" in refusal(*IMPORT, npz(dict(zip(KEYS, -VALUES))))
    assert "Add --overwrite" in refusal(
        "import-features", "features.h5", "f.npz", "--name", "text", "--modality", "text"
    )


def test_imported_features_are_learned_from_and_survive_extraction(sample):
    text = api.open_features("features.h5")
    np.save("all.npy", np.eye(7)[text.labels])
    run("import-features", "features.h5", "all.npy", "--name", "audio", "--modality", "audio", "--overwrite")
    assert "It is left as it is" in run("extract-features").stderr
    run("fit-stages", "features.h5", "--use", "audio", "--members", 1)
    run("predict-pairs", "features.h5", "--model", "model", "-o", "p.json")
    assert run_json("score-pairs", "features.h5", "p.json", "--json")["emotion_accuracy"] == 1


@needs_shared
def test_melds_faces_reach_ecfs_rows(tiny):
    run("fetch-ecf", "ecf", "--from", SHARED / "ecf/upstream")
    run("extract-features", "ecf", "--prepare", "--modality", "text", "--encoder", tiny("roberta"))
    run(*IMPORT, *(SHARED / "corpora/meld-faces").iterdir())
    found = api.open_features("features.h5", "mine", "dev")
    part, _, clip = found.corpus[0].utterances[0].media.meld.partition("_")
    lines = (SHARED / f"corpora/meld-faces/{part}.txt").read_text().splitlines()
    cells = next(cells for cells in map(str.split, lines) if cells[0].removesuffix(".mp4") == clip)
    assert found.values[0, 0].tolist() == pytest.approx(list(map(float, cells[1:])))
    assert found.good.mean() > 0.95


def test_clips_that_are_named_by_numbers_are_joined_by_name(tiny):
    rows = [{"conversation": "c", "text": f"Line {n}.", "media": f"{n}.wav"} for n in (101, 102)]
    run("extract-features", write_rows("t.csv", rows), "--modality", "text", "--encoder", tiny("roberta"))
    Path("f.csv").write_text("clip,x,y\n102,2,2\n101,1,1\n")
    run(*IMPORT, "f.csv")
    assert api.open_features("features.h5", "mine").values.tolist() == [[[1, 1]], [[2, 2]]]


def imported():
    store = open_store(read_index(Path("features.h5")), "mine")
    return store.features()[:, 0], store.good


def test_a_split_may_go_by_its_other_name_but_not_by_a_wrong_one(tiny):
    rows = [{"split": split, "conversation": "a", "utterance": "1", "text": split} for split in ("train", "valid")]
    run("extract-features", write_rows("t.csv", rows), "--modality", "text", "--encoder", tiny("roberta"))
    assert "held/a/1" in refusal(*IMPORT, npz({"train/a/1": VALUES[0], "held/a/1": VALUES[1]}))
    run(*IMPORT, npz({"train/a/1": VALUES[0], "valid/a/1": VALUES[1]}))
    assert np.array_equal(imported()[0], VALUES[:2])


def test_files_that_a_shell_listed_are_named_as_in_their_folder(index):
    run(*IMPORT, *Path(folder(dict(zip(KEYS, VALUES)))).iterdir())
    assert np.array_equal(imported()[0], VALUES)


@pytest.mark.parametrize("with_names", [True, False])
def test_a_table_from_pandas(index, with_names):
    pandas.DataFrame(VALUES, KEYS).to_csv("f.csv", index=with_names)
    run(*IMPORT, "f.csv")
    assert np.array_equal(imported()[0], VALUES)


def test_a_frame_of_nan_is_left_out_of_a_sequences_mean(index):
    gap = np.full(3, np.nan)
    run(*IMPORT, npz({KEYS[0]: VALUES[:1], KEYS[1]: [VALUES[0], gap, VALUES[2]], KEYS[2]: [gap, gap]}))
    values, good = imported()
    assert np.array_equal(values[:2], VALUES[:2])
    assert good[:3].tolist() == [True, True, False]
