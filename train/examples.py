"""Conversations as tensors, and batches of them.

A cause may lie up to REACH utterances from its emotion, so pairs are a band [N, OFFSETS] and time and
memory grow in step with a conversation's length. A long conversation is read in overlapping windows.
"""

import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from emocause.data.corpus import NEUTRAL, Conversation, speaker_numbers, windows
from emocause.train.inputs import Input

REACH = 16
OFFSETS = 2 * REACH + 1
LONGEST_WINDOW = 4 * REACH
UNLABELLED = -100  # what cross-entropy ignores


@dataclass(frozen=True)
class Window:
    conversation: int
    rows: range
    owned: range
    speakers: list[int]


@dataclass(frozen=True)
class Batch:
    """Some windows' utterances, end to end: n in all. Labels are given only for the rows that a window owns."""

    windows: Sequence[Window]
    rows: Tensor  # [n], into the examples
    mask: Tensor  # [windows, longest]
    owned: Tensor  # [n]
    calm: Tensor  # [n], whether to read the second spelling
    speaker: Tensor  # [n], numbered within the window
    near: Tensor  # [n, OFFSETS], whether there is an utterance at that offset
    emotion: Tensor  # [n]
    linked: Tensor  # [n], whether causes are labelled
    causes: Tensor  # [n, OFFSETS]
    candidate: Tensor  # [n], whether the utterance causes anything

    def pad(self, x: Tensor) -> Tensor:
        """[n, ...] -> [windows, longest, ...]; `padded[batch.mask]` undoes it."""
        padded = x.new_zeros(*self.mask.shape, *x.shape[1:])
        padded[self.mask] = x
        return padded

    @property
    def trainable_pairs(self) -> Tensor:
        """[n, OFFSETS]: the possible causes of each utterance that has a gold emotion."""
        return self.near & (self.linked & (self.emotion > 0))[:, None]


def pair_indices(chosen: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """[n, OFFSETS] -> for each true cell: the utterance, the cause, and the column."""
    utterance, column = chosen.nonzero(as_tuple=True)
    return utterance, utterance + column - REACH, column


class Examples:
    def __init__(
        self,
        conversations: Sequence[Conversation],
        emotions: Sequence[str],
        inputs: Mapping[str, Input],
        device: torch.device,
        labelled: bool = True,
    ) -> None:
        self.conversations, self.inputs, self.device = conversations, inputs, device
        self.starts = np.cumsum([0, *(len(c.utterances) for c in conversations)]).tolist()
        self.count = self.starts[-1]
        self.windows = [
            Window(
                at,
                range(start + seen.start, start + seen.stop),
                range(start + owned.start, start + owned.stop),
                speaker_numbers(c.utterances[seen.start : seen.stop]),
            )
            for at, (c, start) in enumerate(zip(conversations, self.starts))
            for seen, owned in windows(len(c.utterances), 2 * REACH, REACH, REACH)
        ]
        numbers = {name: at for at, name in enumerate(emotions)}
        emotion = np.full(self.count, UNLABELLED)
        linked, candidate = np.zeros((2, self.count), bool)
        causes = np.zeros((self.count, OFFSETS), bool)
        self.out_of_reach = 0
        for c, start in zip(conversations if labelled else (), self.starts):
            row = {u.id: start + at for at, u in enumerate(c.utterances)}
            emotion[list(row.values())] = [numbers.get(u.emotion or "", UNLABELLED) for u in c.utterances]
            linked[list(row.values())] = c.causes is not None
            for pair in (pair for pair in c.causes or () if pair.emotion != NEUTRAL):
                offset = row[pair.cause] - row[pair.utterance]
                candidate[row[pair.cause]] = True
                if abs(offset) <= REACH:
                    causes[row[pair.utterance], offset + REACH] = True
                else:
                    self.out_of_reach += 1
        self.emotion, self.linked, self.candidate, self.causes = (
            torch.from_numpy(array).to(device) for array in (emotion, linked, candidate, causes)
        )
        lengths = np.diff(self.starts)
        place = np.arange(self.count) - np.repeat(self.starts[:-1], lengths)
        self.near = torch.from_numpy(_near(place, np.repeat(lengths, lengths))).to(device)

    def batch(self, chosen: Sequence[Window], calm: Sequence[bool]) -> Batch:
        lengths = np.array([len(window.rows) for window in chosen])
        mask = np.arange(lengths.max()) < lengths[:, None]
        which, place = mask.nonzero()
        first, low, high = np.array([(w.rows.start, w.owned.start, w.owned.stop) for w in chosen]).T[:, which]
        arrays = (
            first + place,
            mask,
            (first + place >= low) & (first + place < high),
            np.array(calm)[which],
            np.concatenate([window.speakers for window in chosen]),
            _near(place, lengths[which]),
        )
        rows, masks, owned, calms, speaker, near = (torch.from_numpy(array).to(self.device) for array in arrays)
        emotion = self.emotion[rows].where(owned, UNLABELLED)
        labels = emotion, self.linked[rows] & owned, self.causes[rows], self.candidate[rows]
        return Batch(chosen, rows, masks, owned, calms, speaker, near, *labels)

    def shuffled(self, size: int, rng: random.Random, calm_share: float = 0.0, by_length: bool = True) -> list[Batch]:
        """An epoch. With `by_length` a batch holds windows of similar length, which wastes little on padding."""
        order = sorted(self.windows, key=lambda window: (len(window.rows) if by_length else 1) * rng.uniform(1, 2))
        groups = [order[at : at + size] for at in range(0, len(order), size)]
        rng.shuffle(groups)
        return [self.batch(group, [rng.random() < calm_share for _ in group]) for group in groups]

    def in_order(self, size: int = 64, calm: bool = False) -> Iterator[Batch]:
        order = sorted(self.windows, key=lambda window: len(window.rows))
        for at in range(0, len(order), size):
            group = order[at : at + size]
            yield self.batch(group, [calm] * len(group))

    @property
    def spellings(self) -> tuple[bool, ...]:
        """The values of `calm` that give different input."""
        return (False, True) if any(given.calm is not None for given in self.inputs.values()) else (False,)


def _near(place: np.ndarray, length: np.ndarray) -> np.ndarray:
    other = place[:, None] + np.arange(-REACH, REACH + 1)
    return (other >= 0) & (other < length[:, None])
