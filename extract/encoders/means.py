"""The mean of each owner's states, such as a word's tokens or a clip's frames, which come a group at a time."""

import numpy as np
import torch
from torch import Tensor


class Means:
    """Owners count from 0. States whose owner is -1 go to a first row, which is dropped."""

    def __init__(self, count: int) -> None:
        self._sizes = np.zeros(count + 1, np.float32)
        self._sums: Tensor | None = None

    def add(self, states: Tensor, owners: np.ndarray) -> None:
        if self._sums is None:
            self._sums = states.new_zeros(len(self._sizes), *states.shape[1:])
        self._sums.index_add_(0, torch.from_numpy(owners + 1).to(states.device), states)
        self._sizes += np.bincount(owners + 1, minlength=len(self._sizes))

    def result(self) -> Tensor:
        """[owners, ...], with zeros for an owner that had no states."""
        assert self._sums is not None
        sizes = self._sizes.clip(min=1).reshape(-1, *[1] * (self._sums.ndim - 1))
        return self._sums.div_(torch.from_numpy(sizes).to(self._sums.device))[1:]
