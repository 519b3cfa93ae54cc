"""Scoring each stage alone, as the LastResort paper does."""

import torch
from torch import Tensor

from emocause.eval.metrics import Figures, label_tally
from emocause.train.labels import Labels

NEGATIVES = 5  # for each positive pair


def label_figures(gold: Tensor, predicted: Tensor, chosen: Tensor) -> Figures:
    compared = list(zip(*(map(str, labels[chosen].long().tolist()) for labels in (gold, predicted))))
    return label_tally([compared], sorted({label for both in compared for label in both})).weighted


def weighted_f1(gold: Tensor, predicted: Tensor, chosen: Tensor) -> float:
    return label_figures(gold, predicted, chosen).f1


def with_sampled_negatives(possible: Tensor, causes: Tensor, generator: torch.Generator | None = None) -> Tensor:
    """Of the `possible` pairs: every true one, and five false ones for each, as far as there are enough."""
    chosen = possible & causes
    negatives = (possible & ~causes).nonzero()
    drawn = torch.randperm(len(negatives), generator=generator)[: NEGATIVES * int(chosen.sum())]
    chosen[negatives[drawn.to(negatives.device)].unbind(1)] = True
    return chosen


def pairing_figures(labels: Labels, cause: Tensor) -> Figures:
    """On the gold emotions' true pairs and a fixed sample of false ones. `cause` is [N, OFFSETS(, emotions)]."""
    pairs = with_sampled_negatives(labels.trainable_pairs, labels.causes, torch.Generator().manual_seed(0))
    return label_figures(labels.causes, (given_gold_emotion(cause, labels) if cause.ndim == 3 else cause) > 0.5, pairs)


def given_gold_emotion(cause: Tensor, labels: Labels) -> Tensor:
    """[N, OFFSETS, emotions] -> [N, OFFSETS]."""
    return cause[torch.arange(len(cause), device=cause.device), :, labels.emotion.clamp(min=0)]
