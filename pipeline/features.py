"""A store opened for a user's own code."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from torch.utils.data import Dataset

from emocause.data.corpus import Key, emotion_names, rows, select
from emocause.data.storage.index import read_index
from emocause.data.storage.store import Store, open_store


@dataclass(frozen=True)
class Features:
    """One store's rows, in the order of the corpus."""

    store: Store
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
    return Features(open_store(index, name, chosen), [key for key, _ in rows(chosen)], emotions, labels)
