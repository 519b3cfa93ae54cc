"""Joining the stores' opinions, each weighted by what it is worth on dev.

For each stage,  logit = prior + Σ weight[store] × (logit[store] − prior),  over the stores that have the
row. The weights are not negative and maximise dev likelihood, which also calibrates the result. A store
that knows nothing gets a weight of 0. Each combination of modalities has its own weights, so that a row
with no clip is as well calibrated as one with.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from emocause.train.labels import OFFSETS, Labels
from emocause.train.layers import binary_loss
from emocause.train.systems.base import Probabilities

type Loss = Callable[[Tensor, Tensor], Tensor]
_BEYOND_CHANCE = 3.0  # nats of dev likelihood; noise gains this much about once in a hundred times
_PULL = 2.0  # of the weights towards an even share; it matters only when dev is tiny


@dataclass(frozen=True)
class Opinions:
    """The logits of S stores."""

    present: Tensor  # [N, S]
    emotion: Tensor  # [N, emotions, S]
    candidate: Tensor  # [N, S]
    cause: Tensor  # [N, OFFSETS, emotions, S]


class Fusion(nn.Module):
    bits: Tensor
    weights: Tensor
    emotion_prior: Tensor
    candidate_prior: Tensor
    cause_prior: Tensor
    in_reach: Tensor

    def __init__(self, modalities: Sequence[str], emotions: int) -> None:
        super().__init__()
        kinds = sorted(set(modalities))
        self.register_buffer("bits", torch.tensor([2 ** kinds.index(kind) for kind in modalities]), persistent=False)
        self.register_buffer("weights", torch.zeros(2 ** len(kinds), 3, len(modalities)))  # [combination, stage, S]
        self.register_buffer("emotion_prior", torch.zeros(emotions))
        self.register_buffer("candidate_prior", torch.zeros(1))
        self.register_buffer("cause_prior", torch.zeros(OFFSETS))
        self.register_buffer("in_reach", torch.ones(OFFSETS, dtype=torch.bool))

    def _combination(self, present: Tensor) -> Tensor:
        return torch.stack([bit * present[:, self.bits == bit].any(1) for bit in self.bits.unique()]).sum(0)

    def _evidence(self, opinions: Opinions) -> tuple[Tensor, Tensor, Tensor]:
        present = opinions.present
        return (
            (opinions.emotion - self.emotion_prior[:, None]) * present[:, None],
            (opinions.candidate - self.candidate_prior) * present,
            (opinions.cause - self.cause_prior[:, None, None]) * present[:, None, None],
        )

    def logits(self, opinions: Opinions) -> tuple[Tensor, Tensor, Tensor]:
        weights = self.weights[self._combination(opinions.present)]
        emotion, candidate, cause = (
            torch.einsum("n...s,ns->n...", evidence, weights[:, stage])
            for stage, evidence in enumerate(self._evidence(opinions))
        )
        return emotion + self.emotion_prior, candidate + self.candidate_prior, cause + self.cause_prior[:, None]

    def forward(self, opinions: Opinions, reachable: Tensor) -> Probabilities:
        emotion, candidate, cause = self.logits(opinions)
        return Probabilities(
            emotion.softmax(1), candidate.sigmoid(), cause.sigmoid() * (reachable & self.in_reach)[..., None]
        )

    def fit(self, train: Labels, dev: Labels, variants: Sequence[Opinions]) -> None:
        """`variants` are the stores' opinions of dev, once for each way of writing it."""
        self._fit_priors(train)
        emotion, candidate, cause = (torch.cat(parts) for parts in zip(*map(self._evidence, variants)))
        row = torch.arange(len(dev.emotion), device=dev.emotion.device).repeat(len(variants))
        gold = dev.emotion[row]
        available = self._combination(variants[0].present)[row]
        for combination in range(1, len(self.weights)):
            used = (self.bits & combination) > 0
            usable = (available & combination) == combination
            with_emotion, with_causes = usable & (gold >= 0), usable & dev.has_cause_labels[row]
            at, column = (dev.trainable_pairs[row] & usable[:, None]).nonzero(as_tuple=True)
            stages: list[tuple[Tensor, Tensor, Tensor, Loss]] = [
                (
                    emotion[with_emotion],
                    self.emotion_prior,
                    gold[with_emotion],
                    partial(F.cross_entropy, reduction="sum"),
                ),
                (candidate[with_causes], self.candidate_prior, dev.candidate[row][with_causes], binary_loss),
                (cause[at, column, gold[at]], self.cause_prior[column], dev.causes[row[at], column], binary_loss),
            ]
            for stage, (evidence, prior, targets, loss) in enumerate(stages):
                kept = _informative(used, evidence, prior, targets, loss)
                self.weights[combination, stage, kept] = _best_weights(evidence[..., kept], prior, targets, loss)

    def reach_as_far_as(self, labels: Labels) -> None:
        self.in_reach = spanning(self.in_reach | (labels.causes & labels.trainable_pairs).any(0))

    def _fit_priors(self, train: Labels) -> None:
        counts = torch.bincount(train.emotion[train.emotion >= 0], minlength=len(self.emotion_prior)) + 0.5
        self.emotion_prior = (counts / counts.sum()).log()
        candidates = train.candidate[train.has_cause_labels]
        self.candidate_prior = ((candidates.sum() + 0.5) / (len(candidates) + 1)).logit()[None]
        causes = train.causes & train.trainable_pairs
        self.cause_prior = ((causes.sum(0) + 0.01) / (train.trainable_pairs.sum(0) + 1)).logit()
        self.in_reach = spanning(causes.any(0))


def spanning(seen: Tensor) -> Tensor:
    """From the first true offset to the last. The networks' scores mean nothing further away than any cause seen."""
    return (seen.cumsum(0) > 0) & (seen.flip(0).cumsum(0).flip(0) > 0)


def _informative(used: Tensor, evidence: Tensor, prior: Tensor, targets: Tensor, loss: Loss) -> Tensor:
    """Those of the `used` stores that alone beat the prior by more than chance would; all of them if none does."""
    losses = [[loss(prior + weight * one, targets) for weight in (0, 0.25, 0.5, 1)] for one in evidence.unbind(-1)]
    kept = used & torch.stack([none - min(some) > _BEYOND_CHANCE for none, *some in losses])
    return kept if kept.any() else used


def _best_weights(evidence: Tensor, prior: Tensor, targets: Tensor, loss: Loss) -> Tensor:
    even = 1 / evidence.shape[-1]
    roots = torch.full(evidence.shape[-1:], even**0.5, device=evidence.device, requires_grad=True)
    optimiser = torch.optim.LBFGS([roots], max_iter=50, tolerance_change=1e-7, line_search_fn="strong_wolfe")

    def objective() -> Tensor:
        optimiser.zero_grad()
        weights = roots.square()
        total = loss(prior + (evidence * weights).sum(-1), targets) + _PULL * (weights - even).square().sum()
        total = total / (1 + len(targets))
        total.backward()
        return total

    optimiser.step(objective)
    return roots.detach().square()
