"""Text features: each utterance within its conversation, or alone as the papers have it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from emocause.data import spelling
from emocause.data.storage.preprocessing import TextSettings
from emocause.data.storage.recipe import Recipe
from emocause.data.storage.rows import FEATURES, WITHOUT_EXCLAMATIONS, WORDS, Arrays
from emocause.data.storage.units import Unit
from emocause.extract.encoders import script
from emocause.extract.encoders.base import Choice
from emocause.extract.encoders.checkpoint_encoder import (
    PretrainedEncoder,
    depth_of,
    first_that_fits,
    layers_at,
    layers_for,
)
from emocause.extract.pretrained import tuned
from emocause.extract.pretrained.checkpoints import Checkpoint, fetch
from emocause.extract.pretrained.tokenizer import open_tokenizer
from emocause.runtime.errors import InputError

if TYPE_CHECKING:
    from emocause.extract.encoders.fast.bert import Replacement
    from emocause.extract.encoders.text_pooling import TextModel
    from emocause.extract.pretrained.weights import Weights
    from emocause.runtime.devices import Runtime

_WORD_DEPTH = 2 / 3
_COMMON_ENGLISH = "i thought that they would have been through with something because nobody should"
_MULTILINGUAL_VOCABULARY = 100_000


class TextEncoder(PretrainedEncoder):
    kind = "text"
    default = "FacebookAI/roberta-base"

    @classmethod
    def recipe_for(cls, choice: Choice) -> Recipe:
        checkpoint = fetch(choice.name, choice.revision, weights=False)
        tuning, base = tuned.read_tuning(checkpoint.folder), _whole_model(checkpoint, weights=False)
        if tuning and tuning.folds:
            raise InputError(f"{choice.name} is a tuned labeller, not an encoder. Give it to label-emotions --model.")
        depth = depth_of(base, "text")
        layers = tuple(tuning.layers) if tuning and choice.layers_from_top is None else layers_for(choice, depth)
        alone = Recipe("text", cls.kind, checkpoint.name, checkpoint.revision, layers, preprocessing=TextSettings())
        alone = replace(alone, tuned_on=tuple(tuning.tuned_on) if tuning else ())
        if choice.layers_from_top is not None or (tuning and tuning.context == "utterance"):
            return alone
        in_context = replace(
            alone, context="conversation", word_layer=min(max(layers), *layers_at((_WORD_DEPTH,), depth))
        )
        if tuning:
            return replace(in_context, preprocessing=TextSettings(tuning.spelling, tuning.speakers))
        settings = TextSettings(spelling.ECF if _is_english(base) else spelling.AS_GIVEN, "aliases, else unknown")
        return replace(in_context, pooling="mean without full stops", preprocessing=settings)

    def checkpoint(self, weights: bool = True) -> Checkpoint:
        return _whole_model(super().checkpoint(weights), weights)

    def weights(self) -> Weights:
        """With the adapter added, if the encoder is one."""
        from emocause.extract.encoders.fast.bert import WORD_EMBEDDINGS
        from emocause.extract.pretrained.weights import read_tensors, read_weights

        weights, own = read_weights(self.checkpoint()), super().checkpoint()
        if own.has(tuned.ADAPTER):
            return weights.beside(WORD_EMBEDDINGS).adapted(read_tensors(own.folder / tuned.ADAPTER))
        return weights

    @property
    def is_accurate_in_int8(self) -> bool:
        tuning = tuned.read_tuning(super().checkpoint(weights=False).folder)
        return (tuning.base if tuning else self.recipe.encoder) in (self.default, "FacebookAI/roberta-large")

    def heads(self) -> bytes | None:
        """They fit only the features that they were tuned on, which a preset replaces."""
        if self.recipe.tuned_on and self.recipe.context == "conversation":
            return (super().checkpoint().folder / tuned.HEADS).read_bytes()
        return None

    def row_bytes(self, unit: Unit) -> float:
        copies = 2 if self._is_stored_twice(unit) else 1
        words = sum(len(spelling.tokens(u.text)) for u in unit.utterances) if self.recipe.word_layer else 0
        return self.width * (4 * len(self.recipe.layers) * len(unit.owned) * copies + 2 * words)

    def _is_stored_twice(self, unit: Unit) -> bool:
        """Stages that also learn from the text without its "!" lean on it less. Tuning teaches that already."""
        is_wanted = self.recipe.context == "conversation" and unit.for_training and not self.recipe.tuned_on
        return is_wanted and any("!" in u.text for u in unit.context)

    def load(self, runtime: Runtime) -> None:
        from emocause.extract.encoders.fast.bert import Bert
        from emocause.extract.encoders.text_pooling import ScriptRunner

        checkpoint, depth = self.checkpoint(), max(*self.recipe.layers, self.recipe.word_layer or 0)

        def through_the_library() -> TextModel:
            from emocause.extract.encoders.library_passes import TextPass, load_text_model

            if checkpoint.revision != self.recipe.revision:
                raise InputError(f"{checkpoint.name} does not have the weights that {self.recipe.encoder} adapts.")
            return TextPass(checkpoint, load_text_model(checkpoint), runtime)

        def our_own() -> TextModel:
            kept = self._kept_weights(runtime)
            return Bert(self.weights(), checkpoint.settings(), runtime, depth, kept, in_order=False)

        model = first_that_fits(our_own, library=through_the_library)
        self._run = ScriptRunner(open_tokenizer(checkpoint), model, runtime.device)

    def _kept_weights(self, runtime: Runtime) -> Replacement | None:
        from emocause.extract.encoders.fast.blocks import has_int8

        if not (runtime.keeps_weights and runtime.precision == "int8" and has_int8()):
            return None
        from emocause.extract.encoders.fast.kept_weights import KeptWeights

        return KeptWeights(self.recipe.revision)

    def encode(self, inputs: Sequence[Any]) -> Sequence[Any]:
        if self.recipe.context == "conversation":
            return self._in_context(inputs)
        return list(self._run([script.alone(text) for text in inputs], self.recipe.layers).by_utterance.cpu().numpy())

    def _in_context(self, units: Sequence[Unit]) -> list[Arrays | None]:
        recipe = self.recipe
        pooled = self._run([script.in_context(unit, recipe) for unit in units], recipe.layers, recipe.word_layer)
        rows = {key: {FEATURES: values} for key, values in zip(_keys(units), pooled.by_utterance.cpu().numpy())}
        if pooled.by_word is not None:
            vectors = pooled.by_word.half().cpu().numpy()
            for row, values in zip(rows.values(), np.split(vectors, np.cumsum(pooled.word_counts))):
                row[WORDS] = values
        if twice := [unit for unit in units if self._is_stored_twice(unit)]:
            again = self._run([script.in_context(unit, recipe, exclamations=False) for unit in twice], recipe.layers)
            for key, values in zip(_keys(twice), again.by_utterance.cpu().numpy()):
                rows[key][WITHOUT_EXCLAMATIONS] = values
        return [row if count else None for row, count in zip(rows.values(), pooled.word_counts)]


def _keys(units: Sequence[Unit]) -> list[tuple[str, str, str]]:
    return [key for unit in units for key in unit.keys]


def _whole_model(checkpoint: Checkpoint, weights: bool) -> Checkpoint:
    """The checkpoint itself or, if it is only an adapter, the public encoder that it adapts."""
    tuning = tuned.read_tuning(checkpoint.folder)
    return fetch(tuning.base, tuning.base_revision, weights) if tuning and tuning.rank else checkpoint


def _is_english(checkpoint: Checkpoint) -> bool:
    """An English vocabulary is small, and has a token for each common English word."""
    tokenizer = open_tokenizer(checkpoint)
    tokens = tokenizer([_COMMON_ENGLISH])[0].special.count(0)
    return tokenizer.vocabulary_size < _MULTILINGUAL_VOCABULARY and tokens <= len(_COMMON_ENGLISH.split()) + 1
