"""A damaged file is named at once, and is never trained on or predicted with."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from support import ROOT, refusal, run

from emocause.data.storage.index import read_index
from emocause.data.storage.store import open_store
from emocause.runtime.errors import InputError

BLOCK = 4096


def everything(name):
    """All that the index and a store give to training."""
    index = read_index(Path("features.h5"))
    store = open_store(index, name)
    arrays = [store.read(array) for array in ("features", "words", "calm")]
    held = [np.concatenate(list(values), axis=None).tobytes() for values in arrays if values is not None]
    return index.conversations, store.recipe, [(entry.key, entry.status) for entry in store.entries], held


def check_every_zeroed_block(file, name):
    whole, intact = Path(file).read_bytes(), everything(name)
    blocks = range(0, len(whole), BLOCK)
    refused = 0
    for start in blocks[:: 1 + len(blocks) // 60]:
        Path(file).write_bytes(whole[:start] + bytes(len(whole[start : start + BLOCK])) + whole[start + BLOCK :])
        try:
            found = everything(name)
        except InputError as error:
            assert f"{file} is cut short, damaged" in str(error)
            refused += 1
        else:
            assert found == intact, f"the block at {start} went unnoticed"
    assert refused


@pytest.mark.parametrize("file", ["features.h5", "features.text.h5", "features.video.h5"])
def test_a_zeroed_block_is_refused_unless_nothing_reads_it(sample, file):
    check_every_zeroed_block(file, "video" if "video" in file else "text")


@pytest.mark.parametrize("file", ["features.h5", "features.text.h5", "features.video.h5"])
def test_the_same_in_format_1_which_has_no_checksums(file):
    shutil.copytree(ROOT / "tests/format_1", ".", dirs_exist_ok=True)
    check_every_zeroed_block(file, "video" if "video" in file else "text")


def test_the_commands_name_a_damaged_store(sample):
    with open("features.video.h5", "r+b") as file:
        file.seek(20 * BLOCK)
        file.write(bytes(BLOCK))
    assert "features.video.h5 is cut short, damaged" in refusal("fit-stages", "features.h5")
    assert "features.video.h5 is cut short, damaged" in run("inspect-features", "features.h5").stdout


@pytest.mark.parametrize("zeros", [0, 1000])
def test_weights_that_are_cut_short_or_end_in_zeros_are_refused(sample, zeros):
    weights = next(Path("model").glob("weights-*"))
    size = weights.stat().st_size
    os.truncate(weights, size - 1000)
    os.truncate(weights, size - 1000 + zeros)
    assert "model is damaged" in refusal("predict-pairs", "--model", "model", "features.h5")
