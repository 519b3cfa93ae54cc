"""`label-emotions`: a language model's emotion for each utterance, as a store."""

import logging
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from emocause.data.corpus import ECF_EMOTIONS, NEUTRAL, emotion_names, select, splits
from emocause.data.storage.index import Index, read_index
from emocause.data.storage.parts import Work
from emocause.data.storage.recipe import Recipe
from emocause.extract.job import MAX_FAILURES, Job, check_failures, refuse_to_overwrite, summary
from emocause.extract.labellers import NAME
from emocause.extract.labellers.prompts import Prompt, choose_examples
from emocause.extract.plan import computed_here
from emocause.extract.pretrained.checkpoints import fetch
from emocause.extract.recipes import TUNED_SETTINGS
from emocause.runtime.errors import InputError

log = logging.getLogger("emocause")
DEFAULT_MODEL = "google/flan-t5-base"


def label_emotions(
    features: str | Path,
    *,
    model: str | None = None,
    few_shot: bool = False,
    endpoint: str | None = None,
    name: str = NAME,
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
    work = Work(index, name)
    recipe = _recipe(index, model or DEFAULT_MODEL, few_shot, remote=endpoint is not None)
    if not overwrite:
        refuse_to_overwrite(work, recipe)
    job = Job(work, recipe, only=splits(select(index.conversations, split, index.path)) if split else None)
    if endpoint:
        from emocause.extract.labellers.endpoint import ask_all

        entries = job.run(lambda units: ({}, ask_all(units, recipe, endpoint, workers)))
    else:
        entries = job.run(partial(computed_here, recipe, device, precision))
    log.info("%s: %s", work.path, summary(entries))
    check_failures(work, entries, max_failures)
    return work.path


def _recipe(index: Index, model: str, few_shot: bool, remote: bool) -> Recipe:
    train = [c for c in index.conversations if c.split == "train"]
    labels = emotion_names(c for c in index.conversations if c.split in ("train", "dev"))
    labels = labels if len(labels) > 1 else (NEUTRAL, *ECF_EMOTIONS)
    revision, marks = "", {}
    if not remote:
        checkpoint = fetch(model)
        model, revision = checkpoint.name, checkpoint.revision
        if (checkpoint.folder / TUNED_SETTINGS).exists():
            about = checkpoint.settings(TUNED_SETTINGS)
            if "folds" not in about:
                raise InputError(f"{model} is a tuned encoder, not a labeller. Give it to extract-features --encoder.")
            labels, marks = about["labels"], {"tuned_on": about["tuned_on"]}
    prompt = Prompt(labels, choose_examples(train, labels) if few_shot else ())
    pooling = "answer" if remote else "likelihood"
    return Recipe("labels", model, revision, (), pooling, "previous", preprocessing=prompt.settings() | marks)
