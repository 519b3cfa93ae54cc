"""`tune-encoder`: fine-tuning a text encoder, with the stage heads or as a classifier of single utterances."""

import json
import os
import random
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from emocause.data.corpus import Conversation, emotion_names, splits
from emocause.data.storage.index import read_index
from emocause.data.storage.recipe import Recipe, units
from emocause.extract.encoders.text import TextEncoder
from emocause.extract.pretrained.checkpoints import fetch
from emocause.extract.recipes import DEFAULTS, TUNED_HEADS, TUNED_SETTINGS, make_recipe
from emocause.pipeline.tuning.destination import already_tuned, identity_of
from emocause.runtime.devices import training_runtime
from emocause.runtime.errors import InputError
from emocause.runtime.files import write_file
from emocause.train.examples import Batch, Examples
from emocause.train.heads import pack_heads
from emocause.train.loop import Schedule, Stage, Trainer
from emocause.train.selection import train_and_dev
from emocause.train.systems.joint import CALM_SHARE
from emocause.train.systems.joint_network import JointNetwork
from emocause.train.workspace import workspace

HEAD_RATE = 5e-4
_TUNED_SHARE = 0.58  # of the layers, from the top; the lower ones gain little and cost as much
_POOLED = (2 / 3, 5 / 6, 1)  # once tuned, the top layers are the best


class Reader:
    """Encodes a batch's rows afresh, so that gradients reach the encoder."""

    def __init__(self, encoder: TextEncoder, recipe: Recipe, examples: Examples) -> None:
        self.examples, self._encoder, self._recipe = examples, encoder, recipe
        self._units = units(examples.conversations, recipe)
        self._sizes = np.array([len(unit.owned) for unit in self._units])
        self._unit_of = np.repeat(np.arange(len(self._units)), self._sizes)
        self._firsts = np.cumsum(self._sizes) - self._sizes

    def __call__(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Features [n, layers × width], and whether each row has text."""
        rows = batch.rows.cpu().numpy()
        needed, first, slot = np.unique(self._unit_of[rows], return_index=True, return_inverse=True)
        passages = self._encoder.passages([self._units[at] for at in needed], batch.calm.cpu().numpy()[first].tolist())
        counts = torch.tensor([count for passage in passages for count in passage.word_counts])
        states, _, utterance = self._encoder.states(passages, self._recipe.layers)
        features = self._encoder.features(states, utterance, len(counts)).flatten(1)
        starts = np.cumsum(self._sizes[needed]) - self._sizes[needed]
        places = torch.from_numpy(starts[slot] + rows - self._firsts[needed][slot])
        return features[places.to(features.device)], (counts[places] > 0).to(features.device)


class Classifier(nn.Linear):
    """The head of the simplest mode, which LastResort used for DeBERTa."""

    def loss(self, values: Tensor, present: Tensor, batch: Batch) -> Tensor:
        return F.cross_entropy(self(values[present]), batch.emotion[present], reduction="sum")


def tune_encoder(
    features: str | Path,
    output: str | Path = "encoder",
    *,
    encoder: str = DEFAULTS["text"],
    mode: str = "stages",
    layers: int | None = None,
    epochs: int = 3,
    learning_rate: float = 3e-5,
    batch_size: int = 8,
    train_on: Sequence[str] = (),
    seed: int = 0,
    device: str = "auto",
    precision: str = "auto",
) -> Path:
    """Write a folder that `extract-features --encoder` takes. `mode` is "stages" or "utterance"."""
    output = Path(output)
    learned, judged = train_and_dev(read_index(Path(features)), train_on)
    recipe = make_recipe("text", encoder, "lastresort")
    depth = recipe.layers[0]
    if mode == "stages":
        pooled = tuple(sorted({max(1, round(depth * share)) for share in _POOLED}))
        recipe = replace(recipe, layers=pooled, context="conversation")
    frozen = depth - min(depth, layers or max(1, round(depth * _TUNED_SHARE)))
    settings = recipe.revision, mode, frozen, epochs, learning_rate, batch_size, seed
    identity = identity_of(learned, judged, settings)
    if already_tuned(output, identity):
        return output

    runtime = training_runtime(device, precision)
    text = TextEncoder(recipe, fetch(recipe.encoder, recipe.revision), runtime, tuned_from=frozen)
    _unfreeze(text.model, depth, frozen, recipe.encoder)
    emotions = emotion_names([*learned, *judged])
    train, dev = (Reader(text, recipe, Examples(some, emotions, {}, runtime.device)) for some in (learned, judged))
    with workspace(output, identity) as folder:
        trainer = Trainer(seed, None, folder)
        torch.manual_seed(trainer.seed_for("start"))
        head = _head(train, len(emotions), mode).to(runtime.device)
        trainer.fit(_stage(text, head, train, dev, Schedule(epochs, learning_rate, batch_size)))
        staging = folder / "encoder"
        text.model.save_pretrained(staging)
        text.tokenizer.save_pretrained(staging)
        if mode == "stages":
            write_file(staging / TUNED_HEADS, pack_heads(head.state_dict(), emotions, learned))
        about = _about(recipe, learned) | {"identity": identity, "history": trainer.history["encoder"]}
        write_file(staging / TUNED_SETTINGS, json.dumps(about, indent=1))
        os.replace(staging, output)
    return output


def _about(recipe: Recipe, learned: Sequence[Conversation]) -> dict[str, object]:
    return {
        "base": recipe.encoder,
        "tuned_on": splits(learned),
        "context": recipe.context,
        "layers": recipe.layers,
    }


def _unfreeze(model: nn.Module, depth: int, frozen: int, name: str) -> None:
    stacks = (module for module in model.modules() if isinstance(module, nn.ModuleList) and len(module) == depth)
    stack = next(stacks, None)
    if stack is None:
        raise InputError(f"{name} has no stack of {depth} separate layers to tune. Choose another --encoder.")
    stack[frozen:].requires_grad_(True)


@torch.no_grad()
def _head(train: Reader, emotions: int, mode: str) -> JointNetwork | Classifier:
    """The stages standardise by the untuned encoder's features of some training rows."""
    sample = [train(batch) for batch in train.examples.shuffled(8, random.Random(0), CALM_SHARE)[:10]]
    values = torch.cat([values[present] for values, present in sample])
    if mode == "utterance":
        return Classifier(values.shape[1], emotions)
    network = JointNetwork(values.shape[1], emotions)
    network.standardise.fit(values)
    return network


def _stage(text: TextEncoder, head: JointNetwork | Classifier, train: Reader, dev: Reader, schedule: Schedule) -> Stage:
    def judge() -> float:
        batches = dev.examples.in_order(schedule.batch_size)
        return -sum(float(head.loss(*dev(batch), batch)) for batch in batches) / dev.examples.count

    return Stage(
        "encoder",
        nn.ModuleDict({"encoder": text.model, "head": head}),
        schedule,
        lambda rng: train.examples.shuffled(schedule.batch_size, rng, CALM_SHARE),
        lambda batch: head.loss(*train(batch), batch) / len(batch.rows),
        judge,
        lambda name: HEAD_RATE / schedule.learning_rate if name.startswith("head.") else 1.0,
    )
