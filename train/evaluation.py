"""Scoring each stage alone, as the LastResort paper does."""

import torch
from torch import Tensor

from emocause.eval.metrics import Figures, label_tally
from emocause.train.examples import Examples

NEGATIVES = 5  # for each positive pair


def label_figures(gold: Tensor, predicted: Tensor, chosen: Tensor) -> Figures:
    judged = list(zip(*(map(str, labels[chosen].long().tolist()) for labels in (gold, predicted))))
    return label_tally([judged], sorted({label for both in judged for label in both})).weighted


def weighted_f1(gold: Tensor, predicted: Tensor, chosen: Tensor) -> float:
    return label_figures(gold, predicted, chosen).f1


def with_sampled_negatives(possible: Tensor, causes: Tensor, generator: torch.Generator | None = None) -> Tensor:
    """Of the `possible` pairs: every true one, and five false ones for each, as far as there are enough."""
    chosen = possible & causes
    negatives = (possible & ~causes).nonzero()
    drawn = torch.randperm(len(negatives), generator=generator)[: NEGATIVES * int(chosen.sum())]
    chosen[negatives[drawn.to(negatives.device)].unbind(1)] = True
    return chosen


def pairing_figures(examples: Examples, cause: Tensor) -> Figures:
    """On the gold emotions' true pairs and a fixed sample of false ones. `cause` is [N, OFFSETS(, emotions)]."""
    if cause.ndim == 3:
        cause = cause[torch.arange(examples.count, device=cause.device), :, examples.emotion.clamp(min=0)]
    possible = examples.near & (examples.linked & (examples.emotion > 0))[:, None]
    pairs = with_sampled_negatives(possible, examples.causes, torch.Generator().manual_seed(0))
    return label_figures(examples.causes, cause > 0.5, pairs)
