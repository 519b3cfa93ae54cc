"""The keys and values that one block of Whisper's decoder makes of the sound, and attention to them."""

from collections.abc import Iterable, Sequence
from typing import Protocol

import torch
from torch import Tensor

from emocause.extract.encoders.fast.layers import Layer
from emocause.runtime.devices import Runtime


class Memory(Protocol):
    def attend(self, queries: Tensor, windows: Sequence[int]) -> tuple[Tensor, Tensor]:
        """[windows, heads, head width] -> the same, and the weights as [windows, heads, frames]."""
        ...


class FloatMemory:
    def __init__(self, windows: Iterable[Tensor]) -> None:
        self._windows = [window.permute(1, 2, 0, 3).contiguous() for window in windows]

    def attend(self, queries: Tensor, windows: Sequence[int]) -> tuple[Tensor, Tensor]:
        queries = queries[:, :, None] * queries.shape[-1] ** -0.5
        scores = torch.stack([query @ self._windows[window][0].mT for query, window in zip(queries, windows)])
        weights = scores.softmax(-1)
        attended = torch.stack([own @ self._windows[window][1] for own, window in zip(weights, windows)])
        return attended[:, :, 0], weights[:, :, 0].float()


def memory_of(to_keys_and_values: Layer, states: Sequence[Tensor], heads: int, runtime: Runtime) -> Memory:
    """Either kind is given each window as [frames, 2, heads, head width]."""
    windows = (to_keys_and_values(window).unflatten(1, (2, heads, -1)) for window in states)
    if runtime.precision == "int8":
        from emocause.extract.transcription.byte_memory import HEAD_WIDTH, ByteMemory

        if states[0].shape[1] == heads * HEAD_WIDTH:
            return ByteMemory(windows, len(states), len(states[0]), heads)
    return FloatMemory(windows)
