"""Text features: each utterance alone and as given, or within its conversation and in one spelling."""

import threading
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from emocause.data import spelling
from emocause.data.corpus import speaker_numbers, windows
from emocause.data.storage.recipe import Recipe, Unit
from emocause.extract.encoders.base import Arrays
from emocause.extract.encoders.text_models import Bert, Padded
from emocause.extract.pretrained.checkpoints import Checkpoint
from emocause.extract.pretrained.library import load_model, load_tokenizer
from emocause.runtime.devices import Runtime

# Speakers are renamed as they appear, so that no feature depends on knowing who they are.
_ALIASES = (
    "Alex",
    "Sam",
    "Jordan",
    "Taylor",
    "Chris",
    "Pat",
    "Robin",
    "Casey",
    "Lee",
    "Morgan",
    "Jamie",
    "Kim",
)
MAX_TOKENS = 512


@dataclass(frozen=True)
class Passage:
    """What the model reads for a unit, and how its tokens pool into words and utterances."""

    ids: list[int]  # with the model's special tokens
    body: range  # the positions between those
    owner: np.ndarray  # each token's word, or -1 for speakers' names and context
    word_counts: list[int]  # of each utterance that the unit owns
    pooled: list[bool]  # for each word, whether it counts in its utterance's mean


def pool(hidden: Tensor, owner: Tensor, count: int) -> Tensor:
    """Mean of each owner's token states: [tokens, width] -> [count, width]. Tokens with owner -1 are left out."""
    sums = hidden.new_zeros(count + 1, hidden.shape[1]).index_add(0, owner + 1, hidden)
    return (sums / torch.bincount(owner + 1, minlength=count + 1).clamp(min=1)[:, None])[1:]


class TextEncoder:
    def __init__(self, recipe: Recipe, checkpoint: Checkpoint, runtime: Runtime, tuned_from: int | None = None) -> None:
        self._recipe, self._runtime = recipe, runtime
        self.tokenizer = load_tokenizer(checkpoint)
        self._tokenizing = threading.Lock()  # the tokenizer's settings are shared state
        self.model = load_model(checkpoint, "text").to(runtime.device)
        config = self.model.config
        positions = getattr(config, "max_position_embeddings", MAX_TOKENS)
        self._limit = min(MAX_TOKENS, positions - 2 * ("roberta" in config.model_type))
        self._states = (
            Bert(self.model, runtime, max(*recipe.layers, recipe.word_layer or 0), tuned_from)
            if Bert.fits(config)
            else Padded(self.model, runtime)
        )

    def passages(self, units: Sequence[Unit], calm: Sequence[bool]) -> list[Passage]:
        """`calm` asks, for each unit, for the second spelling."""
        in_context = self._recipe.context == "conversation"
        scripts = [_script(unit, flag) for unit, flag in zip(units, calm)] if in_context else []
        texts = [script[0] for script in scripts] or [unit.utterances[0].text for unit in units]
        with self._tokenizing:
            encoded = self.tokenizer(texts, return_offsets_mapping=in_context, return_special_tokens_mask=True)
        passages = []
        for at, (ids, special) in enumerate(zip(encoded["input_ids"], encoded["special_tokens_mask"])):
            first = special.index(0) if 0 in special else 0
            body = range(first, first + special.count(0))
            if in_context:
                _, word_at, lines = scripts[at]
                owner = word_at[np.array(encoded["offset_mapping"][at])[:, 1]]
                counts, pooled = [len(line) for line in lines], [flag for line in lines for flag in self._pooled(line)]
            else:  # the mean takes in the special tokens, as the papers' code and sentence-transformers do
                owner, counts, pooled = np.zeros(len(ids), np.int64), [1], [True]
            passages.append(Passage(ids, body, owner, counts, pooled))
        return passages

    def _pooled(self, words: Sequence[str]) -> list[bool]:
        """RoBERTa turns some full stops into attention sinks, and which ones can hang on a rounding error."""
        return [word != "." or len(words) == 1 or self._recipe.pooling == "mean" for word in words]

    def states(self, passages: Sequence[Passage], layers: Collection[int]) -> tuple[dict[int, Tensor], Tensor, Tensor]:
        """Token states [tokens, width] by layer, and each token's word and utterance, counted over all passages."""
        sequences, owners = [], []
        words = 0
        for passage in passages:
            for ids, owner in self._within_limit(passage):
                sequences.append(ids)
                owners.append(np.where(owner < 0, -1, owner + words))
            words += sum(passage.word_counts)
        order = sorted(range(len(sequences)), key=lambda at: len(sequences[at]))
        word = np.concatenate([owners[at] for at in order])
        counts = [count for passage in passages for count in passage.word_counts]
        pooled = [flag for passage in passages for flag in passage.pooled]
        utterance = np.append(np.where(pooled, np.repeat(np.arange(len(counts)), counts), -1), -1)[word]
        device = self._runtime.device
        states = self._states([sequences[at] for at in order], layers)
        return states, torch.from_numpy(word).to(device), torch.from_numpy(utterance).to(device)

    def _within_limit(self, passage: Passage) -> list[tuple[list[int], np.ndarray]]:
        """A passage too long for the model is read in overlapping pieces, and each token is pooled once."""
        ids, body = passage.ids, passage.body
        if len(ids) <= self._limit:
            return [(ids, passage.owner)]
        room = self._limit - (len(ids) - len(body))
        pieces = []
        for seen, owned in windows(len(body), room - room // 4 - room // 16, room // 4, room // 16):
            kept = np.array([*range(body.start), *body[seen.start : seen.stop], *range(body.stop, len(ids))])
            is_owned = (kept >= body.start + owned.start) & (kept < body.start + owned.stop)
            pieces.append(([ids[at] for at in kept], np.where(is_owned, passage.owner[kept], -1)))
        return pieces

    def features(self, states: dict[int, Tensor], utterance: Tensor, count: int) -> Tensor:
        """[utterances, layers, width]."""
        return torch.stack([pool(states[layer], utterance, count) for layer in self._recipe.layers], 1)

    @torch.inference_mode()
    def encode(self, inputs: Sequence[Unit]) -> list[Arrays]:
        word_layer = self._recipe.word_layer
        twice = [unit for unit in inputs if self._recipe.spells_twice(unit)]
        passages = self.passages([*inputs, *twice], [False] * len(inputs) + [True] * len(twice))
        counts = [count for passage in passages for count in passage.word_counts]
        states, word, utterance = self.states(passages, {*self._recipe.layers, *filter(None, [word_layer])})
        features = self.features(states, utterance, len(counts)).cpu().numpy()
        keys = [key for unit in (*inputs, *twice) for key in unit.keys]
        rows: dict[tuple[str, str, str], Arrays] = {}
        for key, values in zip(keys, features):
            row = rows.setdefault(key, {})
            row["calm" if row else "features"] = values
        if word_layer:
            vectors = pool(states[word_layer], word, sum(counts)).half().cpu().numpy()
            for row, values in zip(rows.values(), np.split(vectors, np.cumsum(counts))):
                row["words"] = values
        return [row if count else {} for row, count in zip(rows.values(), counts)]


def _script(unit: Unit, calm: bool) -> tuple[str, np.ndarray, list[list[str]]]:
    """The unit as `Name: text` lines; for each end offset in that, the owned word there or -1; and the owned words."""
    pieces: list[str] = []
    owners: list[int] = []
    lines: list[list[str]] = []
    for at, utterance, speaker in zip(unit.seen, unit.context, speaker_numbers(unit.context)):
        words = [token.text for token in spelling.tokens(utterance.text)]
        words = spelling.calm(words) if calm else words
        rounds, alias = divmod(speaker, len(_ALIASES))
        pieces += [f"{chr(10) if pieces else ''}{_ALIASES[alias]}{rounds or ''}:", *spelling.written(words)]
        first = sum(map(len, lines))
        owners += [-1, *(range(first, first + len(words)) if at in unit.owned else [-1] * len(words))]
        lines += [words] if at in unit.owned else []
    return "".join(pieces), np.repeat([-1, *owners], [1, *map(len, pieces)]), lines
