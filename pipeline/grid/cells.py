"""The variants that a grid compares, and fitting and scoring one of them with one seed."""

import inspect
import itertools
import json
import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from emocause.data import official
from emocause.data.corpus import Conversation
from emocause.data.storage.index import Index
from emocause.data.storage.store import open_store
from emocause.eval.metrics import Figures, Tally
from emocause.eval.scores import score
from emocause.runtime.devices import training_runtime
from emocause.runtime.errors import InputError
from emocause.runtime.files import digest, file_digest, write_file
from emocause.train.fit import fit, read_examples
from emocause.train.model_folder import load_model
from emocause.train.selection import stores_for
from emocause.train.systems import system_named
from emocause.train.validation import evaluate
from emocause.train.workspace import trainer_digest

log = logging.getLogger("emocause")


@dataclass(frozen=True)
class Variant:
    """A row of the grid's table."""

    system: str
    stores: tuple[str, ...]
    swept: Mapping[str, Any]  # the settings that the user named
    settings: Mapping[str, Any]  # every one, as it is used

    @property
    def names(self) -> tuple[str, str, str]:
        return self.system, "+".join(self.stores), ",".join(f"{name}={value}" for name, value in self.swept.items())


@dataclass(frozen=True)
class Result:
    figures: Mapping[str, Figures]  # by stage
    tally: Tally  # of the pairs, or of the emotions in a corpus with no causes


def variants(
    index: Index,
    systems: Sequence[str],
    use: Sequence[str],
    sweep: Mapping[str, Sequence[Any]],
    epochs: int | None,
    as_in_papers: bool,
) -> list[Variant]:
    """A setting applies to those of the systems that have it."""
    known = {name for system in systems for name in system_named(system).defaults.names()}
    if unknown := sweep.keys() - known:
        raise InputError(f'There is no setting "{unknown.pop()}". These systems have: {", ".join(sorted(known))}.')
    found = []
    for name, chosen in itertools.product(systems, use or [""]):
        system = system_named(name)
        stores = stores_for(system, index, chosen.split("+") if chosen else ())
        own = {setting: values for setting, values in sweep.items() if setting in system.defaults.names()}
        for values in itertools.product(*own.values()):
            swept = dict(zip(own, values))
            changes = {"epochs": epochs, **swept} if epochs else swept
            settings = system.settings_with(changes, as_in_papers and bool(system.paper_settings))
            found.append(Variant(name, tuple(stores), swept, vars(settings)))
    return found


def variant_identity(variant: Variant, index: Index, split: str) -> str:
    stores = [open_store(index, name).identity for name in variant.stores]
    labels = [(c.split, c.labels) for c in index.conversations]
    scorer = [file_digest(inspect.getfile(part)) for part in (score, Tally)]
    return digest(variant.system, variant.settings, trainer_digest(), scorer, split, labels, stores)


def run_cell(
    variant: Variant, seed: int, identity: str, index: Index, gold: Sequence[Conversation], grid: Path, device: str
) -> Result:
    """Leaves the model, its predictions and its scores in a folder of the grid, and takes them from there if it can."""
    folder = grid / ".".join([*filter(None, variant.names), str(seed)])
    kept = folder / "scores.json"
    if not (kept.exists() and json.loads(kept.read_bytes())["identity"] == identity):
        log.info("Fitting %s", folder.name)
        fit(
            index.path,
            folder,
            system=variant.system,
            use=variant.stores,
            settings=variant.settings,
            seed=seed,
            device=device,
        )
        write_file(kept, json.dumps({"identity": identity, **_predict_and_score(folder, index, gold, device)}))
    saved = json.loads(kept.read_bytes())
    figures = {stage: Figures(**values) for stage, values in saved["figures"].items()}
    return Result(figures, Tally(saved["labels"], np.array(saved["counts"])))


def _predict_and_score(folder: Path, index: Index, gold: Sequence[Conversation], device: str) -> dict[str, Any]:
    model = load_model(folder, training_runtime(device).device)
    emotions = model.description.emotions
    figures, predicted = evaluate(
        model, read_examples(index, list(model.description.recipes), gold, emotions, model.device)
    )
    for subtask in (1, 2) if model.description.thresholds else (2,):
        write_file(folder / official.MEMBER.format(subtask), official.dumps(predicted, subtask))
    tallies = score(gold, predicted, 2, emotions).tallies
    tally = tallies.get("pairs", tallies["emotion"])
    return {
        "figures": {stage: vars(row) for stage, row in figures.items()},
        "labels": tally.labels,
        "counts": tally.counts.tolist(),
    }
