"""Gold labels as tensors.

A cause may lie up to REACH utterances from its emotion, so pairs are a band [N, OFFSETS], and time and
memory grow in step with a conversation's length.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from emocause.data.corpus import NEUTRAL, Conversation

REACH = 16
OFFSETS = 2 * REACH + 1
UNLABELLED = -100  # what cross-entropy ignores


@dataclass(frozen=True)
class Labels:
    """Of N utterances."""

    emotion: Tensor  # [N], 0 for neutral
    has_cause_labels: Tensor  # [N]
    causes: Tensor  # [N, OFFSETS], whether the utterance at that offset caused this one's emotion
    candidate: Tensor  # [N], whether the utterance caused anything
    reachable: Tensor  # [N, OFFSETS], whether there is an utterance at that offset

    @property
    def trainable_pairs(self) -> Tensor:
        """[N, OFFSETS]: the possible causes of each utterance that has a gold emotion."""
        return self.reachable & (self.has_cause_labels & (self.emotion > 0))[:, None]


def read_labels(conversations: Sequence[Conversation], emotions: Sequence[str], device: torch.device) -> Labels:
    lengths = np.array([len(c.utterances) for c in conversations])
    starts, count = lengths.cumsum() - lengths, lengths.sum()
    numbers = {name: at for at, name in enumerate(emotions)}
    emotion = np.array([numbers.get(u.emotion or "", UNLABELLED) for c in conversations for u in c.utterances])
    has_cause_labels = np.repeat([c.causes is not None for c in conversations], lengths)
    causes, candidate = np.zeros((count, OFFSETS), bool), np.zeros(count, bool)
    for conversation, start in zip(conversations, starts):
        for utterance, cause in pair_positions(conversation):
            candidate[start + cause] = True
            if abs(cause - utterance) <= REACH:
                causes[start + utterance, cause - utterance + REACH] = True
    within = reachable(np.arange(count) - np.repeat(starts, lengths), np.repeat(lengths, lengths))
    return Labels(
        *(torch.from_numpy(array).to(device) for array in (emotion, has_cause_labels, causes, candidate, within))
    )


def pair_positions(conversation: Conversation) -> list[tuple[int, int]]:
    """Each gold pair's emotional utterance and cause, counted from 0."""
    position = {u.id: at for at, u in enumerate(conversation.utterances)}
    return [(position[p.utterance], position[p.cause]) for p in conversation.causes or () if p.emotion != NEUTRAL]


def reachable(place: np.ndarray, length: np.ndarray) -> np.ndarray:
    """[N, OFFSETS], for utterances at `place` in conversations of `length`."""
    other = place[:, None] + np.arange(-REACH, REACH + 1)
    return (other >= 0) & (other < length[:, None])


def pair_indices(chosen: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """[N, OFFSETS] -> for each true cell: the utterance, the cause, and the column."""
    utterance, column = chosen.nonzero(as_tuple=True)
    return utterance, utterance + column - REACH, column


def band(chosen: Tensor, values: Tensor) -> Tensor:
    """Values for the true cells of `chosen` [N, OFFSETS] -> [N, OFFSETS, ...], zero elsewhere."""
    spread = values.new_zeros(*chosen.shape, *values.shape[1:])
    spread[chosen] = values
    return spread
