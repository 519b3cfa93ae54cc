"""Examples that are encoded afresh for each batch, so that gradients reach the encoder."""

import itertools
import random
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import torch
from torch import Tensor

from emocause.data.corpus import Conversation, rows, speaker_numbers
from emocause.data.rewriting import random_style, rewritten
from emocause.data.storage.recipe import Recipe
from emocause.data.storage.units import units
from emocause.extract.encoders import script
from emocause.extract.encoders.text_pooling import ScriptRunner
from emocause.train.examples import Batch, Examples, Window

type Group = Sequence[tuple[Window, str | None]]
"""A batch's windows, each with the style to rewrite it in, if any."""


class LiveExamples:
    def __init__(
        self, conversations: Sequence[Conversation], emotions: Sequence[str], recipe: Recipe, run: ScriptRunner
    ) -> None:
        self._examples, self._recipe, self._run = Examples(conversations, emotions, {}, run.device), recipe, run
        self._utterances = [utterance for _, utterance in rows(conversations)]
        self._by_split: dict[str, list[Window]] = defaultdict(list)
        keys = [key for key, _ in rows(conversations)]
        for window in self._examples.windows:
            self._by_split[keys[window.rows.start][0]].append(window)
        self.count = self._examples.count

    def epoch(self, size: int, rng: random.Random, shares: Mapping[str, float], rewritten_share: float) -> list[Group]:
        """`shares` gives the splits of which an epoch takes only a part, drawn afresh."""
        windows = []
        for split, own in self._by_split.items():
            windows += rng.sample(own, max(1, round(len(own) * shares.get(split, 1))))
        styled = [(window, random_style(rng, rewritten_share)) for window in rng.sample(windows, len(windows))]
        return list(itertools.batched(styled, size))

    def encode(self, group: Group) -> tuple[Tensor, Tensor, Batch]:
        """Features [n, layers × width], whether each row has text, and the batch."""
        windows, conversations = [], []
        for window, style in group:
            original = Conversation("", "", tuple(self._utterances[window.rows.start : window.rows.stop]))
            conversations.append(rewritten(original, style))
            windows.append(replace(window, speakers=speaker_numbers(u.speaker for u in conversations[-1].utterances)))
        if self._recipe.context == "conversation":
            scripts = [script.in_context(unit, self._recipe) for unit in units(conversations, self._recipe)]
        else:
            scripts = [script.alone(utterance.text) for _, utterance in rows(conversations)]
        features = self._run(scripts, self._recipe.layers).by_utterance.flatten(1)
        has_text = torch.tensor([bool(u.text) for _, u in rows(conversations)], device=features.device)
        return features, has_text, self._examples.batch(windows)
