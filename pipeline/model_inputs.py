"""The stores that a fitted model needs: found beside an index, or encoded on the spot by its own recipes."""

import copy
import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace

from emocause.data.corpus import Conversation, rows
from emocause.data.storage.index import Index
from emocause.data.storage.parts import StoreFiles
from emocause.data.storage.recipe import CUSTOM, ENDPOINT, IMPORTED, Recipe
from emocause.data.storage.rows import Status
from emocause.data.storage.store import Store, open_store
from emocause.extract.catalogue import encoder_for
from emocause.extract.encoders.base import Encoder
from emocause.extract.in_memory import encode_in_memory
from emocause.extract.media.locate import media_places, with_clips
from emocause.extract.outcome import MAX_FAILURES, summary, too_many_failures
from emocause.runtime.arguments import Places
from emocause.runtime.devices import Runtime
from emocause.runtime.errors import InputError

log = logging.getLogger("emocause")
_MADE_ELSEWHERE = {
    # A model folder must not be able to send text, or a key, anywhere.
    ENDPOINT: "an endpoint, which is never called from here. Run label-emotions on an index, and give that.",
    IMPORTED: "import-features. Run extract-features and import-features, and give the index.",
    CUSTOM: "an encoder class of your own. Pass it, as it was then, in api.Predictor(folder, encoders=[...]).",
}


class ModelInputs:
    def __init__(self, recipes: Mapping[str, Recipe], runtimes: Sequence[Runtime], own: Sequence[Encoder] = ()) -> None:
        self._recipes, self._runtimes = recipes, runtimes
        by_recipe = {encoder.recipe: encoder for encoder in map(copy.copy, own)}
        self._encoders = {name: by_recipe.get(recipe) or encoder_for(recipe) for name, recipe in recipes.items()}

    def with_media(self, conversations: Sequence[Conversation], media: Places) -> list[Conversation]:
        """A model of text alone has no use for clips, but a report has."""
        places = media_places(media)
        uses_clips = any(recipe.of_clips for recipe in self._recipes.values())
        if places and not uses_clips:
            log.warning(
                "This model reads text alone, so --media changes no prediction. It serves only a report's clips."
            )
        if not (places or uses_clips):
            return list(conversations)
        return with_clips([replace(c, media_places=places) for c in conversations], places)

    def encoded(self, conversations: Sequence[Conversation], max_failures: float = MAX_FAILURES) -> dict[str, Store]:
        names = [name for name in self._recipes if self._has_input(name, conversations)]
        return {name: self._encode(name, conversations, max_failures) for name in names}

    def stored(self, index: Index, conversations: Sequence[Conversation]) -> dict[str, Store]:
        """Text is in the index, so a store of it that is missing or of another recipe is no obstacle."""
        stores = {}
        for name, recipe in self._recipes.items():
            found = StoreFiles(index, name).newest_recipe()
            if found and not found.differences(recipe):
                stores[name] = open_store(index, name, conversations)
            elif not self._has_input(name, conversations):
                continue
            elif recipe.modality == "text" and self._encoders[name]:
                stores[name] = self._encode(name, conversations, MAX_FAILURES)
            else:
                raise InputError(self._why_unusable(index, name, found))
        return stores

    def _why_unusable(self, index: Index, name: str, found: Recipe | None) -> str:
        recipe = self._recipes[name]
        advice = "Make it as for training" + (", or give the corpus file instead." if self._encoders[name] else ".")
        if found:
            differences = "; ".join(found.differences(recipe))
            return f"{index.store_path(name)} was made with {differences}, which the model was trained on. {advice}"
        return f'{index.path} lacks the store "{name}" ({recipe.encoder}), which the model uses. {advice}'

    def _has_input(self, name: str, conversations: Sequence[Conversation]) -> bool:
        recipe = self._recipes[name]
        if recipe.kind == IMPORTED or any(u.clip if recipe.of_clips else u.text for _, u in rows(conversations)):
            return True
        log.info("There is no %s, so the model predicts without it.", recipe.modality)
        return False

    def _encode(self, name: str, conversations: Sequence[Conversation], max_failures: float) -> Store:
        encoder, recipe = self._encoders[name], self._recipes[name]
        if encoder is None:
            origin = _MADE_ELSEWHERE.get(recipe.kind, f'an encoder that this emocause lacks ("{recipe.kind}").')
            raise InputError(f'This model\'s store "{name}" comes from {origin}')
        store = encode_in_memory(conversations, encoder, self._runtimes)
        if not store.good.all():
            log.info("%s: %s", name, summary(store.entries))
        if problem := too_many_failures(store.entries, max_failures):
            failed = next(
                u for (_, u), entry in zip(rows(conversations), store.entries) if entry.status == Status.FAILED
            )
            place = failed.clip.path if failed.clip and recipe.of_clips else recipe.modality
            raise InputError(f"{place}: {problem} Mend the clips, or set --media to where they are.")
        return store
