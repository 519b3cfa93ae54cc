"""`fit-stages`: from an index and its stores to a model folder."""

import json
import logging
import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
import torch

from emocause.data.corpus import Conversation, emotion_names, splits
from emocause.data.storage.index import Index, read_index
from emocause.data.storage.store import Store, open_store
from emocause.eval.metrics import Figures
from emocause.eval.scores import score
from emocause.runtime.arguments import listed
from emocause.runtime.devices import training_runtime
from emocause.runtime.errors import InputError
from emocause.train.curves import learning_curves
from emocause.train.decisions import SCALES, Thresholds, best_scale, scaled, suggested_thresholds
from emocause.train.evaluation import label_figures, pairing_figures
from emocause.train.examples import REACH, Examples
from emocause.train.heads import read_heads
from emocause.train.inputs import Input, read_input
from emocause.train.loop import Trainer
from emocause.train.model import Description, Model, check_destination, save_model
from emocause.train.selection import default_stores, train_and_dev
from emocause.train.spans import Words
from emocause.train.systems import SYSTEMS
from emocause.train.systems.base import Options, Shape
from emocause.train.workspace import workspace

log = logging.getLogger("emocause")
MEMBERS = 3


@dataclass(frozen=True)
class Part:
    """Some conversations, with their stores and their tensors."""

    stores: Mapping[str, Store]
    examples: Examples


def fit(
    features: str | Path,
    output: str | Path = "model",
    *,
    system: str = "joint",
    use: Sequence[str] = (),
    train_on: Sequence[str] = (),
    seed: int = 0,
    epochs: int | None = None,
    members: int = MEMBERS,
    paper_settings: bool = False,
    device: str = "auto",
) -> dict[str, Figures]:
    """Fit a system, write its folder, and return its weighted dev scores by stage."""
    if system not in SYSTEMS:
        raise InputError(f'Unknown system "{system}". Choose from: {", ".join(SYSTEMS)}.')
    if paper_settings and system == "joint":
        raise InputError("--paper-settings is for a paper's system. Choose one with --system.")
    output = Path(output).resolve() if Path(output).is_symlink() else Path(output)
    check_destination(output)
    place = training_runtime(device).device
    index = read_index(Path(features))
    learned, judged = train_and_dev(index, train_on)
    emotions = emotion_names([*learned, *judged])
    names = list(dict.fromkeys(listed(use))) or default_stores(index, SYSTEMS[system].preset)
    for name in names:
        open_store(index, name)  # a stale row in any split would only be refused later, when predicting
    train, dev = (read_part(index, names, some, emotions, place) for some in (learned, judged))
    shapes = _usable_shapes(train, dev, required=bool(use), trains_on_labels=system != "petkaz")
    train, dev = (replace(part, stores={name: part.stores[name] for name in shapes}) for part in (train, dev))
    heads = {name: found for name in shapes if (found := read_heads(train.stores[name], emotions, judged))}
    shapes = {name: replace(shape, tuned=name in heads) for name, shape in shapes.items()}
    recipes = {name: store.recipe for name, store in train.stores.items()}
    description = Description(system, emotions, recipes, shapes, Options(paper_settings, members))
    description.training = {"train_on": splits(learned), "seed": seed, "epochs": epochs}
    if SYSTEMS[system].finds_spans and any(c.spans for c in learned):
        _choose_span_store(description)
    for recipe in recipes.values():
        if "tuned_on" in recipe.preprocessing and not os.path.isdir(recipe.encoder):
            log.warning("The tuned encoder %s is not here, so the model will not hold a copy.", recipe.encoder)

    labels = [(c.id, c.pairs, c.spans, [(u.speaker, u.emotion) for u in c.utterances]) for c in (*learned, *judged)]
    entries = [store.entries for part in (train, dev) for store in part.stores.values()]
    with workspace(output, description, len(learned), labels, entries) as folder:
        trainer = Trainer(seed, epochs, folder)
        torch.manual_seed(trainer.seed_for("start"))
        model = Model(description).to(place)
        model.system.fit(train.examples, dev.examples, trainer, heads)
        words = model.words(dev.examples, dev.stores)
        _fit_spans(model, train, (dev.examples, words), trainer)
        model.load_state_dict(model.stored_weights())  # so that the scores below are those of the saved model
        model.eval()
        if train.examples.linked.any():
            description.thresholds = _choose_thresholds(model, dev.examples, words)
        figures = evaluate(model, dev)
        description.training["dev"] = {stage: asdict(row) for stage, row in figures.items()}
        history = json.dumps(trainer.history, indent=1).encode()
        extras = {"history.json": history, "learning-curves.png": learning_curves(trainer.history)}
        save_model(model, output, folder / "model", extras)
    return figures


def read_part(
    index: Index,
    names: Sequence[str],
    conversations: Sequence[Conversation],
    emotions: Sequence[str],
    device: torch.device,
) -> Part:
    stores = {name: open_store(index, name, conversations) for name in names}
    inputs = {name: given for name, store in stores.items() if (given := read_input(store, device))}
    return Part(stores, Examples(conversations, emotions, inputs, device))


def _usable_shapes(train: Part, dev: Part, required: bool, trains_on_labels: bool) -> dict[str, Shape]:
    shapes = {}
    for name, store in train.stores.items():
        is_labels = store.recipe.modality == "labels"
        parts = [dev] if is_labels and not trains_on_labels else [train, dev]
        given: Input | None = parts[0].examples.inputs.get(name)
        if given is None:
            if required:
                raise InputError(f"{store.path} has no good row to learn from. inspect-features gives the reasons.")
            log.warning("Leaving out %s, which has no good row to learn from.", store.path)
            continue
        good = np.concatenate([part.stores[name].good for part in parts])
        log.info("%s: %s rows, of which %s are masked", name, f"{len(good):,}", f"{(~good).sum():,}")
        shapes[name] = Shape(store.recipe.modality, given.values.shape[1], store.recipe.preprocessing.get("labels", ()))
    if not shapes or not shapes.keys() & dev.examples.inputs.keys():
        raise InputError("No store has good rows in both train and dev. inspect-features gives the reasons.")
    if not train.examples.linked.any():
        log.info("The corpus has no causes, so only the emotion stage is trained.")
    if train.examples.out_of_reach:
        log.warning(
            "%d causes lie over %d utterances away, and cannot be learned.",
            train.examples.out_of_reach,
            REACH,
        )
    return shapes


def _choose_span_store(description: Description) -> None:
    """The widest that has word vectors, and a frozen encoder's rather than a tuned one's."""
    ranked = [
        (not description.shapes[name].tuned, description.shapes[name].width // len(recipe.layers), name)
        for name, recipe in description.recipes.items()
        if recipe.word_layer
    ]
    if ranked:
        _, description.span_width, description.span_store = max(ranked)


def _fit_spans(model: Model, train: Part, dev: tuple[Examples, Words | None], trainer: Trainer) -> None:
    words = model.words(train.examples, train.stores)
    if model.spans is not None and words and dev[1]:
        if stage := model.spans.stage((train.examples, words), (dev[0], dev[1])):
            trainer.fit(stage)
        else:
            model.spans = model.description.span_store = None


def _choose_thresholds(model: Model, dev: Examples, words: Words | None) -> Thresholds:
    emotions = model.description.emotions
    if model.system.threshold is not None:
        fixed = dict.fromkeys(emotions[1:], model.system.threshold)
        return Thresholds(fixed, fixed)
    spellings = [model.system.predict(dev, calm) for calm in dev.spellings]
    base = suggested_thresholds(torch.cat([model.system.pair_probabilities(p) for p in spellings]), emotions)
    decoders = [model.decoder(dev, p, words, SCALES[0] * min(base.values(), default=1)) for p in spellings]

    def best(subtask: int) -> dict[str, float]:
        return scaled(base, best_scale(lambda s: sum(d.f1(scaled(base, s), subtask) for d in decoders) / len(decoders)))

    pair = best(2)
    return Thresholds(pair, best(1) if any(c.spans for c in dev.conversations) else pair)


def evaluate(model: Model, part: Part) -> dict[str, Figures]:
    """Each stage alone, then the official scores, as far as there are labels for them."""
    examples, gold = part.examples, part.examples.conversations
    probabilities = model.system.predict(examples)
    predicted = model.decide(examples, probabilities, model.words(examples, part.stores))
    emotions = model.description.emotions
    tallies = dict(score(gold, predicted, 2, emotions).tallies)
    figures = {"emotion": tallies["emotion"].weighted}
    if model.description.thresholds and "pairs" in tallies:
        if model.system.has_candidate_stage:
            figures["candidate"] = label_figures(examples.candidate, probabilities.candidate > 0.5, examples.linked)
        figures["pairing"] = pairing_figures(examples, probabilities.cause)
        figures["pairs"], figures["micro"] = tallies["pairs"].weighted, tallies["pairs"].micro
        if any(c.spans for c in gold):
            tallies = dict(score(gold, predicted, 1, emotions).tallies)
            figures |= {metric: tallies[metric].weighted for metric in ("strict", "proportional")}
    return figures
