import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from made_media import number_in, numbered, tone, write_media
from PIL import Image
from support import SAMPLE, assert_same_store, dataset, read_rows, refusal, run, run_json, snapshot, write_rows

from emocause.data.corpus import Clip, Conversation, Utterance
from emocause.data.storage.recipe import Recipe
from emocause.data.storage.units import units
from emocause.extract.batching import encode_units
from emocause.extract.encoders.base import Encoder
from emocause.extract.shards import Shard
from emocause.runtime.devices import runtimes

RAW_VIDEO = ["--modality", "video", "--encoder", "raw"]
RAW_AUDIO = ["--modality", "audio", "--encoder", "raw"]


def clip_showing(path, number):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    return write_media(path, 4, draw=lambda _: numbered(number))


def shown():
    """The number in each row's first frame, or the status of a row that has none."""
    status = dataset("features.video.h5", "status")
    return [["", "absent", "failed"][s] or number_in(row[0]) for s, row in zip(status, dataset("features.video.h5"))]


def ecf(sources):
    lines = [f"{n} | Ana | neutral | Line {n} . | {source}" for n, source in enumerate(sources, 1)]
    Path("ecf.txt").write_text("\n".join([f"5 {len(lines)}", "", *lines]))
    return "ecf.txt"


def test_the_competitions_clips():
    clip_showing("clips/train/dia5utt1.mp4", 7)
    run("extract-features", ecf(["", ""]), "--media", "clips", *RAW_VIDEO, "--max-failures", 0.5)
    assert shown() == [7, "failed"]
    os.mkdir("wrong")
    assert "holds none of the corpus's media" in refusal("extract-features", "--media", "wrong")


def test_melds_folders_repeat_their_names():
    for number, folder in enumerate(("train_splits", "dev_splits_complete", "output_repeated_splits_test"), 1):
        clip_showing(f"raw/{folder}/dia0_utt0.mp4", number)
    run(
        "extract-features",
        ecf(["test_dia0_utt0", "", "train_dia0_utt0", "dev_dia0_utt0"]),
        "--media",
        "raw",
        *RAW_VIDEO,
    )
    assert shown() == [3, "absent", 1, 2]


def test_episodes_are_cut_by_time():
    os.mkdir("show")
    write_media("show/Show.s01e04.720p.mkv", 200)
    times = ["Friends_S1E4: 00:00:06.000 - 00:00:06.500", "Friends_S1E4: 00:00:02.000 - 00:00:02.500"]
    run("extract-features", ecf(times), "--media", "show", *RAW_VIDEO)
    assert shown() == [150, 50]
    assert dataset("features.video.h5", "frame_times")[0, [0, -1]] == pytest.approx([6, 6.48])
    run("inspect-features", "features.h5", "--frames", "train/5/2")
    assert number_in(np.array(Image.open("frames.png"))[540:, 1030:1210]) == 62


def test_each_split_keeps_its_own_media_folder():
    for number, split in enumerate(("train", "test"), 1):
        clip_showing(f"{split}-clips/a.mp4", number)
        Path(f"{split}.csv").write_text(f"text,media\nIn {split}.,a.mp4\n")
        run(
            "extract-features",
            f"{split}.csv",
            "--media",
            f"{split}-clips",
            "--modality",
            "video",
            "--prepare",
            "--encoder",
            "raw",
        )
    run("extract-features", "--modality", "video")
    assert shown() == [1, 2]


def test_subtitles_never_take_another_films_pictures():
    for number, name in enumerate("abc", 1):
        Path(f"{name}.en.srt").write_text(f"1\n00:00:00,000 --> 00:00:00,100\nFilm {name}.\n")
        clip_showing(f"films/{name}.mp4", number)
    assert 'no recording for the subtitles "b.en"' in refusal(
        "extract-features", "a.en.srt", "b.en.srt", "--media", "films/a.mp4"
    )
    run("extract-features", "a.en.srt", "b.en.srt", "--media", "films", *RAW_VIDEO)
    run("extract-features", "test=c.en.srt", *RAW_VIDEO)
    assert shown() == [1, 2, "absent"]


def test_renumbered_rows_keep_their_features():
    rows = [{"conversation": "c", "media": clip_showing(f"{n}.mp4", n)} for n in range(3)]
    run("extract-features", write_rows("t.csv", rows[1:]), *RAW_VIDEO)
    assert "video: 1 utterances" in run("extract-features", write_rows("t.csv", rows), *RAW_VIDEO).stderr
    assert shown() == [0, 1, 2]


def test_raw_audio_is_the_waveform():
    write_rows("t.csv", [{"media": write_media(f"{s}.wav", audio=tone(s), audio_codec="pcm_f32le")} for s in (1, 2)])
    run("extract-features", "t.csv", *RAW_AUDIO)
    for stored, seconds in zip(dataset("features.audio.h5"), (1, 2), strict=True):
        np.testing.assert_array_equal(stored, tone(seconds))


def test_a_bad_clip_is_one_row_until_it_is_mended():
    write_rows("t.csv", [{"media": clip_showing(f"{n}.mp4", n)} for n in range(4)])
    Path("2.mp4").write_bytes(b"")
    assert "1 of 4 rows failed" in refusal("extract-features", "t.csv", *RAW_VIDEO)
    assert shown() == [0, 1, "failed", 3]
    assert "failed train/2.mp4/1: empty file" in run("inspect-features", "features.h5").stdout
    assert "1 failed (1 empty file)" in run("extract-features", *RAW_VIDEO, "--max-failures", 0.3).stderr
    clip_showing("2.mp4", 9)
    clip_showing("0.mp4", 8)
    assert "video: 2 utterances" in run("extract-features", "--modality", "video").stderr
    assert shown() == [8, 1, 9, 3]


def test_a_moved_folder_needs_no_work_even_without_its_clips():
    os.mkdir("here")
    write_rows("here/t.csv", [{"media": Path(clip_showing(f"here/{n}.mp4", n)).name} for n in range(3)])
    run("extract-features", "here/t.csv", "-o", "here/features.h5", *RAW_VIDEO)
    shutil.copytree("here", "there", copy_function=shutil.copy)
    shutil.rmtree("here")
    os.remove("there/1.mp4")
    log = run("extract-features", "-o", "there/features.h5", "--modality", "video").stderr
    assert "3 good" in log
    assert "utterances in" not in log


def test_only_what_an_edit_touches_is_recomputed(sample):
    rows = read_rows()
    rows[0] |= {"text": rows[0]["text"] + " Honestly."}
    neighbours = sum(row["conversation"] == rows[0]["conversation"] for row in rows)
    before = dataset("features.text.h5")
    run("extract-features", write_rows("t.csv", rows), "--modality", "audio", "--replace")
    assert "extract-features -o features.h5 --modality text" in refusal("fit-stages", "features.h5")
    assert run_json("inspect-features", "features.h5", "--json")["stores"]["text"]["state"] == "stale"
    log = run("extract-features").stderr
    assert [line.split(" in ")[0] for line in log.splitlines() if "utterances in" in line] == [
        f"text: {neighbours} utterances"
    ]
    changed = (dataset("features.text.h5") != before).any((1, 2))
    assert changed.tolist() == [at < neighbours for at in range(len(rows))]
    Path("extra.csv").write_text("text\nOne more.\n")
    assert "text: 1 utterances" in run("extract-features", "new=extra.csv").stderr


def test_a_rerun_changes_nothing_and_loads_no_model(sample):
    run("extract-features")
    before = snapshot()
    script = (
        "import sys; from emocause.pipeline.extract_features import extract; extract(); print('torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"
    assert snapshot() == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--modality", "audio", "--encoder", "prosody"], "Add --overwrite"),
        (["--encoder", "prosody"], "exactly one --modality"),
        (["--modality", "text", "--encoder", "raw"], "does not take text"),
        (["--modality", "text", "--encoder", "./nowhere"], "no such model folder"),
        (["--modality", "text", "--name", "../up"], "cannot name a store"),
        (["--media", "nowhere"], "no such folder"),
        (["--shard", "4/4"], "count from 0"),
        (["-o", "features.text.h5"], "not an emocause index"),
        (["--device", "abacus"], "no device"),
        (["missing.csv"], "no such file"),
        ([SAMPLE, f"again={SAMPLE}"], "also in split"),
    ],
)
def test_bad_requests_harm_nothing(sample, arguments, message):
    run("extract-features")
    before = snapshot()
    assert message in refusal("extract-features", *arguments)
    assert snapshot() == before


def test_another_recipe_replaces_a_store_only_when_asked(sample, tiny):
    run("extract-features", "--modality", "audio", "--encoder", tiny("wavlm"), "--overwrite")
    assert "which the model was trained on" in refusal("predict-pairs", "--model", "model", "features.h5")


def test_shards_of_changing_counts_end_as_one_run(tiny):
    recipe = [SAMPLE, "--modality", "text", "--encoder", tiny("roberta"), "--precision", "fp32"]
    run("extract-features", *recipe, "-o", "whole.h5")
    for shard in ("0/3", "1/2"):
        run("extract-features", *recipe, "--shard", shard)
    assert "unfinished" in refusal("fit-stages", "features.h5")
    left = run_json("inspect-features", "features.h5", "--json")["stores"]["text"]["to_do"]
    assert 0 < left < 50
    assert f"text: {left} utterances" in run("extract-features", "--modality", "text", "--precision", "fp32").stderr
    assert_same_store("features.text.h5", "whole.text.h5")
    assert not Path("features.text.parts").exists()


def test_shards_share_the_cost_evenly():
    lengths = np.random.default_rng(0).lognormal(1, 1, 500)
    utterances = tuple(
        Utterance(str(n), clip=Clip("a", 99.0 * n, 99 * n + s, "d")) for n, s in enumerate(np.sort(lengths))
    )
    every = units([Conversation("train", "c", utterances)], Recipe("audio", "raw", "raw"))
    shares = [Shard(number, 4).take(every, "audio") for number in range(4)]
    assert [unit for share in shares for unit in share] == every
    seconds = [sum(u.clip.end - u.clip.start for unit in share for u in unit.utterances) for share in shares]
    assert max(seconds) < 1.2 * min(seconds)


def test_a_batch_that_runs_out_of_memory_is_halved():
    class Small(Encoder):
        def encode(self, inputs):
            if len(inputs) > 3:
                raise torch.OutOfMemoryError
            return [[float(text)] for text in inputs]

    recipe = Small().recipe
    every = units([Conversation("train", "c", tuple(Utterance(str(n), text=str(n)) for n in range(20)))], recipe)
    found = [row for rows in encode_units(every, Small(), runtimes("cpu")) for row in rows]
    assert {row.entry.key[2]: row.arrays["features"].item() for row in found} == {str(n): n for n in range(20)}


def test_a_store_cut_short_is_refused(sample):
    os.truncate("features.audio.h5", os.path.getsize("features.audio.h5") // 2)
    assert "features.audio.h5 is cut short" in refusal("fit-stages", "features.h5")


def test_a_dry_run_forecasts_and_writes_nothing(tiny):
    rows = read_rows()
    rows[0]["media"] = "lost.mp4"
    command = ["extract-features", write_rows("t.csv", rows), "--modality", "text", "--encoder", tiny("roberta")]
    forecast = run(*command, "--dry-run").stdout
    assert os.listdir() == ["t.csv"]
    assert "| 200 " in forecast
    assert "lost.mp4" in forecast
    run(*command)
    assert "| 0 " in run(*command, "--dry-run").stdout


def test_subtitles_of_one_name_each_keep_their_own_recording():
    for number, month in enumerate(["jan", "feb", "mar"], 1):
        clip_showing(f"calls/{month}/call.mp4", number)
        Path(f"calls/{month}/call.srt").write_text(f"1\n00:00:00,000 --> 00:00:00,100\nIt is {month}.\n")
    run("extract-features", "calls/jan/call.srt", "--media", "calls/jan/call.mp4", *RAW_VIDEO)
    run("extract-features", "calls/feb/call.srt", "--media", "calls", *RAW_VIDEO)
    run("extract-features", "calls/mar/call.srt", *RAW_VIDEO)
    assert shown() == [1, 2, "absent"]
