"""Which stores a run makes, with which recipes, and making them."""

import importlib.util
import logging
import os
from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from importlib.metadata import version

from emocause.data.corpus import rows
from emocause.data.storage.index import Index
from emocause.data.storage.parts import Work
from emocause.data.storage.recipe import MODALITIES, Recipe, Unit
from emocause.data.storage.store import Entry, Row
from emocause.extract.encoders import Loader, load_encoder
from emocause.extract.job import Job, current_recipe, refuse_to_overwrite, summary
from emocause.extract.pretrained.checkpoints import fetch
from emocause.extract.recipes import PRESETS, TUNED_HEADS, default_encoder, make_recipe
from emocause.extract.shards import Shard
from emocause.runtime.errors import InputError

log = logging.getLogger("emocause")


@dataclass(frozen=True)
class Request:
    """What the user asked for. Whatever is left out comes from the store that exists, or from the defaults."""

    modalities: Sequence[str] = ()
    encoder: str | None = None
    name: str | None = None
    preset: str | None = None
    decoder: str | None = None
    overwrite: bool = False

    def __post_init__(self) -> None:
        if (self.encoder or self.name) and len(set(self.modalities)) != 1:
            raise InputError("--encoder and --name need exactly one --modality (text, audio or video).")
        if unknown := set(self.modalities) - set(MODALITIES):
            raise InputError(f'Unknown modality "{unknown.pop()}". Choose from: {", ".join(MODALITIES)}.')
        if self.preset and self.preset not in PRESETS:
            raise InputError(f'Unknown preset "{self.preset}". Choose from: {", ".join(PRESETS)}.')
        if self.decoder == "decord" and not importlib.util.find_spec("decord"):
            raise InputError('--decoder decord needs that package. In the checkout, run: pip install ".[decord]"')


def works(index: Index, request: Request) -> dict[str, Work]:
    """By modality. Stops on a modality that has no input, before any model is fetched."""
    has_text = any(u.text for _, u in rows(index.conversations))
    clips = [u.clip for _, u in rows(index.conversations) if u.clip]
    offered = PRESETS[request.preset].encoders if request.preset else MODALITIES
    modalities = request.modalities or [m for m in offered if (has_text if m == "text" else clips)]
    if not modalities or ("text" in modalities and not has_text):
        raise InputError("The corpus has no text. Give its clips with --media, and extract audio or video.")
    if set(modalities) != {"text"}:
        if not clips:
            raise InputError("No utterance has a clip. Set --media to the folder that holds them.")
        if not any(clip.digest for clip in clips):
            raise InputError(
                f"None of the corpus's media was found (first: {clips[0].path}). "
                "Set --media to the folder that holds it, or use --modality text."
            )
    if not request.modalities and "video" in modalities and not any(map(_may_hold_video, {c.path for c in clips})):
        modalities = [modality for modality in modalities if modality != "video"]
    prefix = f"{request.preset}-" if request.preset else ""
    return {m: Work(index, request.name or prefix + m) for m in MODALITIES if m in modalities}


def _may_hold_video(path: str) -> bool:
    return not path.lower().endswith((".wav", ".flac", ".mp3", ".ogg", ".opus", ".m4a", ".aac", ".aiff"))


def choose_recipe(work: Work, modality: str, request: Request) -> Recipe:
    stored = current_recipe(work)
    encoder = request.encoder or (default_encoder(modality, request.preset) if request.preset or not stored else None)
    usable = stored if stored and stored.modality == modality else None
    # The same hub id means the revision that the store began with; a folder is looked at again.
    same = usable is not None and encoder in (None, usable.encoder) and not os.path.isdir(encoder or "")
    if usable and same and not request.preset:
        recipe = usable
    else:
        name = encoder or default_encoder(modality, request.preset)
        recipe = make_recipe(modality, name, request.preset, usable.revision if usable and same else "")
    if modality == "video" and request.decoder:
        settings = {key: value for key, value in recipe.preprocessing.items() if key != "decoder"}
        recipe = replace(
            recipe, preprocessing=settings | ({"decoder": "decord"} if request.decoder == "decord" else {})
        )
    if not request.overwrite:
        refuse_to_overwrite(work, recipe)
    return recipe


def extract_store(
    work: Work,
    recipe: Recipe,
    device: str = "auto",
    precision: str = "auto",
    shard: Shard | None = None,
    load: Loader | None = None,
) -> list[Entry]:
    """`load` lets a caller keep an encoder between runs."""
    job = Job(work, recipe, shard)
    clips = [clip for unit in job.todo() if (clip := unit.utterances[0].clip) and clip.digest]
    if recipe.of_clips and clips and not any(os.path.isfile(clip.path) for clip in clips):
        raise InputError(f"The media is no longer there (first: {clips[0].path}). Set --media to where it is now.")
    entries = job.run(partial(computed_here, recipe, device, precision, load=load), partial(_tuned_heads, recipe))
    log.info("%s: %s", work.path.name, summary(entries))
    return entries


def computed_here(
    recipe: Recipe, device: str, precision: str, units: Sequence[Unit], load: Loader | None = None
) -> tuple[Mapping[str, str], Generator[list[Row], None, None]]:
    from emocause.extract.batching import encode_units
    from emocause.runtime.devices import runtimes

    found = runtimes(device, precision)
    provenance = {"precision": found[0].precision, "device": found[0].device.type}
    provenance |= {name: version(name) for name in ("emocause", "torch", "transformers", "timm", "av")}
    return provenance, encode_units(units, recipe, found, load or partial(load_encoder, recipe))


def _tuned_heads(recipe: Recipe) -> bytes | None:
    """They fit only the features that they were tuned on, which a preset replaces."""
    if "tuned_on" not in recipe.preprocessing or recipe.context != "conversation":
        return None
    return (fetch(recipe.encoder, recipe.revision).folder / TUNED_HEADS).read_bytes()
