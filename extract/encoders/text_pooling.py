"""Running a text model over scripts of any length, and pooling its states by word and by utterance."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from emocause.data.corpus import windows
from emocause.extract.encoders.fast.blocks import States
from emocause.extract.encoders.means import Means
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
class Pooled:
    by_utterance: Tensor  # [utterances, layers, width]
    by_word: Tensor | None  # [words, width], if a layer was named for them
    word_counts: list[int]  # of each utterance


@dataclass(frozen=True)
class ScriptRunner:
    tokenizer: Tokenizer
    model: TextModel
    device: torch.device

    def __call__(self, scripts: Sequence[Script], layers: Sequence[int], word_layer: int | None = None) -> Pooled:
        """Each group's states are pooled and dropped before the next, so memory hardly grows with a script's length."""
        word_counts = [count for script in scripts for count in script.word_counts]
        pooled = [flag for script in scripts for flag in script.pooled]
        utterance_of_word = np.where(pooled, np.repeat(np.arange(len(word_counts)), word_counts), NO_WORD)
        utterance_of_word = np.append(utterance_of_word, NO_WORD)  # which NO_WORD indexes
        by_layer, by_word = [Means(len(word_counts)) for _ in layers], Means(len(pooled))

        def pool(group: Sequence[_Sequence]) -> None:
            states = self.model([sequence.ids.tolist() for sequence in group], {*layers, word_layer or layers[0]})
            words = np.concatenate([sequence.words for sequence in group])
            for layer, means in zip(layers, by_layer):
                means.add(states[layer], utterance_of_word[words])
            if word_layer:
                by_word.add(states[word_layer], words)

        for group in self._groups(sorted(self._sequences(scripts), key=lambda sequence: len(sequence.ids))):
            pool(group)
        by_utterance = torch.stack([means.result() for means in by_layer], 1)
        return Pooled(by_utterance, by_word.result() if word_layer else None, word_counts)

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
