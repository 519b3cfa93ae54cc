"""Running the commands, and reading what they leave."""

import csv
import json
import shutil
import sysconfig
import time
from importlib.metadata import entry_points
from pathlib import Path

import h5py
import numpy as np
import pytest
from click.testing import CliRunner

ROOT = Path(__file__).parents[1]
SAMPLE = ROOT / "data" / "sample" / "dialogues.csv"
SHARED = ROOT.parent / "shared"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="needs the licensed corpora in ../shared")


def needs(*programs):
    return pytest.mark.skipif(not all(map(shutil.which, programs)), reason=f"needs {', '.join(programs)}")


def program(name):
    return str(Path(sysconfig.get_path("scripts"), name))


def _invoke(name, arguments):
    (command,) = entry_points(group="console_scripts", name=name)
    return CliRunner().invoke(command.load(), list(map(str, arguments)), catch_exceptions=False)


def run(name, *arguments):
    result = _invoke(name, arguments)
    assert result.exit_code == 0, result.output
    return result


def run_json(name, *arguments):
    return json.loads(run(name, *arguments).stdout)


def refusal(name, *arguments):
    """The one message of a command that must fail. Any other exception fails the test."""
    result = _invoke(name, arguments)
    assert result.exit_code != 0, result.output
    assert result.stderr.count("Error: ") == 1
    return result.stderr.partition("Error: ")[2]


def read_rows(path=SAMPLE):
    """A table's rows, with media paths that hold wherever they are written again."""
    with open(path, encoding="utf-8", newline="") as file:
        return [row | {"media": str(Path(path).parent / row["media"])} for row in csv.DictReader(file)]


def write_rows(path, rows, without=()):
    with open(path, "w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, [name for name in rows[0] if name not in without], extrasaction="ignore")
        writer.writeheader()
        writer.writerows(rows)
    return path


def dataset(path, name="features"):
    with h5py.File(path, locking=False) as file:
        return file[name].asstr()[:].tolist() if name.startswith("rows/") else file[name][:]


def assert_same_store(ours, theirs, tolerance=1e-4):
    for name in ("rows/conversation", "rows/utterance", "rows/fingerprint", "rows/reason"):
        assert dataset(ours, name) == dataset(theirs, name)
    assert dataset(ours, "status").tolist() == dataset(theirs, "status").tolist()
    for a, b in zip(dataset(ours), dataset(theirs), strict=True):
        np.testing.assert_allclose(a, b, atol=tolerance)


def snapshot(folder="."):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
    return found
