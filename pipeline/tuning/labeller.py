"""`tune-labeller`: LoRA adapters for a local language model, or the file that hosted fine-tuning takes."""

import itertools
import json
import random
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional as F

from emocause.data.corpus import Conversation, emotion_names, splits
from emocause.data.storage.index import read_index
from emocause.data.storage.preprocessing import PromptSettings
from emocause.data.storage.recipe import Recipe
from emocause.data.storage.units import Unit, units
from emocause.extract.labellers.likelihood import Scorer
from emocause.extract.labellers.local import FOLD_FOLDER, LocalLabeller, import_peft, marks
from emocause.extract.labellers.prompts import INSTRUCTION, messages
from emocause.extract.pretrained.checkpoints import fetch
from emocause.extract.pretrained.tuned import Tuning
from emocause.pipeline.label_emotions import DEFAULT_MODEL
from emocause.pipeline.tuning.destination import already_tuned, tuning_identity
from emocause.runtime.devices import training_runtime
from emocause.runtime.errors import InputError
from emocause.runtime.files import digest, file_digest, move_into_place, write_file
from emocause.runtime.locks import alone
from emocause.train.loop import Schedule, Stage, Trainer
from emocause.train.selection import train_and_dev
from emocause.train.workspace import workspace

_RANK = 16
_DEV_ROWS = 400  # of dev: enough to choose among a few epochs


def _labelled(conversations: Sequence[Conversation]) -> list[Unit]:
    every = units(conversations, Recipe("labels", LocalLabeller.kind, "", context="previous"))
    return [unit for unit in every if unit.utterances[0].emotion and unit.utterances[0].text]


def export_chat(features: str | Path, output: str | Path, train_on: Sequence[str] = ()) -> Path:
    """Chat-format JSON Lines, with the prompts that `label_emotions` sends to an endpoint."""
    train, dev = train_and_dev(read_index(Path(features)), train_on)
    prompt = PromptSettings(emotion_names([*train, *dev]))
    chats = (
        [*messages(prompt, unit), {"role": "assistant", "content": unit.utterances[0].emotion}]
        for unit in _labelled(train)
    )
    content = "".join(json.dumps({"messages": chat}, ensure_ascii=False) + "\n" for chat in chats)
    if Path(output).exists() and not _is_an_export(Path(output)):
        raise InputError(f"{output} exists, and is not an export of emocause's. Give --export another name.")
    write_file(Path(output), content)
    return Path(output)


def _is_an_export(path: Path) -> bool:
    lines = path.read_bytes().splitlines()
    return all(line.startswith(b'{"messages": [{"role": "system"') and INSTRUCTION.encode() in line for line in lines)


def tune_labeller(
    features: str | Path,
    output: str | Path = "labeller",
    *,
    model: str = DEFAULT_MODEL,
    folds: int = 2,
    epochs: int = 1,
    learning_rate: float = 1e-3,
    batch_size: int = 16,
    train_on: Sequence[str] = (),
    seed: int = 0,
    device: str = "auto",
    precision: str = "auto",
) -> Path:
    """Each of `folds` adapters is tuned without one fold of the conversations, so it can label that fold fairly.

    With one fold there is one adapter, and the rows that it was tuned on get no label.
    """
    output = Path(output)
    peft = import_peft()
    train, dev = train_and_dev(read_index(Path(features)), train_on)
    if len(train) < folds or not _labelled(train):
        raise InputError(f"{features} has too few labelled conversations with text for {folds} folds. Lower --folds.")
    base = fetch(model)
    runtime, prompt = training_runtime(device, precision), PromptSettings(emotion_names([*train, *dev]))
    schedule = Schedule(epochs, learning_rate, batch_size, weight_decay=0.0)
    identity = tuning_identity(train, dev, (base.revision, folds, schedule, prompt, _RANK, seed))
    mixed = sorted(train, key=lambda c: digest(c.split, c.id))
    shares = [[c for at, c in enumerate(mixed) if folds == 1 or at % folds != fold] for fold in range(folds)]
    with alone(output), workspace(output, runtime, identity) as folder:
        if already_tuned(output, identity):
            return output
        trainer, staging = Trainer(seed, folder), folder / "labeller"
        for fold, share in enumerate(shares):
            scorer = Scorer(base, prompt, runtime)
            torch.manual_seed(trainer.seed_for("start", fold))
            adapted = peft.get_peft_model(
                scorer.model, peft.LoraConfig(r=_RANK, lora_alpha=_RANK, target_modules="all-linear")
            )
            trainer.fit(_stage(FOLD_FOLDER.format(fold), scorer, prompt, _labelled(share), _labelled(dev), schedule))
            adapted.save_pretrained(staging / FOLD_FOLDER.format(fold), save_embedding_layers=False)
        adapters = [file_digest(path) for path in sorted(staging.glob("*/*.safetensors"))]
        seen = [[mark for c in share for mark in marks(c)] for share in shares]
        about = base.name, splits(train), identity, trainer.history, base.revision
        Tuning(*about, labels=prompt.labels, adapters=adapters, folds=seen).save(staging)
        move_into_place(staging, output)
    return output


def _stage(
    name: str, scorer: Scorer, prompt: PromptSettings, train: list[Unit], dev: list[Unit], schedule: Schedule
) -> Stage:
    def batches(chosen: list[Unit], rng: random.Random) -> list[list[Unit]]:
        order = sorted(chosen, key=lambda unit: sum(len(u.text) for u in unit.context) * rng.uniform(1, 1.3))
        groups = [list(group) for group in itertools.batched(order, schedule.batch_size)]
        return rng.sample(groups, len(groups))

    # Leaning towards the rare emotions raises weighted F1, and the recall of pairs with it.
    counts = Counter(unit.utterances[0].emotion for unit in train)
    weights = torch.tensor([max(1, counts[label]) ** -0.5 for label in prompt.labels])

    def loss(batch: list[Unit]) -> Tensor:
        scorer.model.eval()  # dropout costs a third of the time on a CPU, and an epoch or two do not overfit
        logs = scorer(batch)
        gold = [prompt.labels.index(unit.utterances[0].emotion) for unit in batch]
        return F.nll_loss(logs, torch.tensor(gold, device=logs.device), weights.to(logs.device))

    dev_batches = batches(random.Random(0).sample(dev, min(len(dev), _DEV_ROWS)), random.Random(0))

    def dev_score() -> float:
        return -sum(float(loss(batch)) for batch in dev_batches) / max(1, len(dev_batches))

    return Stage(name, scorer.model, schedule, lambda rng: batches(train, rng), loss, dev_score)
