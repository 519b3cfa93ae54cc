"""A store's rows as the tensors that the stages take."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from emocause.data.storage.store import Store
from emocause.runtime.errors import InputError

_ROWS_AT_ONCE = 2048


@dataclass(frozen=True)
class Input:
    values: Tensor  # [N, width]; a row that is not present is all zeros, and is masked wherever it is used
    present: Tensor  # [N]
    calm: Tensor | None = None  # [N, width], the same rows in the second spelling

    def take(self, rows: Tensor, calm: Tensor) -> Tensor:
        """`calm` says, for each of `rows`, which spelling to take."""
        values = self.values.index_select(0, rows)
        if self.calm is not None and calm.any():
            values[calm] = self.calm.index_select(0, rows[calm])
        return values


def read_input(store: Store, device: torch.device) -> Input | None:
    """Layers side by side, or the mean over frames. None if no row is good."""
    good = store.good
    if store.recipe.encoder == "raw":
        raise InputError(f"{store.path} holds raw media, which no stage takes. Choose other stores with --use.")
    if not good.any():
        return None
    blocks = []
    for at in range(0, len(good), _ROWS_AT_ONCE):
        block = store.features(slice(at, at + _ROWS_AT_ONCE))
        blocks.append(block.mean(1) if store.recipe.modality == "video" else block.reshape(len(block), -1))
    values = np.concatenate(blocks)
    values[~good] = 0
    if not np.isfinite(values).all():
        raise InputError(f"{store.path} has rows marked good that are not numbers. Delete it and extract it again.")
    calm = None
    respelled = store.read("calm")
    if respelled is not None and any(map(len, respelled)):
        calm = torch.from_numpy(np.stack([new if len(new) else old for old, new in zip(values, respelled)])).to(device)
    return Input(torch.from_numpy(values).to(device), torch.from_numpy(good).to(device), calm)


class Standardiser(nn.Module):
    """Centres and scales each feature by the training rows. Until it is fitted it changes nothing."""

    mean: Tensor
    gain: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("gain", torch.ones(width))

    def fit(self, values: Tensor) -> None:
        self.mean = values.mean(0)
        spread = (values - self.mean).square_().mean(0).sqrt()
        # The floor keeps a feature that never varied in training from swamping the rest when it does.
        self.gain = 1 / (spread + 0.01 * spread.median() + 1e-3)

    def forward(self, values: Tensor) -> Tensor:
        return torch.addcmul(-self.mean * self.gain, values, self.gain)
