"""Whole commands, start-up included, on small and large inputs."""

import os
import re
import subprocess
import sysconfig
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from bench.inputs import copies
from bench.measure import apart, busy_core, timed
from emocause.data import official
from emocause.data.corpus import Conversation, rows, splits
from emocause.data.storage.index import read_index
from emocause.data.storage.preprocessing import FRAMES
from emocause.pipeline.import_features import import_features

SMALL_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
EPOCHS = {"emotion": 60, "candidate": 40, "pairing": 40}
START_UPS, BUSY_FITS = 9, 5


def run(title: str, command: str, *arguments: object, log: Path | None = None, **environment: str) -> list[str]:
    started = time.perf_counter()
    words = [str(Path(sysconfig.get_path("scripts"), command)), *map(str, arguments)]
    with open(log or os.devnull, "w") as stderr:
        process = subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=stderr, env=os.environ | environment)
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, words
    line = [title, f"{time.perf_counter() - started:.2f}", f"{usage.ru_maxrss / 1024:.0f}"]
    print(*line, sep=" | ", flush=True)
    return line


def _add_random_media_stores(path: Path) -> None:
    """Of the default encoders' sizes. Training takes as long on noise."""
    count, random = len(list(rows(read_index(path).conversations))), np.random.default_rng(0)
    for modality, shape in (("audio", (3, 768)), ("video", (FRAMES, 384))):
        np.save(path.with_name("noise.npy"), random.standard_normal((count, *shape), np.float32))
        import_features(path, path.with_name("noise.npy"), name=modality, modality=modality)


def write_splits(conversations: Sequence[Conversation], folder: Path) -> Path:
    folder.mkdir()
    for split in splits(conversations):
        members = [c for c in conversations if c.split == split]
        (folder / f"{split}.json").write_text(official.dumps(members, 1, gold=True), "utf-8")
    return folder


def tuning(conversations: Sequence[Conversation]) -> list[list[str]]:
    """One epoch on an eighth of train."""
    with tempfile.TemporaryDirectory() as folder:
        corpus, index = write_splits(conversations[::8], Path(folder, "corpus")), Path(folder, "features.h5")
        run("", "extract-features", corpus, "-o", index, "--prepare")
        options = [index, "--encoder", "FacebookAI/roberta-large", "--epochs", 1, "-o"]
        return [
            run("tune-encoder, roberta-large", "tune-encoder", *options, Path(folder, "whole")),
            run("the same, with --rank 16", "tune-encoder", *options, Path(folder, "adapter"), "--rank", 16),
        ]


def training(conversations: Sequence[Conversation]) -> list[list[str]]:
    with tempfile.TemporaryDirectory() as folder:
        corpus = write_splits(conversations, Path(folder, "corpus"))
        index, options = Path(folder, "features.h5"), ["-o", Path(folder, "model")]
        lines = [run("extract-features, ECF's text", "extract-features", corpus, "-o", index)]
        lines.append(run("the same again, with nothing to do", "extract-features", corpus, "-o", index))
        apart(_add_random_media_stores, index)  # or this process's peak would pass on to every later command
        lines.append(run("fit-stages, ECF, three modalities and spans", "fit-stages", index, *options))
        with busy_core():
            lines += _medians(
                BUSY_FITS,
                partial(run, "the same, beside a busy process", "fit-stages", index, *options),
                partial(run, "the same, with one thread", "fit-stages", index, *options, OMP_NUM_THREADS="1"),
            )
        paper, log = ["--system", "bilstm", "--paper-settings", "--epochs", 1], Path(folder, "log")
        lines.append(
            run("fit-stages, bilstm with --paper-settings, one epoch", "fit-stages", index, *options, *paper, log=log)
        )
        epoch = dict(re.findall(r"(\w+): [\d,]+ steps in ([\d.]+) s", log.read_text()))
        whole = sum(float(epoch[stage]) * epochs for stage, epochs in EPOCHS.items())
        return [*lines, ["the same, scaled up to its 60, 40 and 40 epochs", f"{whole:.0f}", ""]]


def _api_seconds() -> float:
    from emocause.pipeline.api import Predictor

    model, turns = (
        Predictor(),
        [("Ana", "I cannot believe that you sold my bicycle!"), ("Ben", "I am sorry.")] * 5,
    )
    return min(timed(lambda: model.predict(turns)).seconds for _ in range(5))


def _medians(count: int, *runs: Callable[[], list[str]]) -> list[list[str]]:
    """Of several runs of each, taken in turn. Single runs may differ by half."""
    rounds = [[once() for once in runs] for _ in range(count)]
    return [sorted(lines, key=lambda line: float(line[1]))[count // 2] for lines in zip(*rounds)]


def _start_up(chat: Path) -> list[list[str]]:
    return _medians(
        START_UPS,
        partial(run, "import torch", "python", "-c", "import torch"),
        partial(run, "predict-pairs, one conversation of 10 utterances", "predict-pairs", chat),
    )


def width(corpus: Sequence[Conversation]) -> list[list[str]]:
    lines = [run("predict-pairs --help", "predict-pairs", "--help")]
    said = [f"{u.speaker}: {u.text}" for _, u in rows(corpus)]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "chat.txt").write_text("\n".join(said[:10]), "utf-8")
        lines += _start_up(folder / "chat.txt")
        for count in (500, 2000):
            (folder / "chat.txt").write_text("\n".join(said[:count]), "utf-8")
            title = f"predict-pairs, one conversation of {count:,} utterances"
            lines.append(run(title, "predict-pairs", folder / "chat.txt"))
        (folder / "long.txt").write_text(f"Ana: {' '.join(u.text for _, u in rows(corpus))[:20_000]}", "utf-8")
        lines.append(run("predict-pairs, one utterance of 20,000 characters", "predict-pairs", folder / "long.txt"))
        lines.append(["Predictor.predict, 10 utterances, once loaded", f"{apart(_api_seconds):.2f}", ""])
        for times in (1, 10):
            many = copies(corpus, times)
            (folder / "gold.json").write_text(official.dumps(many, 1, gold=True), "utf-8")
            (folder / "pred.json").write_text(official.dumps(many, 1), "utf-8")
            lines.append(run(f"score-pairs, {times} × ECF", "score-pairs", folder / "gold.json", folder / "pred.json"))
    return lines


def tenfold(corpus: Sequence[Conversation]) -> list[list[str]]:
    """With a small encoder, so that whatever grows faster than the input would show."""
    lines = []
    for times in (1, 10):
        with tempfile.TemporaryDirectory() as name:
            gold, index, model = (Path(name, file) for file in ("gold.json", "features.h5", "model"))
            gold.write_text(official.dumps(copies(corpus, times), 1, gold=True), "utf-8")
            steps: dict[str, list[object]] = {
                "extract-features": [gold, "-o", index, "--modality", "text", "--encoder", SMALL_ENCODER],
                "fit-stages": [index, "-o", model, "--members", 1],
                "predict-pairs": [index, "--model", model],
            }
            for command, arguments in steps.items():
                lines.append(run(f"{command}, {times} × ECF, MiniLM", command, *arguments))
    return lines


def episode(recording: Path, seconds: float) -> list[list[str]]:
    """As many cuts as ECF takes from an episode, and then three times as many."""
    lines = []
    for cuts in (60, 180):
        with tempfile.TemporaryDirectory() as folder:
            table = Path(folder, "cuts.csv")
            starts = np.linspace(0, seconds - 4, cuts)
            table.write_text(
                "media,start,end\n" + "".join(f"{recording.absolute()},{t:.2f},{t + 3.2:.2f}\n" for t in starts)
            )
            title = f"extract-features, audio and video, {cuts} cuts of a {seconds / 60:.0f}-minute episode"
            lines.append(run(title, "extract-features", table, "-o", Path(folder, "features.h5")))
    return lines
