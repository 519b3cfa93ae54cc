"""Which conversations a model learns from and is selected on, and which stores it uses."""

import logging
from collections.abc import Sequence

from emocause.data.corpus import Conversation, describe_choice, select
from emocause.data.storage.index import Index
from emocause.data.storage.parts import StoreFiles
from emocause.data.storage.recipe import MODALITIES
from emocause.runtime.errors import InputError
from emocause.runtime.files import digest
from emocause.train.systems.base import System

log = logging.getLogger("emocause")


def train_and_dev(index: Index, train_on: Sequence[str] = ()) -> tuple[list[Conversation], list[Conversation]]:
    """The labelled conversations to learn from, and `dev`, or else a tenth of the former.

    The tenth depends only on the ids, so that a tuned encoder and the stages after it hold out the same one.
    """
    if not train_on and not any(c.split == "train" for c in index.conversations):
        raise InputError(f'{index.path} has no "train" split. Name the splits to learn from with --train-on.')
    chosen = select(index.conversations, train_on or ["train"], index.path)
    train = [c for c in chosen if any(u.emotion for u in c.utterances)]
    log.info("Learning from %s.", describe_choice(chosen, index.conversations))
    if len(train) < len(chosen):
        log.info("Leaving out %d conversations that have no labels.", len(chosen) - len(train))
    if not train:
        raise InputError(f'{index.path}: split "{chosen[0].split}" has no emotion labels. Extract a labelled corpus.')
    dev = [c for c in index.conversations if c.split == "dev" and any(u.emotion for u in c.utterances)]
    if dev and not any(c.split == "dev" for c in train):
        log.info('Selecting on the split "dev".')
        return train, dev
    if len(train) < 2:
        raise InputError(
            f"{index.path} has one labelled conversation, and selecting a model needs another. "
            'Add a "conversation" column to the table, or a dev split.'
        )
    held_out = set(sorted(((c.split, c.id) for c in train), key=digest)[: max(1, len(train) // 10)])
    log.info("Selecting on %d of the %d conversations, since there is no separate dev.", len(held_out), len(train))
    return [c for c in train if (c.split, c.id) not in held_out], [c for c in train if (c.split, c.id) in held_out]


def stores_for(system: type[System], index: Index, chosen: Sequence[str] = ()) -> list[str]:
    """Those `chosen`, or else the usual ones. A system that takes labels also gets "labels", if it has no other."""
    names = list(dict.fromkeys(chosen)) or _usual_stores(system, index)
    labels = labels_stores(index) if system.takes_labels_store else []
    if "labels" in labels and set(names).isdisjoint(labels):
        names.append("labels")
    return names


def _usual_stores(system: type[System], index: Index) -> list[str]:
    """For each modality, the store of the system's preset if it exists, or the plain one."""
    existing = index.store_names()
    names = []
    for modality in MODALITIES:
        preferred = [name for name in (f"{system.preset}-{modality}", modality) if name in existing]
        names += preferred[:1]
    if not names:
        advice = f"Choose from {', '.join(existing)} with --use." if existing else "Run extract-features first."
        raise InputError(f"{index.path} has no text, audio or video store beside it. {advice}")
    return names


def labels_stores(index: Index) -> list[str]:
    recipes = {name: StoreFiles(index, name).newest_recipe() for name in index.store_names()}
    return [name for name, recipe in recipes.items() if recipe and recipe.modality == "labels"]
