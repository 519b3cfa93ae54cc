"""`label-emotions`: a language model's emotion for each utterance, as a store."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from emocause.data.corpus import ECF_EMOTIONS, NEUTRAL, emotion_names, select, splits
from emocause.data.storage.index import Index, read_index
from emocause.data.storage.parts import StoreFiles
from emocause.data.storage.preprocessing import PromptSettings
from emocause.data.storage.recipe import ENDPOINT, Recipe
from emocause.data.storage.rows import Results
from emocause.extract.job import Job, refuse_to_overwrite
from emocause.extract.labellers.local import LocalLabeller
from emocause.extract.labellers.prompts import choose_examples
from emocause.extract.outcome import MAX_FAILURES
from emocause.extract.pretrained.checkpoints import fetch
from emocause.extract.pretrained.tuned import read_tuning
from emocause.runtime.errors import InputError

DEFAULT_MODEL = "google/flan-t5-base"


@dataclass
class _EndpointJob(Job):
    """Its encoder gives only the recipe."""

    url: str = ""
    workers: int = 1

    def start(self) -> tuple[Mapping[str, str], Results]:
        from emocause.extract.labellers.endpoint import Endpoint

        return {}, Endpoint(self.url, self.encoder.recipe).ask_all(self.to_encode, self.workers)


def label_emotions(
    features: str | Path,
    *,
    model: str | None = None,
    few_shot: bool = False,
    endpoint: str | None = None,
    name: str = "labels",
    split: Sequence[str] = (),
    workers: int = 8,
    overwrite: bool = False,
    max_failures: float = MAX_FAILURES,
    device: str = "auto",
    precision: str = "auto",
) -> Path:
    """`model` is a hub id, a folder, the output of `tune_labeller`, or with `endpoint` the name that it serves."""
    if endpoint is not None and not (model and endpoint.startswith(("http://", "https://"))):
        raise InputError("--endpoint takes an http(s) URL, and needs --model: the name that the server knows it by.")
    index = read_index(Path(features))
    files = StoreFiles(index, name)
    labeller = LocalLabeller(_recipe(index, model or DEFAULT_MODEL, few_shot, remote=endpoint is not None))
    if not overwrite:
        refuse_to_overwrite(files, labeller.recipe)
    only = splits(select(index.conversations, split, index.path)) if split else None
    if endpoint:
        job: Job = _EndpointJob(files, labeller, only=only, url=endpoint, workers=workers)
    else:
        job = Job(files, labeller, device, precision, only=only)
    if problem := job.run(max_failures):
        raise InputError(problem)
    return files.path


def _recipe(index: Index, model: str, few_shot: bool, remote: bool) -> Recipe:
    labels = emotion_names(c for c in index.conversations if c.split in ("train", "dev"))
    labels = labels if len(labels) > 1 else (NEUTRAL, *ECF_EMOTIONS)
    if remote:
        recipe = Recipe("labels", ENDPOINT, model, pooling="answer")
    else:
        checkpoint = fetch(model)
        recipe = Recipe("labels", LocalLabeller.kind, checkpoint.name, checkpoint.revision, pooling="likelihood")
        if tuning := read_tuning(checkpoint.folder):
            if not tuning.folds:
                raise InputError(f"{model} is a tuned encoder, not a labeller. Give it to extract-features --encoder.")
            labels, recipe = tuple(tuning.labels), replace(recipe, tuned_on=tuple(tuning.tuned_on))
    train = [c for c in index.conversations if c.split == "train"]
    prompt = PromptSettings(labels, choose_examples(train, labels) if few_shot else ())
    return replace(recipe, context="previous", preprocessing=prompt)
