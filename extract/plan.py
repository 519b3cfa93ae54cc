"""Which stores a run makes, and with which encoders."""

import copy
import importlib.util
import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace

from emocause.data.corpus import rows
from emocause.data.storage.index import Index
from emocause.data.storage.parts import StoreFiles
from emocause.data.storage.preprocessing import PictureSettings, TextSettings
from emocause.data.storage.recipe import MODALITIES, Recipe, check_modality
from emocause.extract.catalogue import PRESETS, default_encoder, encoder_for, make_recipe
from emocause.extract.encoders.base import Encoder
from emocause.extract.job import refuse_to_overwrite
from emocause.extract.media.suffixes import AUDIO_SUFFIXES
from emocause.runtime.errors import InputError

log = logging.getLogger("emocause")


@dataclass(frozen=True)
class Request:
    """What the user asked for. Whatever is left out comes from the store that exists, or from the defaults."""

    modalities: Sequence[str] = ()
    encoder: str | Encoder | None = None
    name: str | None = None
    preset: str | None = None
    decoder: str | None = None
    spelling: str | None = None
    overwrite: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.encoder, str | Encoder | None):
            raise InputError("`encoder` takes a name, or an instance of a subclass of api.Encoder.")
        if (self.encoder or self.name) and len(set(self.modalities)) != 1:
            raise InputError("--encoder and --name need exactly one --modality (text, audio or video).")
        for modality in self.modalities:
            check_modality(modality)
        if self.preset and self.preset not in PRESETS:
            raise InputError(f'Unknown preset "{self.preset}". Choose from: {", ".join(PRESETS)}.')
        if self.decoder == "decord" and not importlib.util.find_spec("decord"):
            raise InputError('--decoder decord needs that package. In the checkout, run: pip install ".[decord]"')


def plan(index: Index, request: Request) -> list[tuple[StoreFiles, Encoder]]:
    prefix = f"{request.preset}-" if request.preset else ""
    stores = []
    for modality in _modalities(index, request):
        files = StoreFiles(index, request.name or prefix + modality)
        if encoder := _encoder(files, modality, request):
            if not request.overwrite:
                refuse_to_overwrite(files, encoder.recipe)
            stores.append((files, encoder))
    return stores


def _modalities(index: Index, request: Request) -> list[str]:
    """Stops on a modality that has no input, before any model is fetched."""
    clips = [u.clip for _, u in rows(index.conversations) if u.clip]
    has_input = {
        "text": any(u.text for _, u in rows(index.conversations)),
        "audio": bool(clips),
        "video": any(os.path.splitext(clip.path)[1].lower() not in AUDIO_SUFFIXES for clip in clips),
    }
    offered = PRESETS[request.preset].encoders if request.preset else MODALITIES
    chosen = request.modalities or [modality for modality in offered if has_input[modality]]
    if not chosen or ("text" in chosen and not has_input["text"]):
        raise InputError("The corpus has no text. Give its clips with --media, and extract audio or video.")
    if set(chosen) != {"text"} and not clips:
        raise InputError("No utterance has a clip. Set --media to the folder that holds them.")
    if set(chosen) != {"text"} and not any(clip.digest for clip in clips):
        raise InputError(
            f"None of the corpus's media was found (first: {clips[0].path}). "
            "Set --media to the folder that holds it, or use --modality text."
        )
    return [modality for modality in MODALITIES if modality in chosen]


def _encoder(files: StoreFiles, modality: str, request: Request) -> Encoder | None:
    if isinstance(request.encoder, Encoder):
        return copy.copy(request.encoder)  # so that the user's own keeps no recipe from before its next change
    recipe = _with_options(_recipe(files.newest_recipe(), modality, request), request)
    encoder = encoder_for(recipe)
    if encoder is None:
        problem = f"{files.path} is {recipe.kind} ({recipe.encoder}), so only the call that made it can update it."
        if request.modalities:
            raise InputError(f"{problem} To replace it, give --encoder and --overwrite.")
        log.info("%s It is left as it is.", problem)
    return encoder


def _recipe(stored: Recipe | None, modality: str, request: Request) -> Recipe:
    assert not isinstance(request.encoder, Encoder)
    if stored is None or stored.modality != modality:
        return make_recipe(modality, request.encoder or default_encoder(modality, request.preset), request.preset)
    if not request.encoder and not request.preset:
        return stored
    name = request.encoder or default_encoder(modality, request.preset)
    # The same hub id means the revision that the store began with; a folder is looked at again.
    revision = stored.revision if name == stored.encoder and not os.path.isdir(name) else ""
    recipe = make_recipe(modality, name, request.preset, revision)
    same_encoder = (recipe.kind, recipe.revision) == (stored.kind, stored.revision)
    if same_encoder and not request.preset and not request.overwrite:
        return replace(stored, encoder=recipe.encoder)
    return recipe


def _with_options(recipe: Recipe, request: Request) -> Recipe:
    settings = recipe.preprocessing
    if request.decoder and isinstance(settings, PictureSettings):
        return replace(recipe, preprocessing=replace(settings, decoder=request.decoder))
    if request.spelling and isinstance(settings, TextSettings) and request.spelling != settings.spelling:
        if recipe.context != "conversation" or recipe.tuned_on:
            raise InputError("A preset or a tuned encoder has its own spelling. Leave out --spelling.")
        return replace(recipe, preprocessing=replace(settings, spelling=request.spelling))
    return recipe
