"""`run-grid`: training and scoring systems × stores × seeds, and the papers' two tables."""

import csv
import io
import itertools
import json
import logging
import statistics
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from emocause.data.corpus import Conversation, rows, select, splits
from emocause.data.storage.index import Index, read_index
from emocause.data.storage.parts import Work
from emocause.data.storage.store import open_store
from emocause.eval.metrics import label_tally
from emocause.eval.tables import table
from emocause.extract.job import current_recipe
from emocause.runtime.devices import training_runtime
from emocause.runtime.errors import InputError
from emocause.runtime.files import digest, write_file
from emocause.train.fit import evaluate, fit, read_part
from emocause.train.model import load_model
from emocause.train.selection import default_stores
from emocause.train.systems import SYSTEMS

log = logging.getLogger("emocause")
_RATES = {"precision": "P", "recall": "R", "f1": "F1"}
_COLUMNS = {
    **{
        f"{stage} {short}": (stage, rate)
        for stage in ("emotion", "candidate", "pairing")
        for rate, short in _RATES.items()
    },
    **{f"{stage} F1": (stage, "f1") for stage in ("pairs", "micro", "strict", "proportional")},
}
Results = dict[tuple[str, ...], list[dict[str, float]]]
"""For each row of a table, the figures of each seed."""


@dataclass(frozen=True)
class Cell:
    system: str
    stores: tuple[str, ...]
    seed: int
    epochs: int | None
    paper_settings: bool


def run_grid(
    features: str | Path,
    output: str | Path = "grid",
    *,
    systems: Sequence[str] = (),
    use: Sequence[str] = (),
    seeds: Sequence[int] = (0,),
    split: str | None = None,
    epochs: int | None = None,
    paper_settings: bool = False,
    device: str = "auto",
) -> str:
    """Each of `use` is stores joined by "+". Writes the tables as Markdown and CSV, and returns the Markdown."""
    index, folder = read_index(Path(features)), Path(output)
    gold = select(
        index.conversations, [split or ("test" if "test" in splits(index.conversations) else "dev")], features
    )
    if not any(u.emotion for _, u in rows(gold)):
        raise InputError(f'{features}: split "{gold[0].split}" has no labels to score. Set --split to one that has.')
    recipes = {name: current_recipe(Work(index, name)) for name in index.store_names()}
    labels = [name for name, recipe in recipes.items() if recipe and recipe.modality == "labels"]
    cells = []
    for system, given, seed in itertools.product(systems or SYSTEMS, use or [""], seeds):
        stores = given.split("+") if given else default_stores(index, SYSTEMS[system].preset)
        stores += ["labels"] if system == "petkaz" and "labels" in labels and not set(stores) & set(labels) else []
        cells.append(Cell(system, tuple(stores), seed, epochs, paper_settings and system != "joint"))
    identities = [_identity(index, cell, gold) for cell in cells]  # a missing store shows before any training
    stages: Results = defaultdict(list)
    for cell, identity in zip(cells, identities):
        stages[cell.system, "+".join(cell.stores)].append(_run(index, cell, identity, gold, folder, device))

    place = f'on the split "{gold[0].split}"'
    text = f"## Stages and pairs, weighted, {place}\n\n{_write(folder / 'stages.csv', ['system', 'stores'], stages)}\n"
    emotions: Results = {(name,): [found] for name in labels if (found := _by_emotion(index, name, gold))}
    if emotions:
        text += f"\n## Language models' F1 by emotion, {place}\n\n"
        text += _write(folder / "emotions.csv", ["store"], emotions) + "\n"
    write_file(folder / "tables.md", text)
    return text


def _identity(index: Index, cell: Cell, gold: Sequence[Conversation]) -> str:
    stores = [open_store(index, name) for name in cell.stores]
    labels = [(c.split, c.pairs, c.spans, [(u.speaker, u.emotion) for u in c.utterances]) for c in index.conversations]
    return digest(cell, gold[0].split, labels, [(store.recipe.to_json(), store.entries) for store in stores])


def _run(
    index: Index, cell: Cell, identity: str, gold: Sequence[Conversation], grid: Path, device: str
) -> dict[str, float]:
    folder = grid / f"{cell.system}.{'+'.join(cell.stores)}.{cell.seed}"
    kept = folder / "scores.json"
    if not (kept.exists() and json.loads(kept.read_bytes())["identity"] == identity):
        log.info("Fitting %s", folder.name)
        options = asdict(cell)
        fit(index.path, folder, use=options.pop("stores"), device=device, **options)
        model = load_model(folder, training_runtime(device).device)
        names, emotions = list(model.description.recipes), model.description.emotions
        figures = evaluate(model, read_part(index, names, gold, emotions, model.device))
        found = {name: getattr(figures[stage], rate) for name, (stage, rate) in _COLUMNS.items() if stage in figures}
        write_file(kept, json.dumps({"identity": identity, "scores": found}, indent=1))
    return json.loads(kept.read_bytes())["scores"]


def _by_emotion(index: Index, name: str, gold: Sequence[Conversation]) -> dict[str, float]:
    """A row that the model failed to label counts as wrong."""
    store = open_store(index, name, gold)
    if not store.good.any():
        return {}
    labels = store.recipe.preprocessing["labels"]
    answers = np.where(store.good, np.array(labels)[store.features()[:, 0].argmax(1)], "")
    judged = [(u.emotion, str(answer)) for (_, u), answer in zip(rows(gold), answers) if u.emotion]
    tally = label_tally([judged], list(dict.fromkeys([*labels, *(label for both in judged for label in both)])))
    scores = {label: tally.by_label[label].f1 for label in labels}
    return scores | {"macro": statistics.mean(scores.values()), "weighted": tally.weighted.f1}


def _write(path: Path, names: Sequence[str], results: Results) -> str:
    """Write means and standard deviations as CSV, and return them as Markdown."""
    columns = max((list(runs[0]) for runs in results.values()), key=len)
    buffer = io.StringIO()
    writer = csv.writer(buffer)
    writer.writerow([*names, "runs", *(name for column in columns for name in (column, f"{column} sd"))])
    lines = []
    for key, runs in results.items():
        samples = [[run[column] for run in runs if column in run] for column in columns]
        figures = [(statistics.mean(s) if s else None, statistics.stdev(s) if len(s) > 1 else None) for s in samples]
        writer.writerow([*key, len(runs), *("" if x is None else f"{x:.6f}" for both in figures for x in both)])
        lines.append([*key, *(" ± ".join(f"{x:.3f}" for x in both if x is not None) for both in figures)])
    write_file(path, buffer.getvalue())
    return table([*names, *columns], lines)
