"""A store opened for a user's own code."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import Dataset

from emocause.data.corpus import Conversation, Key, emotion_names, rows, select, speaker_numbers
from emocause.data.storage.index import read_index
from emocause.data.storage.store import Store, open_store
from emocause.train.labels import pair_positions


class ConversationTensors(NamedTuple):
    """One conversation of n utterances. `collate` puts a batch's axis first, and pads the rest to its longest."""

    features: Tensor  # [n, layers or frames, width]; zeros where not `present`
    present: Tensor  # [n], whether the row is good; false in padding
    speakers: Tensor  # [n], numbered as they appear; -1 if unknown, and in padding
    labels: Tensor  # [n], into `Features.emotions`; -1 if unlabelled, and in padding
    pairs: Tensor  # [n, n], whether the row's emotion is caused by the column's utterance
    has_cause_labels: Tensor  # []
    length: Tensor  # []


@dataclass(frozen=True)
class Features:
    """One store's rows, in the order of the corpus."""

    store: Store
    corpus: Sequence[Conversation]
    keys: list[Key]
    emotions: tuple[str, ...]
    labels: np.ndarray  # [N], into `emotions`; -1 where there is none

    @cached_property
    def values(self) -> np.ndarray:
        """[N, layers, width], or [N, 16, width] for video. Rows that are not `good` hold NaN."""
        return self.store.features()

    @property
    def good(self) -> np.ndarray:
        return self.store.good

    def dataset(self) -> Dataset[tuple[torch.Tensor, int]]:
        """(features, label) for each good row, read from the disk as it is asked for."""
        return _Rows(self)

    def conversations(self) -> Conversations:
        """Each conversation of `corpus` as tensors, for a DataLoader with `collate_fn=conversations.collate`."""
        return Conversations(self)


class Conversations(Dataset[ConversationTensors]):
    def __init__(self, features: Features) -> None:
        self._features, self._good = features, features.good
        self._starts = np.cumsum([0, *(len(c.utterances) for c in features.corpus)])

    def __len__(self) -> int:
        return len(self._features.corpus)

    def __getitem__(self, index: int) -> ConversationTensors:
        conversation = self._features.corpus[index]
        start, length = self._starts[:-1][index], len(conversation.utterances)
        own = slice(start, start + length)
        values = self._features.store.features(own)
        values[~self._good[own]] = 0
        pairs = torch.zeros(length, length, dtype=torch.bool)
        for position in pair_positions(conversation):
            pairs[position] = True
        return ConversationTensors(
            torch.from_numpy(values),
            torch.tensor(self._good[own]),
            torch.tensor(speaker_numbers(u.speaker for u in conversation.utterances)),
            torch.tensor(self._features.labels[own]),
            pairs,
            torch.tensor(conversation.causes is not None),
            torch.tensor(length),
        )

    @staticmethod
    def collate(items: Sequence[ConversationTensors]) -> ConversationTensors:
        features, present, speakers, labels, pairs, has_cause_labels, lengths = map(list, zip(*items))
        longest = int(max(lengths))
        return ConversationTensors(
            pad_sequence(features, batch_first=True),
            pad_sequence(present, batch_first=True),
            pad_sequence(speakers, batch_first=True, padding_value=-1),
            pad_sequence(labels, batch_first=True, padding_value=-1),
            torch.stack([torch.nn.functional.pad(square, (0, longest - len(square)) * 2) for square in pairs]),
            torch.stack(has_cause_labels),
            torch.stack(lengths),
        )


class _Rows(Dataset[tuple[torch.Tensor, int]]):
    def __init__(self, features: Features) -> None:
        self._store, self._labels, self._rows = features.store, features.labels, np.flatnonzero(features.good)

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, index: int) -> tuple[torch.Tensor, int]:
        row = self._rows[index]
        return torch.from_numpy(self._store.features(slice(row, row + 1))[0]), int(self._labels[row])


def open_features(features: str | Path, name: str = "text", split: str | None = None) -> Features:
    """The store `name` of the index `features`: one split, or all of them."""
    index = read_index(Path(features))
    chosen = select(index.conversations, [split], features) if split else index.conversations
    emotions = emotion_names(index.conversations)
    labels = np.array([emotions.index(u.emotion) if u.emotion else -1 for _, u in rows(chosen)])
    return Features(open_store(index, name, chosen), chosen, [key for key, _ in rows(chosen)], emotions, labels)
