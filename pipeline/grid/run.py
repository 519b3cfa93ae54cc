"""Running a whole grid, and writing its tables."""

import csv
import io
import statistics
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from emocause.data.corpus import Conversation, rows, select, splits
from emocause.data.storage.index import Index, read_index
from emocause.data.storage.store import open_store
from emocause.eval import bootstrap
from emocause.eval.metrics import label_tally
from emocause.eval.tables import table
from emocause.pipeline.grid.cells import Result, run_cell, variant_identity, variants
from emocause.runtime.errors import InputError
from emocause.runtime.files import write_file
from emocause.train.selection import labels_stores
from emocause.train.systems import SYSTEMS

_RATES = {"P": "precision", "R": "recall", "F1": "f1"}
_COLUMNS = {
    f"{stage} {short}": (stage, rate) for stage in ("emotion", "candidate", "pairing") for short, rate in _RATES.items()
}
_COLUMNS |= {f"{stage} F1": (stage, "f1") for stage in ("pairs", "micro", "strict", "proportional")}
_NAMES = ["system", "stores", "settings"]
_OPENINGS = {
    "stages.csv": b"system,stores,",
    "tests.csv": b"system,stores,",
    "emotions.csv": b"store,runs,",
    "tables.md": b"## Stages and pairs",
}
type Runs = Mapping[Any, Sequence[Mapping[str, float]]]
"""For each row of a table, by the cells that name it, the figures of each seed."""


def run_grid(
    features: str | Path,
    output: str | Path = "grid",
    *,
    systems: Sequence[str] = (),
    use: Sequence[str] = (),
    sweep: Mapping[str, Sequence[Any]] | None = None,
    seeds: Sequence[int] = (0,),
    baseline: int = 1,
    split: str | None = None,
    epochs: int | None = None,
    paper_settings: bool = False,
    device: str = "auto",
) -> str:
    """Writes the tables as Markdown and CSV, and returns the Markdown.

    Each of `use` is stores joined by "+". `sweep` gives the values to try for each setting. `baseline` is the row,
    counted from 1, that the others are tested against.
    """
    index, folder = read_index(Path(features)), Path(output)
    _check_destination(folder)
    split = split or ("test" if "test" in splits(index.conversations) else "dev")
    gold = select(index.conversations, [split], features)
    if not any(u.emotion for _, u in rows(gold)):
        raise InputError(f'{features}: split "{split}" has no labels to score. Set --split to one that has.')
    compared = variants(index, systems or list(SYSTEMS), use, sweep or {}, epochs, paper_settings)
    if not 1 <= baseline <= len(compared):
        raise InputError(f"--baseline {baseline} is not a row of this grid, which has {len(compared)}.")
    # First, so that a missing store shows before any training.
    identities = [variant_identity(variant, index, split) for variant in compared]
    results = {
        variant.names: [run_cell(variant, seed, identity, index, gold, folder, device) for seed in dict.fromkeys(seeds)]
        for variant, identity in zip(compared, identities)
    }

    stages = {names: [_columns(result) for result in runs] for names, runs in results.items()}
    sections = {"Stages and pairs, weighted": _means(folder / "stages.csv", _NAMES, stages)}
    if len(results) > 1:
        names = compared[baseline - 1].names
        sections[f"Weighted F1 against {' '.join(filter(None, names))}"] = _tests(folder / "tests.csv", results, names)
    if emotions := {(name,): [found] for name in labels_stores(index) if (found := _by_emotion(index, name, gold))}:
        sections["Language models' F1 by emotion"] = _means(folder / "emotions.csv", ["store"], emotions)
    text = "\n".join(f'## {title}, on the split "{split}"\n\n{body}\n' for title, body in sections.items())
    write_file(folder / "tables.md", text)
    return text


def _check_destination(folder: Path) -> None:
    for name, opening in _OPENINGS.items():
        if (folder / name).exists() and not (folder / name).read_bytes().startswith(opening):
            raise InputError(f"{folder / name} is not a table of run-grid's, and would be lost. Give -o another name.")


def _columns(result: Result) -> dict[str, float]:
    return {
        name: getattr(result.figures[stage], rate)
        for name, (stage, rate) in _COLUMNS.items()
        if stage in result.figures
    }


def _by_emotion(index: Index, name: str, gold: Sequence[Conversation]) -> dict[str, float]:
    """A row that the model failed to label counts as wrong."""
    store = open_store(index, name, gold)
    if not store.good.any():
        return {}
    labels = store.recipe.labels
    answers = np.where(store.good, np.array(labels)[store.features()[:, 0].argmax(1)], "")
    compared = [(u.emotion, str(answer)) for (_, u), answer in zip(rows(gold), answers) if u.emotion]
    tally = label_tally([compared], list(dict.fromkeys([*labels, *(label for both in compared for label in both)])))
    scores = {label: tally.by_label[label].f1 for label in labels}
    return scores | {"macro": statistics.mean(scores.values()), "weighted": tally.weighted.f1}


def _means(path: Path, names: Sequence[str], runs: Runs) -> str:
    """Write means and standard deviations as CSV, and return them as Markdown."""
    columns = max((list(seeds[0]) for seeds in runs.values()), key=len)
    exact: list[list[object]] = [[*names, "runs", *(name for column in columns for name in (column, f"{column} sd"))]]
    shown = []
    for key, seeds in runs.items():
        samples = [[seed[column] for seed in seeds if column in seed] for column in columns]
        figures = [(statistics.mean(s) if s else None, statistics.stdev(s) if len(s) > 1 else None) for s in samples]
        exact.append([*key, len(seeds), *("" if x is None else f"{x:.6f}" for both in figures for x in both)])
        shown.append([*key, *(" ± ".join(f"{x:.3f}" for x in both if x is not None) for both in figures)])
    _write_csv(path, exact)
    return table([*names, *columns], shown)


def _tests(path: Path, results: Mapping[tuple[str, str, str], Sequence[Result]], baseline: tuple[str, str, str]) -> str:
    lines = []
    for names, runs in results.items():
        if names != baseline:
            test = bootstrap.compare_runs([run.tally for run in results[baseline]], [run.tally for run in runs])
            lines.append(
                [*names, *(f"{value:+.4f}" for value in (test.difference, *test.interval)), f"{test.p_value:.3f}"]
            )
    header = [*_NAMES, "difference", "2.5%", "97.5%", "p"]
    _write_csv(path, [header, *lines])
    return table(header, lines)


def _write_csv(path: Path, lines: Sequence[Sequence[object]]) -> None:
    buffer = io.StringIO()
    csv.writer(buffer).writerows(lines)
    write_file(path, buffer.getvalue())
