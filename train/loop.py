"""The one training loop: AdamW, linear warm-up and decay, the best epoch on dev, and resuming."""

import json
import math
import random
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from safetensors.torch import save_file
from torch import Tensor, nn

from emocause.runtime.errors import InputError
from emocause.runtime.files import digest, replacing
from emocause.runtime.progress import progress
from emocause.train.layers import unshared

SAVE_SECONDS = 20.0  # between checkpoints, times the seconds that a save takes if that is over one
_SAVED_A_SECOND = 30e6  # parameters; the guess by which the first save is planned


@dataclass(frozen=True)
class Schedule:
    epochs: int
    learning_rate: float
    batch_size: int = 32
    weight_decay: float = 0.01
    warm_up: float | None = 0.1  # the share of steps; None keeps the rate constant
    min_steps: int = 0  # a small corpus gets more epochs, up to this many steps
    decoupled: bool = True  # AdamW; otherwise Adam with an L2 penalty


@dataclass(frozen=True)
class Stage:
    """Something to train. `dev_score` chooses the epoch to keep, higher being better; with none, the last is kept."""

    name: str
    module: nn.Module
    schedule: Schedule
    batches: Callable[[random.Random], Sequence[Any]]
    loss: Callable[[Any], Tensor]
    dev_score: Callable[[], float] | None = None
    rate: Callable[[str], float] = lambda name: 1.0  # a parameter's share of the learning rate


@dataclass
class Trainer:
    """Every step draws its random numbers from its own seed, so a resumed run ends as an unbroken one does.

    `folder` holds the checkpoints, and must be particular to the data and settings.
    """

    seed: int = 0
    folder: Path | None = None
    history: dict[str, list[dict[str, float]]] = field(default_factory=dict)

    def seed_for(self, *names: object) -> int:
        return int(digest(self.seed, *names)[:15], 16)

    def fit(self, stage: Stage) -> None:
        if stage.name in self.history:
            raise InputError(f'A stage named "{stage.name}" has been trained already. Give each a name of its own.')
        schedule = stage.schedule
        per_epoch = len(stage.batches(random.Random(0)))
        total = per_epoch * max(schedule.epochs, math.ceil(schedule.min_steps / per_epoch))
        run = _Run(stage, self.folder / f"{stage.name}.safetensors" if self.folder else None)
        with progress(stage.name, total - run.step, "steps") as advance:
            while run.step < total:
                epoch, first = divmod(run.step, per_epoch)
                stage.module.train()
                for batch in stage.batches(random.Random(self.seed_for(stage.name, epoch)))[first:]:
                    torch.manual_seed(self.seed_for(stage.name, "step", run.step))
                    run.take_step(batch, _rate(schedule, run.step, total))
                    if run.step % per_epoch == 0:
                        run.end_epoch(per_epoch)
                    run.save(finished=run.step == total)
                    advance(1)
        stage.module.load_state_dict(run.best, strict=False)
        stage.module.eval().zero_grad()
        self.history[stage.name] = run.history


def _rate(schedule: Schedule, step: int, total: int) -> float:
    if schedule.warm_up is None:
        return schedule.learning_rate
    rising = max(1.0, schedule.warm_up * total)
    return schedule.learning_rate * min((step + 1) / rising, (total - step) / max(1.0, total - rising), 1.0)


class _Run:
    """A stage's changing state, and its checkpoint."""

    def __init__(self, stage: Stage, path: Path | None) -> None:
        self._stage, self._path = stage, path
        self._trained = {name: p for name, p in stage.module.named_parameters() if p.requires_grad}
        shares = {name: stage.rate(name) for name in self._trained}
        groups = [
            {"params": [p for name, p in self._trained.items() if shares[name] == share], "share": share}
            for share in sorted(set(shares.values()))
        ]
        kind = torch.optim.AdamW if stage.schedule.decoupled else torch.optim.Adam
        self._optimiser = kind(groups, weight_decay=stage.schedule.weight_decay, fused=True)
        self._plan_save(sum(p.numel() for p in self._trained.values()) / _SAVED_A_SECOND)
        self._loss_sum: Tensor | float = 0.0
        self.step = 0
        self.best: dict[str, Tensor] = {}
        self.history: list[dict[str, float]] = []
        if path and path.exists():
            self._load(path)

    def _state(self) -> dict[str, Tensor]:
        """What training changes. A frozen encoder's weights are left out."""
        frozen = {n for n, p in self._stage.module.named_parameters(remove_duplicate=False) if not p.requires_grad}
        return {name: value for name, value in self._stage.module.state_dict().items() if name not in frozen}

    def take_step(self, batch: Any, rate: float) -> None:
        for group in self._optimiser.param_groups:
            group["lr"] = rate * group["share"]
        loss = self._stage.loss(batch)
        if loss.requires_grad:
            self._optimiser.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(self._trained.values(), 1.0, foreach=True)
            self._optimiser.step()
        self._loss_sum += loss.detach().float()
        self.step += 1

    def end_epoch(self, steps: int) -> None:
        self._stage.module.eval()
        with torch.no_grad():
            score = self._stage.dev_score() if self._stage.dev_score else 0.0
        loss, self._loss_sum = float(self._loss_sum) / steps, 0.0
        if not math.isfinite(loss + score):
            raise InputError(f'Training "{self._stage.name}" diverged. Try a lower learning rate, or fp32.')
        if all(score >= earlier["dev"] for earlier in self.history):
            self.best = {name: value.clone() for name, value in self._state().items()}
        self.history.append({"epoch": len(self.history) + 1, "loss": loss, "dev": score})

    def save(self, finished: bool) -> None:
        started = time.monotonic()
        if self._path is None or not (finished or started > self._next_save):
            return
        tensors = {f"best/{name}": value for name, value in self.best.items()}
        if not finished:
            tensors |= {f"now/{name}": value for name, value in self._state().items()}
            for name, parameter in self._trained.items():
                tensors |= {f"{kind}/{name}": v for kind, v in self._optimiser.state.get(parameter, {}).items()}
        place = json.dumps([self.step, float(self._loss_sum), self.history])
        with replacing(self._path) as temporary:
            save_file(unshared(tensors), temporary, {"place": place})
        self._plan_save(time.monotonic() - started)

    def _plan_save(self, seconds_to_save: float) -> None:
        self._next_save = time.monotonic() + SAVE_SECONDS * max(1.0, seconds_to_save)

    def _load(self, path: Path) -> None:
        now: dict[str, Tensor] = {}
        with safe_open(path, "pt") as file:
            self.step, self._loss_sum, self.history = json.loads(file.metadata()["place"])
            for key in file.keys():  # noqa: SIM118 (it is no mapping)
                kind, name = key.split("/", 1)
                value = file.get_tensor(key).clone()
                if kind in ("best", "now"):
                    (self.best if kind == "best" else now)[name] = value
                else:
                    self._optimiser.state[self._trained[name]][kind] = value.to(self._trained[name].device)
        self._stage.module.load_state_dict(now, strict=False)
