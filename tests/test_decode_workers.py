import os
import signal
import time
from pathlib import Path

import numpy as np
import pytest
from support import wait_until

from emocause.data.corpus import Clip
from emocause.extract.media.clips import Undecoded
from emocause.extract.media.pictures import Frames
from emocause.extract.media.workers import WorkerError, decode_all


@pytest.mark.slow
def test_a_decoder_that_hangs_or_crashes_fails_one_clip():
    def reader(clip):
        if clip.path == "hangs":
            time.sleep(600)
        if clip.path == "crashes" or (clip.path == "killed once" and not os.path.exists("was killed")):
            Path("was killed").touch() if clip.path == "killed once" else None
            os.kill(os.getpid(), signal.SIGKILL)
        return clip.path

    names = ["a", "crashes", "d", "hangs", "i", "killed once", "z"]
    results = dict(decode_all([Clip(name) for name in names], reader, workers=2, time_limit=4))
    failed = {"crashes": Undecoded("decoder crashed"), "hangs": Undecoded("decoder hung")}
    assert results == {at: failed.get(name, name) for at, name in enumerate(names)}


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP])
def test_a_worker_that_is_lost_in_the_middle_of_a_reply_costs_nothing(number):
    def reader(clip):
        Path(clip.path).touch()
        return os.getpid(), np.full(5_000_000, ord(clip.path), np.uint8)

    decoded = decode_all([Clip(name) for name in "abcd"], reader, workers=1, time_limit=4)
    _, (worker, _) = next(decoded)
    wait_until(Path("d").exists)
    os.kill(worker, number)
    assert [(len(values), chr(values.min()), chr(values.max())) for _, (_, values) in decoded] == [
        (5_000_000, name, name) for name in "bcd"
    ]


def test_a_bug_in_a_worker_shows_with_its_traceback():
    def faulty_reader(clip):
        return clip.no_such_field

    with pytest.raises(WorkerError, match=r"(?s)a\.mp4.*in faulty_reader.*AttributeError.*no_such_field"):
        list(decode_all([Clip("a.mp4")], faulty_reader, workers=1))


def test_a_worker_that_cannot_start_is_no_bad_clip(capfd):
    class NeedsAMissingModule:
        def __reduce__(self):
            return __import__, ("no_such_module",)

    with pytest.raises(WorkerError, match="could not start"):
        list(decode_all([Clip("a.mp4")], NeedsAMissingModule(), workers=1))
    assert "no_such_module" in "".join(capfd.readouterr())


def test_arrays_arrive_whole_and_writable_in_an_order_that_timing_does_not_change():
    def reader(clip):
        time.sleep(0.2 * (clip.path == "0"))
        pictures = np.random.default_rng(int(clip.path)).integers(0, 256, (16, 224, 224, 3), np.uint8)
        return Frames(pictures, np.arange(32)[::2], np.zeros(0))

    clips = [Clip(str(number)) for number in range(6)]
    decoded = list(decode_all(clips, reader, workers=2))
    assert [at for at, _ in decoded] == list(range(6))
    for at, frames in decoded:
        assert np.array_equal(frames.pictures, reader(clips[at]).pictures)
        assert frames.order.tolist() == list(range(0, 32, 2))
        assert frames.pictures.flags.writeable
