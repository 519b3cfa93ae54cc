"""`submit-slurm`: the whole job as a chain of Slurm jobs."""

import logging
import math
import os
import re
import shutil
import subprocess
import sysconfig
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.resources import files
from pathlib import Path
from typing import Any

from emocause.data.corpus import rows, select
from emocause.data.storage.index import read_index
from emocause.extract.job import MAX_FAILURES
from emocause.pipeline.extraction import extract
from emocause.pipeline.inspection import inspect
from emocause.runtime.errors import InputError

log = logging.getLogger("emocause")
_SCRIPT = str(files("emocause.slurm") / "task.sbatch")


@dataclass(frozen=True)
class Resources:
    partition: str | None = None
    gpus: int = 0
    cpus: int = 4
    memory: str | None = None
    time: str = "2:00:00"
    options: Sequence[str] = ()  # passed to sbatch as they are
    cpu_partition: str | None = None  # for the jobs that need no GPU

    def flags(self) -> list[str]:
        """One node, since a command is one process and cannot reach the GPUs of another."""
        values = {"nodes": 1, "partition": self.partition, "gpus": self.gpus, "cpus-per-task": self.cpus}
        values |= {"mem": self.memory, "time": self.time}
        return [*(f"--{name}={value}" for name, value in values.items() if value), *self.options]


def _for_light_jobs(resources: Resources) -> Resources:
    """Many sites keep jobs without a GPU out of their GPU partitions, and some have no other to offer."""
    if resources.cpu_partition:
        return replace(resources, partition=resources.cpu_partition, gpus=0)
    if not resources.gpus:
        return resources
    in_default_partition = replace(resources, partition=None, gpus=0)
    trial = _sbatch(["--test-only", *in_default_partition.flags(), _SCRIPT])
    # Unless a site sets EnforcePartLimits, a job over the time limit passes the trial, and then waits for ever.
    if trial.returncode == 0 and _minutes(resources.time) <= _default_partitions_minutes():
        return in_default_partition
    log.info("The default partition cannot take the jobs that need no GPU, so each asks for one. See --cpu-partition.")
    return replace(resources, gpus=1)


def _default_partitions_minutes() -> float:
    listed = subprocess.run(["sinfo", "--noheader", "--format=%P %l"], capture_output=True, text=True).stdout
    default = re.search(r"\* (\S+)", listed)
    return _minutes(default[1]) if default else math.inf


def _minutes(time: str) -> float:
    """Of Slurm's "M", "M:S", "H:M:S", "D-H", "D-H:M" and "D-H:M:S". Zero or a word means no limit."""
    if not time[0].isdigit():
        return math.inf
    days, _, clock = time.rpartition("-")
    numbers = [int(number) for number in clock.split(":")]
    units = (60, 1, 1 / 60) if days or len(numbers) == 3 else (1, 1 / 60)
    return int(days or 0) * 24 * 60 + sum(number * unit for number, unit in zip(numbers, units)) or math.inf


def _sbatch(arguments: Sequence[object]) -> subprocess.CompletedProcess[str]:
    environment = os.environ | {"HF_HUB_OFFLINE": "1"}  # the weights are fetched already
    return subprocess.run(["sbatch", *map(str, arguments)], capture_output=True, text=True, env=environment)


class _Chain:
    def __init__(self, folder: Path) -> None:
        self._logs = folder / "logs"
        self.jobs: dict[str, str] = {}

    def add(
        self, name: str, command: Sequence[object], resources: Resources, after: Sequence[str] = (), array: int = 0
    ) -> str:
        self._logs.mkdir(exist_ok=True)
        output = f"{str(self._logs).replace('%', '%%')}/{name}-{'%A_%a' if array else '%j'}.log"
        flags = ["--parsable", f"--job-name={name}", f"--output={output}", *resources.flags()]
        flags += [f"--array=0-{array - 1}"] if array else []
        flags += [f"--dependency=afterok:{':'.join(after)}", "--kill-on-invalid-dep=yes"] if after else []
        program = Path(sysconfig.get_path("scripts"), str(command[0]))
        reply = _sbatch([*flags, _SCRIPT, program if program.exists() else command[0], *command[1:]])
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
    index, chain = read_index(path), _Chain(path.parent)
    learned = (
        select(index.conversations, train_on, path)
        if train_on
        else [c for c in index.conversations if c.split == "train"]
    )
    light, described = _for_light_jobs(resources), inspect(path)["stores"]
    merged = []
    for name in stores:
        modality = described[name]["recipe"]["modality"]
        command = ["extract-features", "-o", path, "--modality", modality, "--name", name, "--precision", precision]
        array = chain.add(f"extract-{name}", [*command, "--shard", f"TASK/{shards}"], resources, array=shards)
        # Slurm counts a whole array as failed once a task was cancelled by pre-emption, even if it then succeeds.
        tasks = [f"{array}_{shard}" for shard in range(shards)]
        merged.append(chain.add(f"merge-{name}", [*command, "--max-failures", max_failures], light, tasks))
    if any(u.emotion for _, u in rows(learned)):
        model, predictions = path.with_name("model"), path.with_name("predictions.json")
        choices = [f"--use={name}" for name in stores] + [f"--train-on={split}" for split in train_on]
        fitted = chain.add("fit", ["fit-stages", path, "-o", model, "--system", system, *choices], resources, merged)
        known = {c.split for c in index.conversations}
        split = next((name for name in ("test", "official", "dev") if name in known - set(train_on)), learned[0].split)
        command = ["predict-pairs", "--model", model, path, "--split", split, "-o", predictions]
        predicted = chain.add("predict", command, light, [fitted])
        if any(u.emotion for _, u in rows(select(index.conversations, [split], path))):
            chain.add("score", ["score-pairs", path, predictions, "--split", split], light, [predicted])
    return chain.jobs
