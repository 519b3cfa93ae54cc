"""Each utterance's tokens and their vectors, and the gold spans counted in those tokens."""

import random
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from emocause.data import spelling
from emocause.data.corpus import NEUTRAL, Conversation, Pair, rows
from emocause.data.storage.preprocessing import TextSettings
from emocause.data.storage.rows import WORDS
from emocause.data.storage.store import Store
from emocause.train.examples import Examples

PADDING, WORD = 0, 1
_MARKS = {mark: kind for kind, mark in enumerate([".", ",", "!", "?", "...", '"'], 2)}
_OTHER_MARK = len(_MARKS) + 2
KINDS = _OTHER_MARK + 1
RELATIONS = 3
_TOKENS_AT_ONCE = 4096  # with padding


def relation(utterance: int, cause: int) -> int:
    """0 if the cause comes before the emotion, 1 if it is the same utterance, 2 if it comes after."""
    if cause == utterance:
        return 1
    return 0 if cause < utterance else 2


@dataclass(frozen=True)
class Target:
    relation: int
    tokens: range | None  # None where the cause is only seen or heard


class Words:
    def __init__(self, store: Store, examples: Examples) -> None:
        self.device, self._examples = examples.device, examples
        self._spelling = store.recipe.settings(TextSettings).spelling
        self._texts = [u.text for _, u in rows(examples.conversations)]
        self._tokens: dict[int, list[spelling.Token]] = {}
        vectors = store.read(WORDS)
        self._vectors = [np.empty(0)] * examples.count if vectors is None else list(vectors)

    def tokens(self, row: int) -> list[spelling.Token]:
        if row not in self._tokens:
            self._tokens[row] = spelling.tokens(self._texts[row], self._spelling) if len(self._vectors[row]) else []
        return self._tokens[row]

    def has_words(self, row: int) -> bool:
        return not all(token.is_punctuation for token in self.tokens(row))

    def batch(self, chosen: Sequence[int]) -> tuple[Tensor, Tensor]:
        """Vectors [tokens, width], and each token's kind [rows, longest]."""
        kinds = np.full((len(chosen), max(len(self.tokens(row)) for row in chosen)), PADDING)
        for line, row in zip(kinds, chosen):
            tokens = self.tokens(row)
            line[: len(tokens)] = [_MARKS.get(t.text, _OTHER_MARK) if t.is_punctuation else WORD for t in tokens]
        vectors = torch.from_numpy(np.concatenate([self._vectors[row] for row in chosen])).to(self.device)
        return vectors.view(int((kinds != PADDING).sum()), -1).float(), torch.from_numpy(kinds).to(self.device)

    def groups(self, chosen: Iterable[int], size: int, rng: random.Random | None = None) -> list[list[int]]:
        """Rows of similar length. Very long ones go in smaller groups; the count does not depend on `rng`."""
        groups: list[list[int]] = []
        for row in sorted(chosen, key=lambda row: (len(self.tokens(row)), rng.random() if rng else 0)):
            if not groups or len(groups[-1]) >= min(size, _TOKENS_AT_ONCE / len(self.tokens(row))):
                groups.append([])
            groups[-1].append(row)
        return rng.sample(groups, len(groups)) if rng else groups

    def targets(self) -> dict[int, list[Target]]:
        """By the row of the cause."""
        found = defaultdict(list)
        for conversation, start in zip(self._examples.conversations, self._examples.starts):
            row_of = {u.id: start + at for at, u in enumerate(conversation.utterances)}
            for pair in _spoken_and_unspoken(conversation):
                cause = row_of[pair.cause]
                covered = self._covered(cause, pair.span) if pair.span else None
                if self.has_words(cause) and (covered or not pair.span):
                    found[cause].append(Target(relation(row_of[pair.utterance], cause), covered))
        return dict(found)

    def _covered(self, row: int, span: tuple[int, int]) -> range | None:
        """From the span's first token that is a word to its last."""
        inside = [at for at, t in enumerate(self.tokens(row)) if t.word in range(*span) and not t.is_punctuation]
        return range(inside[0], inside[-1] + 1) if inside else None


def _spoken_and_unspoken(conversation: Conversation) -> list[Pair]:
    """Nothing if spans are not labelled."""
    if conversation.spans is None:
        return []
    return [pair for pair in conversation.spans_and_other_pairs if pair.emotion != NEUTRAL]
