"""Whatever happens to a run, the next ends with the store of an undisturbed one."""

import os
import random
import resource
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from support import assert_same_store, program, read_rows, run, run_json, wait_until, write_rows

KILLS = int(os.environ.get("EMOCAUSE_TEST_KILLS", 4))
# The command itself, saving many times a second so that a kill is likely to land in a write.
EAGER = """
from emocause.data.storage import parts
from emocause.cli.extract_features import main
parts.SAVE_SECONDS = 0.02
main()
"""


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("undisturbed")
    rows = [
        row | {"conversation": f"{row['conversation']}{copy}", "start": float(row["start"]) + copy / 100}
        for copy in range(5)
        for row in read_rows()
    ]
    options = [write_rows(folder / "t.csv", rows), "--modality", "audio", "--encoder", "raw"]
    run("extract-features", *options, "-o", folder / "features.h5")
    return list(map(str, options)), folder / "features.audio.h5"


def heed_ctrl_c():
    """A shell's background jobs ignore it, and so would their children."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def start(options, **settings):
    command = [sys.executable, "-c", EAGER, *options]
    return subprocess.Popen(
        command, start_new_session=True, preexec_fn=heed_ctrl_c, stderr=subprocess.PIPE, text=True, **settings
    )


def parts():
    return set(Path("features.audio.parts").glob("*.h5"))


def under_way(process, before=frozenset()):
    wait_until(lambda: parts() - before or process.poll() is not None)
    return process


def finish(undisturbed):
    log = run("extract-features", *undisturbed[0]).stderr
    assert_same_store("features.audio.h5", undisturbed[1], tolerance=0)
    assert not parts()
    return log


def test_kill_9_at_random_moments(undisturbed):
    moments = random.Random(0)
    for _ in range(KILLS):
        process = under_way(start(undisturbed[0]), parts())
        time.sleep(moments.uniform(0, 1.2))
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.communicate()
        if Path("features.audio.h5").exists():  # it got as far as publishing: check that, and begin again
            finish(undisturbed)
            os.remove("features.audio.h5")
    finish(undisturbed)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_to_the_group_saves_the_work_and_blames_no_clip(undisturbed, number):
    process = under_way(start(undisturbed[0]))
    os.killpg(process.pid, number)
    log = process.communicate()[1]
    assert (process.returncode, "Traceback" in log) == (128 + number, False), log
    store = run_json("inspect-features", "features.h5", "--json")["stores"]["audio"]
    assert (store["good"] > 0, store["failed"]) == (True, 0)
    assert f"audio: {store['to_do']:,} utterances" in finish(undisturbed)


def test_a_killed_worker_costs_no_row(undisturbed):
    process = under_way(start(undisturbed[0]))
    workers = [child for child in psutil.Process(process.pid).children() if "LokyProcess" in " ".join(child.cmdline())]
    workers[0].kill()
    assert "1,000 good" in process.communicate()[1]
    assert_same_store("features.audio.h5", undisturbed[1], tolerance=0)


def test_the_same_command_twice_at_once(undisturbed):
    for process in [start(undisturbed[0]) for _ in range(2)]:
        log = process.communicate()[1]
        assert process.returncode == 0, log
    finish(undisturbed)


@pytest.mark.parametrize(("megabytes", "saved"), [(2, False), (80, True)])
def test_running_out_of_room_loses_nothing_that_was_saved(undisturbed, megabytes, saved):
    def little_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (megabytes * 2**20, megabytes * 2**20))

    command = [program("extract-features"), *undisturbed[0]]
    result = subprocess.run(command, preexec_fn=little_room, capture_output=True, text=True)
    assert (result.returncode, "Traceback" in result.stderr) == (1, False), result.stderr
    assert result.stderr.splitlines()[-1].startswith("Error: features.audio.")
    assert not list(Path().rglob("*.tmp"))
    assert ("utterances in" not in finish(undisturbed)) == saved
