"""`submit-slurm`: the whole job as a chain of Slurm jobs."""

import os
import shutil
import subprocess
import sysconfig
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any

from emocause.data.corpus import rows, select
from emocause.data.storage.index import read_index
from emocause.data.storage.parts import Work
from emocause.extract.job import MAX_FAILURES, current_recipe
from emocause.pipeline.extraction import extract
from emocause.runtime.errors import InputError


@dataclass(frozen=True)
class Resources:
    partition: str | None = None
    gpus: int = 0
    cpus: int = 4
    memory: str | None = None
    time: str = "2:00:00"
    options: Sequence[str] = ()  # passed to sbatch as they are

    def flags(self, gpus: bool) -> list[str]:
        values = {"partition": self.partition, "gpus": gpus and self.gpus, "cpus-per-task": self.cpus}
        values |= {"mem": self.memory, "time": self.time}
        return [*(f"--{name}={value}" for name, value in values.items() if value), *self.options]


class _Chain:
    def __init__(self, folder: Path, resources: Resources) -> None:
        self._logs, self._resources = folder / "logs", resources
        self.jobs: dict[str, str] = {}

    def add(self, name: str, command: Sequence[object], after: Sequence[str], gpus: bool = True, array: int = 0) -> str:
        self._logs.mkdir(exist_ok=True)
        log = f"{str(self._logs).replace('%', '%%')}/{name}-{'%A_%a' if array else '%j'}.log"
        flags = ["--parsable", f"--job-name={name}", f"--output={log}", *self._resources.flags(gpus)]
        flags += [f"--array=0-{array - 1}"] if array else []
        flags += [f"--dependency=afterok:{':'.join(after)}", "--kill-on-invalid-dep=yes"] if after else []
        program = Path(sysconfig.get_path("scripts"), str(command[0]))
        words = [
            files("emocause.slurm") / "task.sbatch",
            program if program.exists() else command[0],
            *command[1:],
        ]
        environment = os.environ | {"HF_HUB_OFFLINE": "1"}  # the weights are fetched already
        reply = subprocess.run(["sbatch", *flags, *map(str, words)], capture_output=True, text=True, env=environment)
        if reply.returncode:
            if self.jobs:
                subprocess.run(["scancel", *self.jobs.values()], check=False)
            raise InputError(
                f"sbatch refused {name}, so nothing is left in the queue: {' '.join(reply.stderr.split())}"
            )
        self.jobs[name] = reply.stdout.strip().split(";")[0]
        return self.jobs[name]


def submit(
    corpus: Sequence[str | Path],
    output: str | Path,
    resources: Resources,
    shards: int = 4,
    system: str = "joint",
    train_on: Sequence[str] = (),
    precision: str = "auto",
    max_failures: float = MAX_FAILURES,
    **extraction: Any,
) -> dict[str, str]:
    """Prepare here, where there is internet; then extract, merge, fit, predict and score. Returns the job ids."""
    if not shutil.which("sbatch"):
        raise InputError("There is no sbatch on this machine. Run submit-slurm on a cluster's login node.")
    path = Path(output).absolute()
    stores = extract(corpus, path, prepare=True, **extraction)
    index, chain = read_index(path), _Chain(path.parent, resources)
    learned = (
        select(index.conversations, train_on, path)
        if train_on
        else [c for c in index.conversations if c.split == "train"]
    )
    merged = []
    for name in stores:
        recipe = current_recipe(Work(index, name))
        assert recipe is not None
        command = [
            "extract-features",
            "-o",
            path,
            "--modality",
            recipe.modality,
            "--name",
            name,
            "--precision",
            precision,
        ]
        array = chain.add(f"extract-{name}", [*command, "--shard", f"TASK/{shards}"], [], array=shards)
        merged.append(chain.add(f"merge-{name}", [*command, "--max-failures", max_failures], [array], gpus=False))
    if any(u.emotion for _, u in rows(learned)):
        model, predictions = path.with_name("model"), path.with_name("predictions.json")
        choices = [f"--use={name}" for name in stores] + [f"--train-on={split}" for split in train_on]
        fitted = chain.add("fit", ["fit-stages", path, "-o", model, "--system", system, *choices], merged)
        known = {c.split for c in index.conversations}
        split = next((name for name in ("test", "official", "dev") if name in known - set(train_on)), learned[0].split)
        command = ["predict-pairs", "--model", model, path, "--split", split, "-o", predictions]
        predicted = chain.add("predict", command, [fitted], gpus=False)
        if any(u.emotion for _, u in rows(select(index.conversations, [split], path))):
            chain.add("score", ["score-pairs", path, predictions, "--split", split], [predicted], gpus=False)
    return chain.jobs
