"""A store's rows as the tensors that the stages take."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from emocause.data.storage.recipe import RAW
from emocause.data.storage.rows import WITHOUT_EXCLAMATIONS
from emocause.data.storage.store import Store
from emocause.runtime.errors import InputError

_ROWS_AT_ONCE = 2048


@dataclass(frozen=True)
class Input:
    values: Tensor  # [N, width]; a row that is not present is all zeros, and is masked wherever it is used
    present: Tensor  # [N]
    without_exclamations: Tensor | None = None  # [N, width], the same rows from text with each "!" read as "."


def read_input(store: Store, device: torch.device) -> Input | None:
    """Layers side by side, or the mean over frames. None if no row is good."""
    good = store.good
    if store.recipe.kind == RAW:
        raise InputError(f"{store.title} holds raw media, which no stage takes. Choose other stores with --use.")
    if not good.any():
        return None
    blocks = []
    for at in range(0, len(good), _ROWS_AT_ONCE):
        block = store.features(slice(at, at + _ROWS_AT_ONCE))
        blocks.append(block.mean(1) if store.recipe.modality == "video" else block.reshape(len(block), -1))
    values = np.concatenate(blocks)
    values[~good] = 0
    if not np.isfinite(values).all():
        raise InputError(f"{store.title} is damaged: rows marked good are not numbers. Delete it and extract it again.")
    tensors = [torch.from_numpy(values), torch.from_numpy(good)]
    others = store.read(WITHOUT_EXCLAMATIONS)
    if others is not None and any(map(len, others)):  # a row is empty where it would be the same
        tensors.append(torch.from_numpy(np.stack([other if len(other) else row for row, other in zip(values, others)])))
    return Input(*(tensor.to(device) for tensor in tensors))
