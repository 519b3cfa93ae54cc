"""Which conversations a model learns from and is selected on, and which stores it uses."""

import logging
from collections.abc import Sequence

from emocause.data.corpus import Conversation, select
from emocause.data.storage.index import Index
from emocause.data.storage.recipe import MODALITIES
from emocause.runtime.errors import InputError
from emocause.runtime.files import digest

log = logging.getLogger("emocause")


def train_and_dev(index: Index, train_on: Sequence[str] = ()) -> tuple[list[Conversation], list[Conversation]]:
    """The labelled conversations to learn from, and `dev`, or else a tenth of the former.

    The tenth depends only on the ids, so that a tuned encoder and the stages after it hold out the same one.
    """
    if not train_on and not any(c.split == "train" for c in index.conversations):
        raise InputError(f'{index.path} has no "train" split. Name the splits to learn from with --train-on.')
    chosen = select(index.conversations, train_on or ["train"], index.path)
    train = [c for c in chosen if any(u.emotion for u in c.utterances)]
    if not train:
        raise InputError(f'{index.path}: split "{chosen[0].split}" has no emotion labels. Extract a labelled corpus.')
    dev = [c for c in index.conversations if c.split == "dev" and any(u.emotion for u in c.utterances)]
    if dev and not any(c.split == "dev" for c in train):
        return train, dev
    if len(train) < 2:
        raise InputError(
            f"{index.path} has one labelled conversation, and selecting a model needs another. "
            'Add a "conversation" column to the table, or a dev split.'
        )
    held_out = set(sorted(((c.split, c.id) for c in train), key=digest)[: max(1, len(train) // 10)])
    log.info("Selecting on %d of the %d conversations, since there is no separate dev.", len(held_out), len(train))
    return [c for c in train if (c.split, c.id) not in held_out], [c for c in train if (c.split, c.id) in held_out]


def default_stores(index: Index, preset: str | None) -> list[str]:
    """For each modality, the preset's store if it exists, else the plain one."""
    existing = index.store_names()
    names = []
    for modality in MODALITIES:
        names += [name for name in (f"{preset}-{modality}", modality) if name in existing][:1]
    if not names:
        advice = f"Choose from {', '.join(existing)} with --use." if existing else "Run extract-features first."
        raise InputError(f"{index.path} has no text, audio or video store beside it. {advice}")
    return names + (["labels"] if preset == "petkaz" and "labels" in existing else [])
