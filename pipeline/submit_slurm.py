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

from emocause.data.corpus import Conversation, rows, select, splits
from emocause.data.storage.index import Index, read_index
from emocause.data.storage.parts import StoreFiles
from emocause.extract.outcome import MAX_FAILURES
from emocause.pipeline.extract_features import extract
from emocause.runtime.arguments import Places
from emocause.runtime.errors import InputError
from emocause.train.systems import DEFAULT_SYSTEM

log = logging.getLogger("emocause")
_SCRIPT = str(files("emocause.slurm") / "task.sbatch")
_LEAST_MINUTES = 4  # the script asks for its signal two minutes before the limit, and Slurm may be a minute early
_TIME = re.compile(r"(?:(\d+)-)?(\d+(?::\d+){0,2})")


@dataclass(frozen=True)
class Resources:
    partition: str | None = None
    gpus: int = 0
    cpus: int = 4
    memory: str | None = None
    time: str = "2:00:00"
    options: Sequence[str] = ()  # passed to sbatch as they are
    cpu_partition: str | None = None  # for the jobs that need no GPU

    def __post_init__(self) -> None:
        if _minutes(self.time) < _LEAST_MINUTES:
            raise InputError(
                f"--time {self.time} is under {_LEAST_MINUTES} minutes, so each job would stop to save as soon as it "
                "starts. Slurm reads 1:00 as a minute; an hour is 1:00:00."
            )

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
    default = re.search(rf"\* ({_TIME.pattern})", listed)
    return _minutes(default[1]) if default else math.inf


def _minutes(time: str) -> float:
    """Of Slurm's "M", "M:S", "H:M:S", "D-H", "D-H:M" and "D-H:M:S". Zero means no limit."""
    if time.lower() in ("infinite", "unlimited"):
        return math.inf
    if not (parts := _TIME.fullmatch(time)):
        raise InputError(f'--time "{time}" is not a time that Slurm reads. Write minutes, H:M:S or D-H:M:S.')
    days, clock = parts.groups()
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
        if array:
            flags.append(f"--array=0-{array - 1}")
        if after:
            flags += [f"--dependency=afterok:{':'.join(after)}", "--kill-on-invalid-dep=yes"]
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
    corpus: Places,
    output: str | Path,
    resources: Resources,
    shards: int = 4,
    system: str = DEFAULT_SYSTEM,
    train_on: Sequence[str] = (),
    precision: str = "auto",
    max_failures: float = MAX_FAILURES,
    **extraction: Any,
) -> dict[str, str]:
    """Prepare here, where there is internet; then extract, merge, fit, predict and score. Returns the job ids.

    `extraction` takes the options of `extract`. The jobs find what those decided in the index and the stores' recipes.
    """
    if not shutil.which("sbatch"):
        raise InputError("There is no sbatch on this machine. Run submit-slurm on a cluster's login node.")
    path = Path(output).absolute()
    stores = extract(corpus, path, prepare=True, precision=precision, **extraction)
    index, chain = read_index(path), _Chain(path.parent)
    to_learn_from = select(index.conversations, train_on, path) if train_on else _of_split(index, "train")
    light = _for_light_jobs(resources)
    merged = []
    for name in stores:
        recipe = StoreFiles(index, name).newest_recipe()
        assert recipe is not None
        store = ["--modality", recipe.modality, "--name", name, "--precision", precision]
        command = ["extract-features", "-o", path, *store]
        array = chain.add(f"extract-{name}", [*command, "--shard", f"TASK/{shards}"], resources, array=shards)
        # Slurm counts a whole array as failed once a task was cancelled by pre-emption, even if it then succeeds.
        tasks = [f"{array}_{shard}" for shard in range(shards)]
        merged.append(chain.add(f"merge-{name}", [*command, "--max-failures", max_failures], light, tasks))
    if not _has_labels(to_learn_from):
        log.info("No model will be fitted, since the splits to learn from have no emotions. See --train-on.")
        return chain.jobs
    model, predictions = path.with_name("model"), path.with_name("predictions.json")
    choices = [f"--use={name}" for name in stores] + [f"--train-on={split}" for split in train_on]
    fitted = chain.add("fit", ["fit-stages", path, "-o", model, "--system", system, *choices], resources, merged)
    unseen = set(splits(index.conversations)) - set(splits(to_learn_from))
    split = next((name for name in ("test", "official", "dev") if name in unseen), to_learn_from[0].split)
    command = ["predict-pairs", "--model", model, path, "--split", split, "-o", predictions]
    predicted = chain.add("predict", command, light, [fitted])
    if _has_labels(_of_split(index, split)):
        chain.add("score", ["score-pairs", path, predictions, "--split", split], light, [predicted])
    return chain.jobs


def _of_split(index: Index, split: str) -> list[Conversation]:
    return [c for c in index.conversations if c.split == split]


def _has_labels(conversations: Sequence[Conversation]) -> bool:
    return any(u.emotion for _, u in rows(conversations))
