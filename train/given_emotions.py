"""Putting the emotions that a user already has in the place of predicted ones."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from emocause.train.labels import OFFSETS, REACH
from emocause.train.systems.base import Probabilities

_SHARED_EMOTION = 0.5  # in logits; fitted on dev, it is 0.4 for the ready model and 0.7 for a frozen encoder


def with_given_emotions(
    probabilities: Probabilities, emotions: Sequence[str], given: Sequence[str | None]
) -> tuple[Probabilities, list[str]]:
    """And the emotions that its columns now stand for. A row that is given None keeps its prediction.

    The causes of an emotion that the model does not know are those of whichever emotions it sees there.
    """
    unknown = sorted({name for name in given if name and name not in emotions})
    names = [*emotions, *unknown]
    emotion, cause = probabilities.emotion, probabilities.cause
    numbers = torch.tensor([names.index(name) if name else -1 for name in given], device=emotion.device)
    certain = F.one_hot(numbers.clamp(min=0), len(names)).to(emotion.dtype)
    believed = F.pad(emotion, (0, len(unknown)))
    known = torch.where(numbers[:, None] >= 0, certain, believed)
    cause = torch.cat([cause, _of_any_emotion(emotion, cause).expand(-1, -1, len(unknown))], 2)
    return Probabilities(known, torch.ones_like(probabilities.candidate), _updated(cause, known - believed)), names


def _updated(cause: Tensor, news: Tensor) -> Tensor:
    """Another line is a likelier cause of an emotion that it shares. `news` [N, emotions] is given minus believed."""
    at_offset = F.pad(news, (0, 0, REACH, REACH)).unfold(0, OFFSETS, 1).mT.clone()
    at_offset[:, REACH] = 0
    return (cause.logit() + _SHARED_EMOTION * at_offset).sigmoid()


def _of_any_emotion(emotion: Tensor, cause: Tensor) -> Tensor:
    """[N, OFFSETS, 1]."""
    felt = emotion[:, None, 1:] + 1e-6
    return (cause[..., 1:] * felt).sum(2, keepdim=True) / felt.sum(2, keepdim=True)
