"""`fit-stages`: from an index and its stores to a model folder."""

import json
import logging
import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch

from emocause.data.corpus import Conversation, emotion_names, splits
from emocause.data.storage.index import Index, read_index
from emocause.data.storage.store import open_store
from emocause.eval.metrics import Figures
from emocause.runtime.arguments import listed
from emocause.runtime.devices import training_runtime
from emocause.runtime.errors import InputError
from emocause.runtime.identity import code_digest
from emocause.runtime.locks import alone
from emocause.train.curves import learning_curves
from emocause.train.examples import Examples
from emocause.train.labels import REACH, pair_positions
from emocause.train.layers import halved
from emocause.train.loop import Trainer
from emocause.train.model import Description, Model
from emocause.train.model_folder import CUSTOM, check_destination, save_model
from emocause.train.selection import stores_for, train_and_dev
from emocause.train.span_head import SpanSettings
from emocause.train.systems import DEFAULT_SYSTEM, system_named
from emocause.train.systems.base import Shape, System
from emocause.train.tuned_heads import has_usable_heads
from emocause.train.validation import choose_thresholds, evaluate
from emocause.train.workspace import trainer_digest, workspace

log = logging.getLogger("emocause")


def fit(
    features: str | Path,
    output: str | Path = "model",
    *,
    system: str | type[System] = DEFAULT_SYSTEM,
    use: Sequence[str] = (),
    train_on: Sequence[str] = (),
    seed: int = 0,
    settings: Mapping[str, Any] | None = None,
    epochs: int | None = None,
    members: int | None = None,
    paper_settings: bool = False,
    device: str = "auto",
) -> dict[str, Figures]:
    """Fit a system, write its folder, and return its weighted dev scores by stage.

    `system` is a name or a subclass of `System`. `settings` changes its defaults, as `epochs` and `members` do.
    """
    if not (isinstance(system, str) or (isinstance(system, type) and issubclass(system, System))):
        raise InputError("`system` takes a name, or a subclass of api.System (the class, not an instance).")
    name, cls = (system, system_named(system)) if isinstance(system, str) else (CUSTOM + system.__name__, system)
    chosen = cls.settings_with({**_known_to(cls, epochs=epochs, members=members), **(settings or {})}, paper_settings)
    chosen.check_saveable()
    output = Path(output).resolve() if Path(output).is_symlink() else Path(output)
    check_destination(output)
    runtime, index = training_runtime(device), read_index(Path(features))
    with alone(output):
        train_conversations, dev_conversations = train_and_dev(index, train_on)
        emotions = emotion_names([*train_conversations, *dev_conversations])
        stores = stores_for(cls, index, listed(use))
        for store in stores:
            open_store(index, store)  # a stale row in any split would only be refused later, when predicting
        train = read_examples(index, stores, train_conversations, emotions, runtime.device)
        dev = read_examples(index, stores, dev_conversations, emotions, runtime.device)
        shapes = _usable_shapes(train, dev, cls, emotions, required=bool(use))
        description = Description(
            name, emotions, {store: train.stores[store].recipe for store in shapes}, shapes, chosen
        )
        description.training = {"train_on": splits(train_conversations), "seed": seed}
        _choose_span_store(description, train)
        _log_limits(description, train)

        identity = description, trainer_digest(), code_digest(cls, System), train.identity, dev.identity
        with workspace(output, runtime, *identity) as folder:
            trainer = Trainer(seed, folder)
            torch.manual_seed(trainer.seed_for("start"))
            model = Model(description, cls, runtime.device)
            figures = _fit_model(model, train, dev, trainer)
            save_model(model, output, folder / "model", history_files(trainer))
    return figures


def _known_to(system: type[System], **shorthands: int | None) -> dict[str, int]:
    given = {name: value for name, value in shorthands.items() if value}
    for name in given.keys() - system.defaults.names():
        log.warning("This system has no setting %s, so --%s changes nothing.", name, name)
        del given[name]
    return given


def read_examples(
    index: Index,
    stores: Sequence[str],
    conversations: Sequence[Conversation],
    emotions: Sequence[str],
    device: torch.device,
) -> Examples:
    return Examples(conversations, emotions, {name: open_store(index, name, conversations) for name in stores}, device)


def history_files(trainer: Trainer) -> dict[str, bytes]:
    return {
        "history.json": json.dumps(trainer.history, indent=1).encode(),
        "learning-curves.png": learning_curves(trainer.history),
    }


def _fit_model(model: Model, train: Examples, dev: Examples, trainer: Trainer) -> dict[str, Figures]:
    description = model.description
    model.system.fit(train, dev, trainer)
    train_words, dev_words = model.words(train), model.words(dev)
    if model.spans and train_words and dev_words and isinstance(description.settings, SpanSettings):
        if stage := model.spans.stage(train_words, dev_words, description.settings.span_schedule()):
            trainer.fit(stage)
        else:
            model.spans = description.span_store = None
    model.load_state_dict(halved(model.state_dict()))  # so that the scores below are those of the saved model
    model.eval()
    if train.labels.has_cause_labels.any():
        description.thresholds = choose_thresholds(model, dev)
    figures, _ = evaluate(model, dev)
    description.training["dev"] = {stage: asdict(row) for stage, row in figures.items()}
    return figures


def _usable_shapes(
    train: Examples, dev: Examples, system: type[System], emotions: Sequence[str], required: bool
) -> dict[str, Shape]:
    shapes = {}
    for name, store in train.stores.items():
        recipe = store.recipe
        needed_in = [dev] if recipe.modality == "labels" and system.takes_labels_store else [train, dev]
        given = needed_in[0].inputs.get(name)
        if given is None and required:
            raise InputError(f"{store.title} has no good row to learn from. inspect-features gives the reasons.")
        if given is None:
            log.warning("Leaving out %s, which has no good row to learn from.", store.title)
            dev.inputs.pop(name, None)
            continue
        good = [flag for examples in needed_in for flag in examples.stores[name].good]
        log.info("%s: %s rows, of which %s are masked", name, f"{len(good):,}", f"{len(good) - sum(good):,}")
        tuned = has_usable_heads(store, emotions, dev.conversations)
        shapes[name] = Shape(recipe.modality, given.values.shape[1], recipe.labels, tuned)
    if not dev.inputs:
        raise InputError("No store has good rows in both train and dev. inspect-features gives the reasons.")
    return shapes


def _choose_span_store(description: Description, train: Examples) -> None:
    """The widest that has word vectors, and a frozen encoder's rather than a tuned one's."""
    ranked = [
        (not description.shapes[name].tuned, description.shapes[name].width // len(recipe.layers), name)
        for name, recipe in description.recipes.items()
        if recipe.word_layer
    ]
    if ranked and isinstance(description.settings, SpanSettings) and any(c.spans for c in train.conversations):
        _, description.word_vector_width, description.span_store = max(ranked)


def _log_limits(description: Description, train: Examples) -> None:
    if not train.labels.has_cause_labels.any():
        log.info("The corpus has no causes, so only the emotion stage is trained.")
    if too_far := sum(abs(at - cause) > REACH for c in train.conversations for at, cause in pair_positions(c)):
        log.warning("%d causes lie over %d utterances away, and cannot be learned.", too_far, REACH)
    for recipe in description.recipes.values():
        if recipe.tuned_on and not os.path.isdir(recipe.encoder):
            log.warning("The tuned encoder %s is not here, so the model will not hold a copy.", recipe.encoder)
