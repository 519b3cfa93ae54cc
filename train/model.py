"""A fitted model: a system, a span head and thresholds, and predicting with them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch import nn

from emocause.data.corpus import Conversation, rows
from emocause.data.storage.recipe import Recipe
from emocause.data.storage.store import Store
from emocause.runtime.errors import InputError
from emocause.train.decisions import Bar, Decider, candidates, likely_causes, with_emotions
from emocause.train.examples import Examples
from emocause.train.given_emotions import with_given_emotions
from emocause.train.settings import Settings
from emocause.train.span_head import SpanHead, SpanSettings
from emocause.train.systems.base import Probabilities, Shape, System
from emocause.train.thresholds import Thresholds
from emocause.train.words import Words


@dataclass
class Description:
    system: str  # a key of SYSTEMS, or "custom: " and the name of a user's class
    emotions: Sequence[str]
    recipes: Mapping[str, Recipe]
    shapes: Mapping[str, Shape]
    settings: Settings
    span_store: str | None = None
    word_vector_width: int = 0
    thresholds: Thresholds | None = None  # None for a model of emotions alone
    training: dict[str, Any] = field(default_factory=dict)  # how it was fitted, and its dev scores


class Model(nn.Module):
    def __init__(self, description: Description, system: type[System], device: torch.device) -> None:
        super().__init__()
        self.description, self.device, settings = description, device, description.settings
        self.system = system(description.shapes, description.emotions, settings)
        self.spans: SpanHead | None = None
        if description.span_store and isinstance(settings, SpanSettings):
            self.spans = SpanHead(description.word_vector_width, settings)
        self.to(device)

    def examples(self, conversations: Sequence[Conversation], stores: Mapping[str, Store]) -> Examples:
        examples = Examples(conversations, self.description.emotions, stores, self.device)
        if not examples.inputs:
            raise InputError(
                f"No utterance has features in the model's stores ({', '.join(self.description.recipes)})."
            )
        return examples

    def words(self, examples: Examples) -> Words | None:
        store = examples.stores.get(self.description.span_store or "")
        return Words(store, examples) if store else None

    def decider(self, examples: Examples, causes: Iterable[int]) -> Decider:
        """That can choose spans within the rows `causes`."""
        words = self.words(examples)
        return Decider(examples, self.spans.choices(words, sorted(set(causes))) if self.spans and words else None)

    @torch.no_grad()
    def predict(
        self, conversations: Sequence[Conversation], stores: Mapping[str, Store], given_emotions: bool = False
    ) -> list[Conversation]:
        """`stores` are joined to `conversations`. No label is read, but for the emotions if `given_emotions`."""
        examples = self.examples([c.without_labels() for c in conversations], stores)
        given = [u.emotion if given_emotions else None for _, u in rows(conversations)]
        return self.decide(examples, self.system.predict(examples), given)

    def decide(
        self, examples: Examples, probabilities: Probabilities, given: Sequence[str | None] = ()
    ) -> list[Conversation]:
        emotions, thresholds = self.description.emotions, self.description.thresholds
        if any(given):
            probabilities, emotions = with_given_emotions(probabilities, emotions, given)
        predicted = with_emotions(examples.conversations, probabilities.emotion, emotions)
        if thresholds is None or len(emotions) == 1:
            return predicted

        def bar(by_emotion: Mapping[str, float]) -> Bar:
            return lambda c: thresholds.given if given and given[c.row] else by_emotion[c.emotion]

        chances = self.system.pair_probabilities(probabilities)
        hedged = candidates(chances, emotions, chances > thresholds.lowest)
        likely = likely_causes(probabilities, emotions)
        decider = self.decider(examples, (candidate.cause for candidate in (*hedged, *likely)))
        pairs, spans = decider.pairs(hedged, bar(thresholds.pair)), decider.spans(hedged, bar(thresholds.span))
        return [
            replace(conversation, pairs=own_pairs, spans=own_spans, likely_causes=causes)
            for conversation, own_pairs, own_spans, causes in zip(predicted, pairs, spans, decider.for_reading(likely))
        ]
