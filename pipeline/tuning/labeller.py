"""`tune-labeller`: LoRA adapters for a local language model, or the file that hosted fine-tuning takes."""

import json
import os
import random
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional as F

from emocause.data.corpus import Conversation, emotion_names, splits
from emocause.data.storage.index import read_index
from emocause.data.storage.recipe import Recipe, Unit, units
from emocause.extract.labellers.local import ADAPTER, Scorer, import_peft
from emocause.extract.labellers.prompts import Prompt
from emocause.extract.pretrained.checkpoints import fetch
from emocause.extract.recipes import TUNED_SETTINGS
from emocause.pipeline.labelling import DEFAULT_MODEL
from emocause.pipeline.tuning.destination import already_tuned, identity_of
from emocause.runtime.devices import training_runtime
from emocause.runtime.errors import InputError
from emocause.runtime.files import digest, file_digest, write_file
from emocause.train.loop import Schedule, Stage, Trainer
from emocause.train.selection import train_and_dev
from emocause.train.workspace import workspace

_RANK = 16
_JUDGED_ROWS = 400  # of dev: enough to choose among a few epochs


def _labelled(conversations: Sequence[Conversation]) -> list[Unit]:
    every = units(conversations, Recipe("labels", "", context="previous"))
    return [unit for unit in every if unit.utterances[0].emotion and unit.utterances[0].text]


def export_chat(features: str | Path, output: str | Path, train_on: Sequence[str] = ()) -> Path:
    """Chat-format JSON Lines, with the prompts that `label_emotions` sends to an endpoint."""
    learned, judged = train_and_dev(read_index(Path(features)), train_on)
    prompt = Prompt(emotion_names([*learned, *judged]))
    chats = (
        [*prompt.messages(unit), {"role": "assistant", "content": unit.utterances[0].emotion}]
        for unit in _labelled(learned)
    )
    write_file(Path(output), "".join(json.dumps({"messages": chat}, ensure_ascii=False) + "\n" for chat in chats))
    return Path(output)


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
    learned, judged = train_and_dev(read_index(Path(features)), train_on)
    if len(learned) < folds or not _labelled(learned):
        raise InputError(f"{features} has too few labelled conversations with text for {folds} folds. Lower --folds.")
    base = fetch(model)
    identity = identity_of(learned, judged, (base.revision, folds, epochs, learning_rate, batch_size, seed))
    if already_tuned(output, identity):
        return output

    runtime = training_runtime(device, precision)
    prompt = Prompt(emotion_names([*learned, *judged]))
    mixed = sorted(learned, key=lambda c: digest(c.split, c.id))
    shares = [[c for at, c in enumerate(mixed) if folds == 1 or at % folds != fold] for fold in range(folds)]
    schedule = Schedule(epochs, learning_rate, batch_size, weight_decay=0.0)
    with workspace(output, identity) as folder:
        trainer, staging = Trainer(seed, None, folder), folder / "labeller"
        for fold, share in enumerate(shares):
            scorer = Scorer(base, prompt, runtime)
            torch.manual_seed(trainer.seed_for("start", fold))
            adapted = peft.get_peft_model(
                scorer.model, peft.LoraConfig(r=_RANK, lora_alpha=_RANK, target_modules="all-linear")
            )
            trainer.fit(_stage(ADAPTER.format(fold), scorer, prompt, _labelled(share), _labelled(judged), schedule))
            adapted.save_pretrained(staging / ADAPTER.format(fold), save_embedding_layers=False)
        about = {
            "base": base.name,
            "base_revision": base.revision,
            "labels": prompt.labels,
            "tuned_on": splits(learned),
            "identity": identity,
            "adapters": [file_digest(path) for path in sorted(staging.glob("*/*.safetensors"))],
            "history": trainer.history,
            "folds": [[(c.split, c.id) for c in share] for share in shares],
        }
        write_file(staging / TUNED_SETTINGS, json.dumps(about))
        os.replace(staging, output)
    return output


def _stage(name: str, scorer: Scorer, prompt: Prompt, train: list[Unit], dev: list[Unit], schedule: Schedule) -> Stage:
    def batches(chosen: list[Unit], rng: random.Random) -> list[list[Unit]]:
        order = sorted(chosen, key=lambda unit: sum(len(u.text) for u in unit.context) * rng.uniform(1, 1.3))
        groups = [order[at : at + schedule.batch_size] for at in range(0, len(order), schedule.batch_size)]
        return rng.sample(groups, len(groups))

    # Leaning towards the rare emotions raises weighted F1, and the recall of pairs with it.
    counts = Counter(unit.utterances[0].emotion for unit in train)
    weights = torch.tensor([max(1, counts[label]) ** -0.5 for label in prompt.labels])

    def loss(batch: list[Unit]) -> Tensor:
        scorer.model.eval()  # dropout costs a third of the time on a CPU, and an epoch or two do not overfit
        logs = scorer(batch)
        gold = [prompt.labels.index(unit.utterances[0].emotion) for unit in batch]
        return F.nll_loss(logs, torch.tensor(gold, device=logs.device), weights.to(logs.device))

    judged = batches(random.Random(0).sample(dev, min(len(dev), _JUDGED_ROWS)), random.Random(0))

    def judge() -> float:
        return -sum(float(loss(batch)) for batch in judged) / max(1, len(judged))

    return Stage(name, scorer.model, schedule, lambda rng: batches(train, rng), loss, judge)
