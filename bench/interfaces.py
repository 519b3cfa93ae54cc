"""The work around the encoders, through its command and through the API, on a small and a large corpus.

The features are noise, so that no encoder hides the rest. The API's time leaves out importing it.
"""

import tempfile
from collections.abc import Callable, Sequence
from contextlib import chdir
from pathlib import Path
from typing import Any

import numpy as np

from bench.commands import run, write_splits
from bench.measure import apart, timed
from emocause.data.corpus import Conversation, rows

HEADER = ["work", "command, small", "API, small", "command, large", "API, large"]
_SMALL = 70  # takes every so many conversations


def _predicting(output: str) -> tuple[str, Callable[[Any], object]]:
    def call(api: Any) -> None:
        api.save_predictions(api.Predictor("model").predict_file("features.h5", "train"), output)

    return f"predict-pairs features.h5 --model model --split train -o {output}", call


def _grid(api: Any) -> None:
    api.run_grid("features.h5", systems=["joint"], epochs=1, sweep={"learning_rate": [0.001, 0.002]})


def _comparison(api: Any) -> None:
    api.score("features.h5", "out.json").compare(api.score("features.h5", "out.json"))


# In order, since each uses what those before it wrote.
_WORK: dict[str, tuple[str, Callable[[Any], object]]] = {
    "indexing JSON": ("extract-features corpus --prepare", lambda api: api.extract("corpus", prepare=True)),
    "importing features": (
        "import-features features.h5 noise.npy --name text --modality text",
        lambda api: api.import_features("features.h5", "noise.npy", name="text", modality="text"),
    ),
    "fitting, one epoch": ("fit-stages features.h5 --epochs 1", lambda api: api.fit("features.h5", epochs=1)),
    "a sweep of two such fits": (
        "run-grid features.h5 --system joint --epochs 1 --set learning_rate=0.001,0.002",
        _grid,
    ),
    "adapting": (
        "adapt-model features.h5 --model model -o adapted",
        lambda api: api.adapt_model("features.h5", "adapted", model="model"),
    ),
    "causes of given emotions": (
        "predict-pairs features.h5 --model model --split train --given-emotions",
        lambda api: api.Predictor("model").predict_file("features.h5", "train", given_emotions=True),
    ),
    **{f"predicting to .{kind}": _predicting(f"out.{kind}") for kind in ("json", "csv", "xlsx", "html")},
    "indexing that workbook": (
        "extract-features out.xlsx -o workbook.h5 --prepare",
        lambda api: api.extract("out.xlsx", "workbook.h5", prepare=True),
    ),
    "comparing two predictions": ("score-pairs features.h5 out.json out.json", _comparison),
}


def _through_the_api(title: str) -> float:
    from emocause.pipeline import api

    return timed(lambda: _WORK[title][1](api)).seconds


def _seconds(conversations: Sequence[Conversation], by_command: bool) -> list[str]:
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        write_splits(conversations, Path("corpus"))
        count = len(list(rows(conversations)))
        np.save("noise.npy", np.random.default_rng(0).standard_normal((count, 3, 768), np.float32))
        if by_command:
            return [run(title, *command.split())[1] for title, (command, _) in _WORK.items()]
        return [f"{apart(_through_the_api, title):.2f}" for title in _WORK]


def interfaces(corpus: Sequence[Conversation]) -> list[list[str]]:
    """Seconds, under `HEADER`."""
    columns = [_seconds(some, by_command) for some in (corpus[::_SMALL], corpus) for by_command in (True, False)]
    return [list(line) for line in zip(_WORK, *columns)]
