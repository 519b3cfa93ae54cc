"""What the trainer asks of a system."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from emocause.train.examples import OFFSETS, REACH, Batch, Examples
from emocause.train.loop import Trainer


@dataclass(frozen=True)
class Shape:
    """What a system knows of a store. A labels store has the emotion names of its columns."""

    modality: str
    width: int
    labels: Sequence[str] = ()
    tuned: bool = False  # whether it carries stage heads


@dataclass(frozen=True)
class Options:
    paper_settings: bool = False
    members: int = 1


@dataclass(frozen=True)
class Probabilities:
    emotion: Tensor  # [N, emotions]
    candidate: Tensor  # [N]
    cause: Tensor  # [N, OFFSETS, emotions]: that the utterance at this offset is a cause, given the emotion

    def product(self) -> Tensor:
        """[N, OFFSETS, emotions]: P(emotion) × P(cause | emotion)."""
        return self.cause * self.emotion[:, None]

    def cascade(self) -> Tensor:
        """The papers' way: only the likeliest emotion, and only causes that the second stage kept."""
        chosen = F.one_hot(self.emotion.argmax(1), self.emotion.shape[1])
        kept = F.pad(self.candidate > 0.5, (REACH, REACH)).unfold(0, OFFSETS, 1)
        return self.cause * chosen[:, None] * kept[..., None]


class System(nn.Module):
    """`threshold` is the pair probability to pass, or None to choose it on dev."""

    preset: str | None = None
    threshold: float | None = 0.5
    finds_spans = False
    has_candidate_stage = True

    def __init__(self, shapes: Mapping[str, Shape], emotions: Sequence[str], options: Options) -> None:
        super().__init__()
        self.shapes, self.emotions, self.options = shapes, emotions, options

    def fit(self, train: Examples, dev: Examples, trainer: Trainer, heads: Mapping[str, Mapping[str, Tensor]]) -> None:
        """`heads` holds, by store, the weights that were tuned together with its encoder."""
        raise NotImplementedError

    def predict(self, examples: Examples, calm: bool = False) -> Probabilities:
        raise NotImplementedError

    def pair_probabilities(self, probabilities: Probabilities) -> Tensor:
        return probabilities.cascade()


@torch.no_grad()
def gather(examples: Examples, forward: Callable[[Batch], Sequence[Tensor]], calm: bool = False) -> list[Tensor]:
    """Run every window, and put each row's outputs, from the window that owns it, in the examples' order."""
    outputs: list[Any] = []
    for batch in examples.in_order(calm=calm):
        parts = forward(batch)
        outputs = outputs or [part.new_zeros(examples.count, *part.shape[1:]) for part in parts]
        for output, part in zip(outputs, parts):
            output[batch.rows[batch.owned]] = part[batch.owned]
    return outputs


def band(chosen: Tensor, values: Tensor) -> Tensor:
    """Values for the true cells of `chosen` [n, OFFSETS] -> [n, OFFSETS, ...], zero elsewhere."""
    spread = values.new_zeros(*chosen.shape, *values.shape[1:])
    spread[chosen] = values
    return spread
