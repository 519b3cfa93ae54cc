"""`predict-pairs`: a model applied to an index, a corpus file, or conversations in memory."""

import logging
import shlex
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Unpack

from emocause.data.corpus import Conversation, Utterance, rows, select
from emocause.data.readers import ReadOptions, read_corpus
from emocause.data.readers.source import clean
from emocause.data.storage.index import Index, is_index, read_index
from emocause.data.storage.parts import Work
from emocause.data.storage.recipe import Recipe
from emocause.data.storage.store import Status, Store, open_store
from emocause.extract.encoders import load_encoder
from emocause.extract.indexing import updated_index
from emocause.extract.job import MAX_FAILURES, failure_summary
from emocause.extract.plan import extract_store
from emocause.runtime.arguments import Places
from emocause.runtime.devices import runtimes
from emocause.runtime.errors import InputError
from emocause.train.model import encoder_folder, load_model

log = logging.getLogger("emocause")
READY = Path(__file__).parent / "ready"


class Predictor:
    """A fitted model. Its encoders load when they are first needed, and stay loaded."""

    def __init__(self, folder: str | Path | None = None, device: str = "auto", precision: str = "auto") -> None:
        self._folder = Path(folder or READY)
        self._device, self._precision = device, precision
        self._model = load_model(self._folder, runtimes(device, precision)[0].device)
        self._loaders = {name: cache(partial(load_encoder, self._located(name))) for name in self._recipes}

    @property
    def _recipes(self) -> Mapping[str, Recipe]:
        return self._model.description.recipes

    def _located(self, name: str) -> Recipe:
        own = encoder_folder(self._folder, self._recipes[name])
        return replace(self._recipes[name], encoder=str(own.absolute())) if own.is_dir() else self._recipes[name]

    def predict(self, turns: Iterable[tuple[str, str]]) -> Conversation:
        """One conversation, as (speaker, text). Its utterances get the ids "1", "2" and so on."""
        try:
            utterances = tuple(Utterance(str(at), clean(who), clean(text)) for at, (who, text) in enumerate(turns, 1))
        except ValueError as error:
            raise InputError(f"Expected (speaker, text) pairs: {error}") from None
        if not any(utterance.text for utterance in utterances):
            raise InputError("The conversation has no text.")
        return self._extract_and_predict([Conversation("test", "1", utterances)], (), MAX_FAILURES)[0]

    def predict_file(
        self,
        source: str | Path,
        split: str | None = None,
        *,
        media: Places = (),
        max_failures: float = MAX_FAILURES,
        **reading: Unpack[ReadOptions],
    ) -> list[Conversation]:
        """`source` is an index with its stores, or a corpus, which is extracted by the model's own recipes."""
        names = [split] if split else []
        if not is_index(Path(source)):
            conversations = select(read_corpus([source], **reading), names, source)
            return self._extract_and_predict(conversations, media, max_failures)
        if media:
            raise InputError(f"{source} is already extracted, so --media has no use here. Give it to extract-features.")
        index = read_index(Path(source))
        conversations = select(index.conversations, names, source)
        return self._model.predict(conversations, self._stores(index, conversations))

    def _has_input(self, name: str, conversations: Sequence[Conversation]) -> bool:
        of_clips = self._recipes[name].of_clips
        return any(u.clip if of_clips else u.text for _, u in rows(conversations))

    def _stores(self, index: Index, conversations: Sequence[Conversation]) -> dict[str, Store]:
        stores = {}
        for name, recipe in self._recipes.items():
            if name in index.store_names():
                stores[name] = store = open_store(index, name, conversations)
                if differences := store.recipe.differences(recipe):
                    raise InputError(
                        f"{store.path} was made with {'; '.join(differences)}, which the model was trained on. "
                        "Give predict-pairs the corpus file, and it extracts by the model's own recipes."
                    )
            elif self._has_input(name, conversations):
                encoder = shlex.quote(self._located(name).encoder)
                raise InputError(
                    f'{index.path} lacks the store "{name}" ({recipe.modality}, from {encoder}), which the model uses. '
                    "Make it as for training, or give predict-pairs the corpus file."
                )
            else:
                log.info("There is no %s, so the model predicts without it.", recipe.modality)
        return stores

    def _extract_and_predict(
        self, given: Sequence[Conversation], media: Places, max_failures: float
    ) -> list[Conversation]:
        with tempfile.TemporaryDirectory(prefix="emocause-") as folder:
            path = Path(folder, "features.h5")
            uses_clips = any(recipe.of_clips for recipe in self._recipes.values())
            conversations = updated_index(path, given, media).conversations if uses_clips or media else given
            # Under a held-out name, no time goes on the second spelling, which only training reads.
            apart = (replace(c, split="test", id=f"{c.split}/{c.id}") for c in conversations)
            index = Index(path, tuple(apart))
            for name in self._recipes:
                if self._has_input(name, conversations):
                    self._extract(Work(index, name), max_failures)
            predicted = self._model.predict(index.conversations, self._stores(index, index.conversations))
        return [replace(new, split=old.split, id=old.id) for old, new in zip(conversations, predicted)]

    def _extract(self, work: Work, max_failures: float) -> None:
        recipe = self._located(work.name)
        if recipe.pooling == "answer":  # a model folder must not be able to send text, or a key, anywhere
            raise InputError(
                "This model takes emotions from an endpoint, which predict-pairs never calls. "
                "Run extract-features and label-emotions, then give it the index."
            )
        entries = extract_store(work, recipe, self._device, self._precision, load=self._loaders[work.name])
        if problem := failure_summary(entries, max_failures):
            failed = (u.clip for (_, u), e in zip(rows(work.index.conversations), entries) if e.status == Status.FAILED)
            path = getattr(next(failed), "path", recipe.modality)
            raise InputError(f"{path}: {problem} Mend the clips, or set --media to where they are.")
