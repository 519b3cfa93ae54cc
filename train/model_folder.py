"""A model as a folder of safetensors and JSON. Opening one never imports code that it names."""

import hashlib
import json
import os
import re
import shutil
from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import safetensors.torch
import torch

from emocause.data.storage.hdf5 import FORMAT_VERSION
from emocause.data.storage.recipe import Recipe
from emocause.runtime.errors import InputError, brief
from emocause.runtime.files import move_into_place, write_file
from emocause.train.layers import halved
from emocause.train.model import Description, Model
from emocause.train.systems import system_named
from emocause.train.systems.base import Shape, System
from emocause.train.thresholds import Thresholds

DESCRIPTION = "model.json"
CUSTOM = "custom: "
_OUR_NAMES = re.compile(r"weights-[0-9a-f]{12}\.safetensors|encoder-[0-9a-f]{32}")


def encoder_folder(model: Path, recipe: Recipe) -> Path:
    """Where a model keeps an encoder that was tuned for it."""
    return model / f"encoder-{recipe.revision}"


def _weights_name(weights: bytes) -> str:
    return f"weights-{hashlib.sha256(weights).hexdigest()[:12]}.safetensors"


def _named_by_description(folder: Path) -> set[Path] | None:
    """The weights and encoders that the folder's model.json names. None if it has none that emocause wrote."""
    try:
        values = json.loads((folder / DESCRIPTION).read_bytes())
        names = [values["weights"], *(f"encoder-{recipe['revision']}" for recipe in values["recipes"].values())]
        is_ours = "format_version" in values and _OUR_NAMES.fullmatch(names[0])
    except OSError, ValueError, KeyError, TypeError, AttributeError:
        return None
    return {folder / name for name in names if _OUR_NAMES.fullmatch(name)} if is_ours else None


def check_destination(folder: Path) -> None:
    is_free = not folder.exists() or (folder.is_dir() and not any(folder.iterdir()))
    if not is_free and _named_by_description(folder) is None:
        raise InputError(f"{folder} exists and is not a model folder of emocause's. Give -o another name.")


def save_model(model: Model, folder: Path, staging: Path, extras: Mapping[str, bytes]) -> None:
    """The folder always holds the old model or the new one, whole.

    A new folder appears by one rename. In an old one the weights take a new name, and model.json, which
    names them, is replaced last.
    """
    shutil.rmtree(staging, ignore_errors=True)
    weights = safetensors.torch.save(halved(model.state_dict()))
    recipes = {name: _with_own_copy(recipe, folder, staging) for name, recipe in model.description.recipes.items()}
    description = asdict(replace(model.description, recipes=recipes))
    weights_name = _weights_name(weights)
    values = {"format_version": FORMAT_VERSION, "weights": weights_name, **description}
    files = {weights_name: weights, **extras, DESCRIPTION: json.dumps(values, indent=1).encode()}
    for file, content in files.items():
        write_file(staging / file, content)
    check_destination(folder)
    old = _named_by_description(folder)
    if old is None:
        move_into_place(staging, folder)
        return
    for path in sorted(staging.iterdir(), key=lambda path: path.name == DESCRIPTION):
        shutil.move(path, folder / path.name)
    for path in old - (_named_by_description(folder) or set()):
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)


def _with_own_copy(recipe: Recipe, folder: Path, staging: Path) -> Recipe:
    """A tuned encoder travels with the model, which then names no folder outside itself."""
    if not recipe.tuned_on:
        return recipe
    if not encoder_folder(folder, recipe).exists():
        if not os.path.isdir(recipe.encoder):
            return recipe
        shutil.copytree(
            recipe.encoder, encoder_folder(staging, recipe), ignore=shutil.ignore_patterns(".*"), dirs_exist_ok=True
        )
    return replace(recipe, encoder=encoder_folder(folder, recipe).name)


def load_model(folder: Path, device: torch.device, system: type[System] | None = None) -> Model:
    """`system` is the user's own class, for a model that was fitted with one."""
    if not (folder / DESCRIPTION).is_file():
        raise InputError(f"{folder} is not a model folder (it has no {DESCRIPTION}). Make one with fit-stages.")
    try:
        values = json.loads((folder / DESCRIPTION).read_bytes())
        if values["format_version"] > FORMAT_VERSION:
            raise InputError(f"{folder} was written by a newer emocause. Upgrade to use it.")
        weights = (folder / Path(values["weights"]).name).read_bytes()
        if _weights_name(weights) != values["weights"]:
            raise ValueError(f"{values['weights']} does not match the hash in its name")
        cls = _system_of(values["system"], system, folder)
        with torch.random.fork_rng(devices=[]):  # the layers' random start is about to be replaced
            model = Model(_description(values, cls, folder), cls, device)
        model.load_state_dict(safetensors.torch.load(weights))
    except (
        ValueError,
        KeyError,
        TypeError,
        AttributeError,
        RuntimeError,
        FileNotFoundError,
        safetensors.SafetensorError,
    ) as error:
        problem = f"does not fit {system.__name__} as it is now" if system else "is damaged"
        raise InputError(f"{folder} {problem} ({brief(error)}). Copy it again, or fit it again.") from None
    return model.eval()


def _system_of(name: str, given: type[System] | None, folder: Path) -> type[System]:
    if not name.startswith(CUSTOM):
        return system_named(name)
    if given is None or name != CUSTOM + given.__name__:
        cls = name.removeprefix(CUSTOM)
        raise InputError(
            f"{folder} was fitted with the class {cls}. Import it, and call api.Predictor(folder, system={cls})."
        )
    return given


def _description(values: Mapping[str, Any], system: type[System], folder: Path) -> Description:
    if values["format_version"] == 1:  # it had no settings but these two
        members = {"members": values["options"]["members"]} if "members" in system.defaults.names() else {}
        settings = system.settings_with(members, values["options"]["paper_settings"])
    else:
        settings = system.settings_with(values["settings"])
    recipes = {}
    for name, stored in values["recipes"].items():
        recipe = Recipe.from_dict(stored, values["format_version"])
        own = encoder_folder(folder, recipe)
        recipes[name] = replace(recipe, encoder=str(own.absolute())) if own.is_dir() else recipe
    return Description(
        values["system"],
        tuple(values["emotions"]),
        recipes,
        {name: Shape(**shape) for name, shape in values["shapes"].items()},
        settings,
        values["span_store"],
        values["word_vector_width" if "word_vector_width" in values else "span_width"],
        values["thresholds"] and Thresholds(**values["thresholds"]),
        values["training"],
    )
