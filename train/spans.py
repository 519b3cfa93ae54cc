"""The span head: which words of a cause utterance are the cause."""

import random
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from emocause.data import spelling
from emocause.data.corpus import NEUTRAL, rows
from emocause.data.storage.store import Store
from emocause.train.examples import Examples
from emocause.train.inputs import Standardiser
from emocause.train.layers import BiLSTM, Dropout
from emocause.train.loop import Schedule, Stage

SCHEDULE = Schedule(epochs=3, learning_rate=3e-3, batch_size=64, weight_decay=1.0, min_steps=100)
RELATIONS = 3  # the cause comes before the emotion, is the same utterance, or comes after
CHOICES = 8  # the likeliest spans kept for each
_MARKS = {mark: at for at, mark in enumerate([".", ",", "!", "?", "...", '"'], 2)}
_WIDTH, _LSTM, _LENGTHS = 128, 64, 32
_CELLS_AT_ONCE = 2**19  # of the [rows, longest, longest] scores
Target = tuple[int, int, int, int]
"""Row, relation, first token and last token; -1 for both where the cause is only seen or heard."""


def relation(utterance: int, cause: int) -> int:
    return 1 + (cause > utterance) - (cause < utterance)


class Words:
    """Each utterance's tokens and their vectors."""

    def __init__(self, store: Store, examples: Examples) -> None:
        self.device = examples.device
        self._texts = [u.text for _, u in rows(examples.conversations)]
        self._tokens: dict[int, list[spelling.Token]] = {}
        vectors = store.read("words")
        self._vectors = [np.empty(0)] * examples.count if vectors is None else list(vectors)

    def tokens(self, row: int) -> list[spelling.Token]:
        if row not in self._tokens:
            self._tokens[row] = spelling.tokens(self._texts[row]) if len(self._vectors[row]) else []
        return self._tokens[row]

    def has_words(self, row: int) -> bool:
        return not all(token.is_punctuation for token in self.tokens(row))

    def batch(self, chosen: Sequence[int]) -> tuple[Tensor, Tensor]:
        """Vectors [tokens, width], and kinds [rows, longest]: 0 is padding, 1 a word, and the rest punctuation."""
        kinds = np.zeros((len(chosen), max(len(self.tokens(row)) for row in chosen)), np.int64)
        for line, row in zip(kinds, chosen):
            tokens = self.tokens(row)
            line[: len(tokens)] = [_MARKS.get(t.text, len(_MARKS) + 2) if t.is_punctuation else 1 for t in tokens]
        vectors = torch.from_numpy(np.concatenate([self._vectors[row] for row in chosen])).to(self.device)
        return vectors.view(int((kinds > 0).sum()), -1).float(), torch.from_numpy(kinds).to(self.device)

    def groups(self, chosen: Iterable[int], size: int, rng: random.Random | None = None) -> list[list[int]]:
        """Rows of similar length. Very long ones go in smaller groups; the count does not depend on `rng`."""
        groups: list[list[int]] = []
        for row in sorted(chosen, key=lambda row: (len(self.tokens(row)), rng.random() if rng else 0)):
            if not groups or len(groups[-1]) >= min(size, _CELLS_AT_ONCE / len(self.tokens(row)) ** 2):
                groups.append([])
            groups[-1].append(row)
        return rng.sample(groups, len(groups)) if rng else groups


@dataclass(frozen=True)
class Choices:
    """An utterance's likeliest spans, each array [RELATIONS, CHOICES]."""

    start: np.ndarray  # in the words of the user's own text
    end: np.ndarray
    exact: np.ndarray  # the probability that this is the gold span
    overlap: np.ndarray  # the expected number of its tokens that are in the gold span
    length: np.ndarray


class SpanHead(nn.Module):
    """score(first, last) = start[first] + end[last] + length[last − first], beside one score for "no words"."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.width = width
        self.standardise = Standardiser(width)
        self.project = nn.Sequential(Dropout(0.4), nn.Linear(width, _WIDTH))
        self.kind = nn.Embedding(len(_MARKS) + 3, _WIDTH)
        self.lstm = BiLSTM(_WIDTH, _LSTM, layers=1, dropout=0.0)
        self.out = nn.Sequential(Dropout(0.2), nn.Linear(2 * _LSTM, 3 * (RELATIONS + 1)))
        self.length = nn.Embedding(_LENGTHS, 1)
        nn.init.zeros_(self.length.weight)

    def forward(self, vectors: Tensor, kinds: Tensor) -> Tensor:
        """Log probabilities [rows, RELATIONS, longest² + 1]; the last is that no words are the cause."""
        mask = kinds > 0
        x = self.kind(kinds)
        x[mask] += self.project(self.standardise(vectors))
        scores = self.out(self.lstm(x, mask)).unflatten(2, (3, RELATIONS + 1)).permute(2, 0, 3, 1)
        start, end, none = 2 * (scores[:, :, 1:] + scores[:, :, :1])
        place = torch.arange(kinds.shape[1], device=kinds.device)
        length = place - place[:, None]
        possible = (kinds == 1)[:, :, None] & (kinds == 1)[:, None] & (length >= 0)
        spans = start[..., None] + end[:, :, None] + self.length(length.clamp(0, _LENGTHS - 1))[..., 0]
        none = (none * mask[:, None]).sum(2, keepdim=True) / mask.sum(1)[:, None, None]
        return torch.cat([spans.masked_fill(~possible[:, None], -1e9).flatten(2), none], 2).log_softmax(2)

    def _loss(self, words: Words, targets: dict[int, list[Target]], group: Sequence[int]) -> Tensor:
        vectors, kinds = words.batch(group)
        cells = [
            (at, kind, first * kinds.shape[1] + last if first >= 0 else kinds.shape[1] ** 2)
            for at, row in enumerate(group)
            for _, kind, first, last in targets[row]
        ]
        return -self(vectors, kinds)[torch.tensor(cells, device=words.device).unbind(1)].sum()

    def stage(self, train: tuple[Examples, Words], dev: tuple[Examples, Words]) -> Stage | None:
        """None if no span can be learned from."""
        learned, judged = _targets(*train), _targets(*dev)
        if not any(target[2] >= 0 for targets in learned.values() for target in targets):
            return None
        self.standardise.fit(train[1].batch(list(learned)[:1000])[0])
        groups = dev[1].groups(judged, SCHEDULE.batch_size)
        return Stage(
            "spans",
            self,
            SCHEDULE,
            lambda rng: train[1].groups(learned, SCHEDULE.batch_size, rng),
            lambda group: self._loss(train[1], learned, group) / len(group),
            lambda: -sum(float(self._loss(dev[1], judged, group)) for group in groups) / max(1, len(judged)),
        )

    @torch.no_grad()
    def choices(self, words: Words, wanted: Iterable[int]) -> dict[int, Choices]:
        found = {}
        for group in words.groups(filter(words.has_words, wanted), 256):
            vectors, kinds = words.batch(group)
            longest = kinds.shape[1]
            logs = self(vectors, kinds)[..., :-1]
            chance = logs.exp().unflatten(2, (longest, longest))
            inside = chance.sum(3).cumsum(2) - chance.sum(2).cumsum(2) + chance.sum(2)  # that a token is in the span
            through = inside.cumsum(2)
            best, cell = logs.topk(min(CHOICES, longest**2))
            cell = cell.where(best > -1e8, cell[..., :1])
            first, last = cell // longest, cell % longest
            overlap = through.gather(2, last) - (through - inside).gather(2, first)
            arrays = [array.cpu().numpy() for array in (first, last, logs.gather(2, cell).exp(), overlap)]
            for row, a, b, exact, shared in zip(group, *arrays):
                word = np.array([token.word for token in words.tokens(row)])
                found[row] = Choices(word[a], word[b] + 1, exact, shared, b - a + 1)
        return found


def _targets(examples: Examples, words: Words) -> dict[int, list[Target]]:
    targets = defaultdict(list)
    for conversation, start in zip(examples.conversations, examples.starts):
        if conversation.spans is None:
            continue
        row = {u.id: start + at for at, u in enumerate(conversation.utterances)}
        spoken = {(pair.utterance, pair.cause) for pair in conversation.spans}
        unspoken = [pair for pair in conversation.pairs or () if (pair.utterance, pair.cause) not in spoken]
        for pair in (*conversation.spans, *unspoken):
            cause = row[pair.cause]
            covered = range(*pair.span) if pair.span else range(0)
            inside = [at for at, t in enumerate(words.tokens(cause)) if t.word in covered and not t.is_punctuation]
            if pair.emotion != NEUTRAL and words.has_words(cause) and (inside or not pair.span):
                ends = (inside[0], inside[-1]) if inside else (-1, -1)
                targets[cause].append((cause, relation(row[pair.utterance], cause), *ends))
    return dict(targets)
