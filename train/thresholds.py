"""The probabilities that pairs must pass, and choosing them on dev."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

SCALES = np.arange(0.6, 1.45, 0.1).round(1).tolist()  # of the thresholds that the probabilities suggest
_LOWEST = 0.08  # for an emotion that dev hardly has


@dataclass(frozen=True)
class Thresholds:
    pair: Mapping[str, float]  # for each emotion, in Subtask 2
    span: Mapping[str, float]  # and in Subtask 1
    given: float = 0.4  # for P(cause | emotion), where the user gives the emotion

    @property
    def lowest(self) -> float:
        return min([*self.pair.values(), *self.span.values(), self.given])


def suggested(chances: Tensor) -> list[float]:
    """With calibrated probabilities, F1 is highest at a threshold of half that F1. `chances` is [classes, cases].

    The F1 here is the one that the probabilities themselves expect, which is far steadier than a rare
    emotion's score on dev.
    """
    ordered = chances.sort(descending=True).values
    kept = torch.arange(1, ordered.shape[1] + 1, device=ordered.device)
    half_f1 = (ordered.cumsum(1) / (kept + ordered.sum(1, keepdim=True))).amax(1)
    return half_f1.clamp(min=_LOWEST).tolist()


def suggested_by_emotion(probability: Tensor, emotions: Sequence[str]) -> dict[str, float]:
    """`probability` is [N, OFFSETS, emotions]."""
    return dict(zip(emotions[1:], suggested(probability.flatten(0, 1).T[1:])))


def scaled(thresholds: Mapping[str, float], scale: float) -> dict[str, float]:
    return {emotion: round(threshold * scale, 4) for emotion, threshold in thresholds.items()}


def best_scale(f1: Callable[[float], float]) -> float:
    """The top of the smoothed curve: on a dev set's few conversations, its bumps are noise. Close calls go to 1.

    It is smoothed by parabolas, since straight lines would flatten its top and lift its ends.
    """
    scores, grid = [f1(scale) for scale in SCALES], np.array(SCALES)
    nearness = np.exp(-0.5 * ((grid[:, None] - grid) / 0.2) ** 2)
    smooth = [np.polyfit(grid - at, scores, 2, w=np.sqrt(near))[-1] for at, near in zip(grid, nearness)]
    return SCALES[int(np.argmax(np.array(smooth) - 0.02 * (grid - 1) ** 2))]
