"""`tune-encoder`: fine-tuning a text encoder, with the stage heads or as a classifier of single utterances."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from emocause.data.corpus import emotion_names, splits
from emocause.data.storage.index import read_index
from emocause.data.storage.preprocessing import TextSettings
from emocause.data.storage.recipe import Recipe
from emocause.extract.catalogue import make_recipe
from emocause.extract.encoders.checkpoint_encoder import depth_of, layers_at
from emocause.extract.encoders.text import TextEncoder
from emocause.extract.encoders.text_pooling import ScriptRunner
from emocause.extract.pretrained import tuned
from emocause.extract.pretrained.checkpoints import Checkpoint, fetch
from emocause.extract.pretrained.tokenizer import open_tokenizer
from emocause.extract.pretrained.weights import read_tensors
from emocause.pipeline.tuning.destination import already_tuned, tuning_identity
from emocause.pipeline.tuning.live_examples import Group, LiveExamples
from emocause.pipeline.tuning.trainable import Adapters, WholeLayers
from emocause.runtime.devices import Runtime, training_runtime
from emocause.runtime.errors import InputError
from emocause.runtime.files import move_into_place, write_file
from emocause.runtime.locks import alone
from emocause.train.examples import Batch
from emocause.train.loop import Schedule, Stage, Trainer
from emocause.train.selection import train_and_dev
from emocause.train.systems.joint_network import JointNetwork, NetworkSettings
from emocause.train.tuned_heads import Heads
from emocause.train.workspace import workspace

_HEAD_RATE = 6e-4
_WHOLE_RATE, _ADAPTER_RATE = 3e-5, 3e-4
_TUNED_SHARE = 0.58  # of the layers, from the top; the lower ones gain little and cost as much
_POOLED = (2 / 3, 5 / 6, 1)  # once tuned, the top layers are the best
_SAMPLED_ROWS = 256  # for the mean and spread of the features
_REWRITTEN_SHARE = 0.5  # of the conversations in an epoch


@dataclass(frozen=True)
class _Plan:
    """All but the data that decides the result."""

    recipe: Recipe
    tuned_layers: range
    rank: int
    schedule: Schedule
    shares: Mapping[str, float]
    seed: int


class _Classifier(nn.Linear):
    """The head of the simplest mode, which LastResort used for DeBERTa."""

    def loss(self, values: Tensor, present: Tensor, batch: Batch) -> Tensor:
        return F.cross_entropy(self(values[present]), batch.labels.emotion[present], reduction="sum")


def tune_encoder(
    features: str | Path,
    output: str | Path = "encoder",
    *,
    encoder: str = TextEncoder.default,
    mode: str = "stages",
    layers: int | None = None,
    top_layer: int | None = None,
    rank: int = 0,
    epochs: int = 3,
    learning_rate: float | None = None,
    batch_size: int = 8,
    train_on: Sequence[str] = (),
    shares: Mapping[str, float] | None = None,
    spelling: str | None = None,
    seed: int = 0,
    device: str = "auto",
    precision: str = "auto",
) -> Path:
    """Write a folder that `extract-features --encoder` takes. `mode` is "stages" or "utterance".

    With a `rank` the folder holds only an adapter. Given such a folder as `encoder`, it carries on from it.
    """
    output = Path(output)
    train, dev = train_and_dev(read_index(Path(features)), train_on)
    if unknown := set(shares or ()) - set(splits(train)):
        raise InputError(
            f'--share names "{unknown.pop()}", which is not a split to learn from. Add it with --train-on.'
        )
    recipe = make_recipe("text", encoder)
    base, start = TextEncoder(recipe).checkpoint(), fetch(recipe.encoder, recipe.revision)
    earlier = tuned.read_tuning(start.folder)
    if earlier and earlier.rank:
        rank, top_layer, layers = earlier.rank, max(earlier.layers), earlier.tuned_layers
    elif earlier and rank:
        raise InputError(f"An adapter needs a public encoder under it, and {encoder} is a tuned one. Leave out --rank.")
    depth = depth_of(base, "text")
    top = min(depth, top_layer or depth)
    tuned_layers = range(max(0, top - (layers or max(1, round(top * _TUNED_SHARE)))), top)
    schedule = Schedule(epochs, learning_rate or (_ADAPTER_RATE if rank else _WHOLE_RATE), batch_size)
    in_tuning = _recipe_in_tuning(recipe, mode, top, spelling)
    plan = _Plan(in_tuning, tuned_layers, rank, schedule, dict(shares or {}), seed)
    identity = tuning_identity(train, dev, replace(plan, recipe=replace(plan.recipe, encoder="")))
    emotions = emotion_names([*train, *dev])
    runtime = TextEncoder(recipe).runtime_for(training_runtime(device, precision))

    with alone(output), workspace(output, runtime, identity) as folder:
        if already_tuned(output, identity):
            return output
        trainer = Trainer(seed, folder)
        torch.manual_seed(trainer.seed_for("start"))
        model = _trainable(plan, base, start, runtime)
        run = ScriptRunner(open_tokenizer(base), model.text_model, runtime.device)
        train_examples, dev_examples = (LiveExamples(some, emotions, plan.recipe, run) for some in (train, dev))
        earlier_heads = Heads.from_bytes((start.folder / tuned.HEADS).read_bytes()) if start.has(tuned.HEADS) else None
        head = _head(plan, train_examples, emotions, earlier_heads).to(runtime.device)
        trainer.fit(_stage(plan, model, head, train_examples, dev_examples))

        staging = folder / "encoder"
        model.save(staging)
        if mode == "stages":
            seen = {*(c.text_digest for c in train), *(earlier_heads.tuned_on if earlier_heads else ())}
            write_file(staging / tuned.HEADS, Heads(head.state_dict(), emotions, sorted(seen)).to_bytes())
        _description(plan, base, splits(train), identity, trainer).save(staging)
        move_into_place(staging, output)
    return output


def _recipe_in_tuning(recipe: Recipe, mode: str, top: int, spelling: str | None) -> Recipe:
    if mode == "utterance":
        return replace(recipe, layers=(top,), pooling="mean", context="utterance", preprocessing=TextSettings())
    settings = TextSettings(spelling or recipe.settings(TextSettings).spelling, "aliases, else unknown")
    return replace(
        recipe, layers=layers_at(_POOLED, top), pooling="mean", context="conversation", preprocessing=settings
    )


def _trainable(plan: _Plan, base: Checkpoint, start: Checkpoint, runtime: Runtime) -> Adapters | WholeLayers:
    if not plan.rank:
        return WholeLayers(base, plan.tuned_layers, depth_of(base, "text"), runtime)
    earlier = read_tensors(start.folder / tuned.ADAPTER) if start.has(tuned.ADAPTER) else {}
    return Adapters(base, plan.tuned_layers, plan.rank, runtime, earlier)


@torch.no_grad()
def _head(
    plan: _Plan, train: LiveExamples, emotions: Sequence[str], earlier: Heads | None
) -> JointNetwork | _Classifier:
    """New stages standardise by the encoder's features of some training rows, before it is tuned."""
    sample: list[Tensor] = []
    for group in train.epoch(plan.schedule.batch_size, random.Random(0), {}, _REWRITTEN_SHARE):
        values, present, _ = train.encode(group)
        sample.append(values[present])
        if sum(map(len, sample)) >= _SAMPLED_ROWS:
            break
    values = torch.cat(sample)
    if plan.recipe.context == "utterance":
        return _Classifier(values.shape[1], len(emotions))
    network = JointNetwork(values.shape[1], len(emotions), NetworkSettings())
    network.standardise.fit(values)
    if earlier and plan.rank and list(earlier.emotions) == list(emotions):
        network.load_state_dict(earlier.weights)
    return network


def _stage(
    plan: _Plan, model: nn.Module, head: JointNetwork | _Classifier, train: LiveExamples, dev: LiveExamples
) -> Stage:
    size = plan.schedule.batch_size
    rewritten_share = _REWRITTEN_SHARE if plan.recipe.context == "conversation" else 0.0

    def loss(group: Group) -> Tensor:
        values, present, batch = train.encode(group)
        return head.loss(values, present, batch) / len(batch.rows)

    def dev_score() -> float:
        groups = dev.epoch(size, random.Random(0), {}, 0.0)
        return -sum(float(head.loss(*dev.encode(group))) for group in groups) / dev.count

    return Stage(
        "encoder",
        nn.ModuleDict({"encoder": model, "head": head}),
        plan.schedule,
        lambda rng: train.epoch(size, rng, plan.shares, rewritten_share),
        loss,
        dev_score,
        lambda name: _HEAD_RATE / plan.schedule.learning_rate if name.startswith("head.") else 1.0,
    )


def _description(
    plan: _Plan, base: Checkpoint, tuned_on: Sequence[str], identity: str, trainer: Trainer
) -> tuned.Tuning:
    settings = plan.recipe.settings(TextSettings)
    return tuned.Tuning(
        base.name,
        tuned_on,
        identity,
        trainer.history["encoder"],
        base.revision,
        context=plan.recipe.context,
        layers=plan.recipe.layers,
        spelling=settings.spelling,
        speakers=settings.speakers,
        rank=plan.rank,
        tuned_layers=len(plan.tuned_layers),
    )
