"""Adapting `joint`: its networks go on learning, gently, from the logits that they give together."""

import math
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from emocause.train.examples import Batch
from emocause.train.labels import UNLABELLED
from emocause.train.layers import binary_loss
from emocause.train.loop import Schedule
from emocause.train.stage_scores import given_gold_emotion

BATCH_SIZE = 8
FOR_NEW_EMOTIONS = Schedule(4, 1e-2, BATCH_SIZE, weight_decay=0.0, min_steps=100)
_RATE, _FULL_RATE_FROM = 3e-4, 500  # utterances
_BIAS_RATE = 20.0  # times the rest: how common each emotion is can be learned from very little
_UNLABELLED_WEIGHT = 0.3
_EARLIER_LINES = 2.0  # that each earlier emotion is credited with, so that one line of a new one cannot replace it


def schedule(utterances: int) -> Schedule:
    """The fewer the lines, the more of what they teach is chance."""
    share = min(1.0, max(1 / 3, math.sqrt(utterances / _FULL_RATE_FROM)))
    return Schedule(4, _RATE * share, BATCH_SIZE, weight_decay=0.0, min_steps=30)


def rate_of(parameter: str) -> float:
    return _BIAS_RATE if parameter.endswith(("emotion.bias", "pair.bias", "pair_bias.weight")) else 1.0


def are_all_renamed(labels: Tensor, known: int) -> bool:
    """Whether the lines are labelled throughout, and never with one of the `known` emotions but neutral."""
    return bool(((labels == 0) | (labels >= known)).all())


def widened(weights: Mapping[str, Tensor], believed: Tensor, labels: Tensor, emotions: int) -> dict[str, Tensor]:
    """With outputs for new emotions. Each starts as a blend of those that its lines were taken for, with their share.

    `believed` [N, earlier emotions] is what the model made of the lines that have `labels` [N].
    """
    known = believed.shape[1]
    felt = labels > 0
    taken_for = F.one_hot(labels[felt], emotions).T.float() @ believed[felt]  # [emotions, earlier emotions]
    taken_for = F.pad(taken_for[:, 1:] + 1e-6, (1, 0))  # never neutral
    credit = 0.0 if are_all_renamed(labels, known) else _EARLIER_LINES
    given_up = taken_for[known:] / (taken_for.sum(0) + credit + 1e-6)  # by each earlier emotion to each new one
    new_blends = F.normalize(taken_for[known:] ** 3, p=1)  # mostly the likest, since a mean of logits is never sure
    blend = torch.cat([torch.eye(known, device=believed.device), new_blends])
    share = torch.cat([1 - given_up.sum(0), (new_blends * given_up).sum(1)])

    found = dict(weights)
    for name, value in weights.items():
        if name.endswith("emotion.weight"):
            found[name] = blend @ value
        elif name.endswith(("emotion.bias", "emotion_prior")):
            found[name] = blend @ value + share.clamp(min=0.01).log()
        elif name.endswith(("pair.weight", "pair.bias")):  # the first output is shared by all emotions
            found[name] = torch.cat([value[:1], blend @ value[1:]])
    return found


@contextmanager
def only_rows_from(first: int, outputs: nn.Module) -> Iterator[None]:
    """A new emotion has nothing to forget, so its own weights may learn fast while the earlier ones stay."""

    def without_the_earlier(gradient: Tensor) -> Tensor:
        return torch.cat([torch.zeros_like(gradient[:first]), gradient[first:]])

    with ExitStack() as hooks:
        for parameter in outputs.parameters():
            hooks.enter_context(parameter.register_hook(without_the_earlier))
        yield


def loss(emotion: Tensor, cause: Tensor, batch: Batch, believed: Tensor) -> Tensor:
    """Lines with no label are held to what the model `believed` [N, emotions], or a few labels would sway them all."""
    labels, unlabelled = batch.labels, (batch.labels.emotion == UNLABELLED) & batch.owned
    pairs = labels.trainable_pairs & labels.causes.any(1, keepdim=True)  # people often correct only the emotion
    total = (
        F.cross_entropy(emotion, labels.emotion, reduction="sum")
        + _UNLABELLED_WEIGHT * F.cross_entropy(emotion[unlabelled], believed[batch.rows[unlabelled]], reduction="sum")
        + binary_loss(given_gold_emotion(cause, labels)[pairs], labels.causes[pairs])
    )
    return total / len(batch.rows)
