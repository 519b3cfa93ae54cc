"""Running a text model over scripts of any length, and pooling its states by word and by utterance."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from emocause.data.corpus import windows
from emocause.extract.encoders.fast.blocks import States
from emocause.extract.encoders.script import NO_WORD, Script
from emocause.extract.pretrained.tokenizer import Tokenized, Tokenizer
from emocause.runtime.grouping import filling

MAX_TOKENS = 512
_TOKENS_AT_ONCE = {"cpu": 1536}  # bounds the memory that a very long utterance takes
_TOKENS_AT_ONCE_ON_A_GPU = 65_536


class TextModel(Protocol):
    max_tokens: int

    def __call__(self, sequences: Sequence[Sequence[int]], layers: Collection[int]) -> States: ...


@dataclass(frozen=True)
class _Sequence:
    ids: np.ndarray
    words: np.ndarray  # each token's word, counted over all the scripts, or NO_WORD


@dataclass(frozen=True)
class TokenStates:
    parts: Sequence[States]  # of the tokens, one after another. Joining them would hold them twice.
    words: Tensor  # [tokens], counted over all the scripts, or NO_WORD
    utterances: Tensor  # [tokens], likewise
    word_counts: list[int]  # of each utterance

    def by_utterance(self, layers: Sequence[int]) -> Tensor:
        """[utterances, layers, width]."""
        return torch.stack([self._mean(layer, self.utterances, len(self.word_counts)) for layer in layers], 1)

    def by_word(self, layer: int) -> Tensor:
        """[words, width]."""
        return self._mean(layer, self.words, sum(self.word_counts))

    def _mean(self, layer: int, owner: Tensor, count: int) -> Tensor:
        """Of each owner's token states, [count, width]. Those of NO_WORD go to a first row, which is dropped."""
        states, row = [part[layer] for part in self.parts], owner + 1
        sums = states[0].new_zeros(count + 1, states[0].shape[1])
        for some, their_rows in zip(states, row.split([len(some) for some in states])):
            sums.index_add_(0, their_rows, some)
        sizes = sums.new_zeros(count + 1).index_add_(0, row, sums.new_ones(len(row)))
        return sums.div_(sizes.clamp(min=1)[:, None])[1:]


@dataclass(frozen=True)
class ScriptRunner:
    tokenizer: Tokenizer
    model: TextModel
    device: torch.device

    def __call__(self, scripts: Sequence[Script], layers: Collection[int]) -> TokenStates:
        sequences = sorted(self._sequences(scripts), key=lambda sequence: len(sequence.ids))
        parts = [self.model([s.ids.tolist() for s in group], layers) for group in self._groups(sequences)]

        word_counts = [count for script in scripts for count in script.word_counts]
        pooled = [flag for script in scripts for flag in script.pooled]
        utterance_of_word = np.where(pooled, np.repeat(np.arange(len(word_counts)), word_counts), NO_WORD)
        words = np.concatenate([sequence.words for sequence in sequences])
        utterances = np.append(utterance_of_word, NO_WORD)[words]  # NO_WORD indexes the one appended
        owners = torch.from_numpy(np.stack([words, utterances])).to(self.device)
        return TokenStates(parts, owners[0], owners[1], word_counts)

    def _sequences(self, scripts: Sequence[Script]) -> Iterator[_Sequence]:
        in_context = scripts[0].word_ending_at is not None
        first_word = 0
        for script, tokens in zip(scripts, self.tokenizer([script.text for script in scripts], offsets=in_context)):
            if script.word_ending_at is None:
                words = np.zeros(len(tokens.ids), np.int64)
            else:
                words = script.word_ending_at[[end for _, end in tokens.offsets]]
            yield from self._within_limit(tokens, np.where(words == NO_WORD, NO_WORD, first_word + words))
            first_word += sum(script.word_counts)

    def _within_limit(self, tokens: Tokenized, words: np.ndarray) -> Iterator[_Sequence]:
        """A script too long for the model is read in overlapping pieces, and each token is pooled once."""
        ids, limit = np.array(tokens.ids), min(MAX_TOKENS, self.model.max_tokens)
        if len(ids) <= limit:
            yield _Sequence(ids, words)
            return
        body = np.flatnonzero(np.array(tokens.special) == 0)
        opening, closing = np.arange(body[0]), np.arange(body[-1] + 1, len(ids))
        room = limit - len(opening) - len(closing)
        before, after = room // 4, room // 16
        for seen, owned in windows(len(body), room - before - after, before, after):
            kept = np.concatenate([opening, body[seen.start : seen.stop], closing])
            is_owned = (kept >= body[owned.start]) & (kept <= body[owned.stop - 1])
            yield _Sequence(ids[kept], np.where(is_owned, words[kept], NO_WORD))

    def _groups(self, sequences: Sequence[_Sequence]) -> list[list[_Sequence]]:
        budget = _TOKENS_AT_ONCE.get(self.device.type, _TOKENS_AT_ONCE_ON_A_GPU)
        return list(filling(sequences, lambda sequence: len(sequence.ids), budget))
