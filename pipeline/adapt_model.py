"""`adapt-model`: a fitted model taught a few more conversations."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Unpack

from emocause.data.corpus import HELD_OUT, Conversation, Pair, describe_choice, rows, select, splits
from emocause.data.readers import ReadOptions, read_corpus
from emocause.pipeline.model_inputs import ModelInputs
from emocause.pipeline.named_index import named_index
from emocause.pipeline.predict_pairs import READY
from emocause.runtime.arguments import Places, listed
from emocause.runtime.devices import runtimes
from emocause.runtime.errors import InputError
from emocause.runtime.wording import counted
from emocause.train.adapt import adapt
from emocause.train.model_folder import check_destination, load_model

log = logging.getLogger("emocause")
_UNLABELLED_CONVERSATIONS = 50  # more would only take longer


def adapt_model(
    corpus: Places,
    output: str | Path,
    *,
    model: str | Path | None = None,
    train_on: Sequence[str] = (),
    media: Places = (),
    seed: int = 0,
    device: str = "auto",
    precision: str = "auto",
    **reading: Unpack[ReadOptions],
) -> Path:
    """Start from `model`, or the ready model, and write the folder `output`. `corpus` may be an index."""
    start, output, named = Path(model or READY), Path(output), listed(corpus)
    if output.resolve() == start.resolve():
        raise InputError(f"{output} is the model to start from, which would be lost. Give -o another name.")
    check_destination(output)
    index = named_index(named, reading, media)
    conversations = _labelled(index.conversations if index else read_corpus(named, **reading), train_on, named)
    devices = runtimes(device, precision)
    earlier = load_model(start, devices[0].device)
    if not earlier.system.can_adapt:
        raise InputError(f"{start} is of the system {earlier.description.system}, which cannot be adapted. Use joint.")
    inputs = ModelInputs(earlier.description.recipes, devices)
    if index:
        stores = inputs.stored(index, conversations)
    else:
        conversations = inputs.with_media(conversations, media)
        stores = inputs.encoded(conversations)
    adapt(earlier, conversations, stores, output, seed)
    return output


def _labelled(every: Sequence[Conversation], train_on: Sequence[str], named: Sequence[str]) -> list[Conversation]:
    """A held-out split is learned from only if it is named, or is all that there is."""
    source = " and ".join(named)
    chosen = select(every, train_on or [s for s in splits(every) if s not in HELD_OUT] or splits(every), source)
    log.info("Learning from %s.", describe_choice(chosen, every))
    if not any(u.emotion for _, u in rows(chosen)):
        raise InputError(f'{source} has no emotion labels to learn from. Fill in some cells of an "emotion" column.')
    if any(u.emotion and not u.unchecked for _, u in rows(chosen)):
        chosen = list(map(_without_predictions, chosen))
    labelled = [c for c in chosen if any(u.emotion for u in c.utterances)]
    unlabelled = [c for c in chosen if not any(u.emotion for u in c.utterances)]
    labels = counted(sum(bool(u.emotion) for _, u in rows(labelled)), "label")
    log.info("It has %s in %s.", labels, counted(len(labelled), "conversation"))
    if len(unlabelled) > _UNLABELLED_CONVERSATIONS:
        log.info("Of the conversations with no label, only the first %d are used.", _UNLABELLED_CONVERSATIONS)
    return labelled + unlabelled[:_UNLABELLED_CONVERSATIONS]


def _without_predictions(conversation: Conversation) -> Conversation:
    """Rows that are still as predict-pairs wrote them may never have been checked, and would teach its own errors."""
    unchecked = {u.id for u in conversation.utterances if u.unchecked}
    utterances = tuple(replace(u, emotion=None) if u.id in unchecked else u for u in conversation.utterances)

    def checked(pairs: tuple[Pair, ...] | None) -> tuple[Pair, ...] | None:
        return pairs and tuple(pair for pair in pairs if pair.utterance not in unchecked)

    return replace(
        conversation, utterances=utterances, pairs=checked(conversation.pairs), spans=checked(conversation.spans)
    )
