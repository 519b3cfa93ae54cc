"""A fitted model: predicting with it, and its folder of safetensors and JSON."""

import hashlib
import json
import os
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor, nn

from emocause.data.corpus import Conversation
from emocause.data.storage.recipe import Recipe
from emocause.data.storage.store import Store
from emocause.runtime.errors import InputError
from emocause.runtime.files import write_file
from emocause.train.decisions import Decoder, Thresholds
from emocause.train.examples import Examples
from emocause.train.inputs import read_input
from emocause.train.spans import SpanHead, Words
from emocause.train.systems import SYSTEMS
from emocause.train.systems.base import Options, Probabilities, Shape

FORMAT_VERSION = 1
DESCRIPTION = "model.json"


@dataclass
class Description:
    system: str
    emotions: Sequence[str]
    recipes: Mapping[str, Recipe]
    shapes: Mapping[str, Shape]
    options: Options
    span_store: str | None = None
    span_width: int = 0
    thresholds: Thresholds | None = None  # None for a model of emotions alone
    training: dict[str, Any] = field(default_factory=dict)  # how it was fitted, and its dev scores


class Model(nn.Module):
    def __init__(self, description: Description) -> None:
        super().__init__()
        self.description = description
        self.system = SYSTEMS[description.system](description.shapes, description.emotions, description.options)
        self.spans = SpanHead(description.span_width) if description.span_store else None

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def examples(self, conversations: Sequence[Conversation], stores: Mapping[str, Store], labelled: bool) -> Examples:
        inputs = {name: given for name, store in stores.items() if (given := read_input(store, self.device))}
        if not inputs:
            raise InputError(
                f"No utterance has features in the model's stores ({', '.join(self.description.recipes)})."
            )
        return Examples(conversations, self.description.emotions, inputs, self.device, labelled)

    def words(self, examples: Examples, stores: Mapping[str, Store]) -> Words | None:
        store = stores.get(self.description.span_store or "")
        return Words(store, examples) if store else None

    def decoder(self, examples: Examples, probabilities: Probabilities, words: Words | None, floor: float) -> Decoder:
        decoder = Decoder(examples, self.description.emotions, self.system.pair_probabilities(probabilities), floor)
        if self.spans is not None and words:
            decoder.choices = self.spans.choices(words, range(examples.count))
        return decoder

    def decide(self, examples: Examples, probabilities: Probabilities, words: Words | None) -> list[Conversation]:
        thresholds = self.description.thresholds
        floor = thresholds.lowest if thresholds else 1.0
        return self.decoder(examples, probabilities, words, floor).conversations(
            probabilities.emotion, probabilities.cause, thresholds
        )

    def predict(self, conversations: Sequence[Conversation], stores: Mapping[str, Store]) -> list[Conversation]:
        """`stores` are joined to `conversations`, whose labels are not read."""
        examples = self.examples(conversations, stores, labelled=False)
        return self.decide(examples, self.system.predict(examples), self.words(examples, stores))

    def stored_weights(self) -> dict[str, Tensor]:
        """Matrices in half precision, which halves the file."""
        state = self.state_dict()
        return {name: (value.half() if value.ndim > 1 else value).cpu().contiguous() for name, value in state.items()}


def encoder_folder(model: Path, recipe: Recipe) -> Path:
    """Where a model keeps an encoder that was tuned for it."""
    return model / f"encoder-{recipe.revision}"


def check_destination(folder: Path) -> None:
    if folder.exists() and not (folder.is_dir() and ((folder / DESCRIPTION).exists() or not any(folder.iterdir()))):
        raise InputError(f"{folder} exists and is not a model folder. Give -o another name.")


def save_model(model: Model, folder: Path, staging: Path, extras: Mapping[str, bytes]) -> None:
    """The folder always holds the old model or the new one, whole.

    A new folder appears by one rename. In an old one the weights take a new name, and model.json, which
    names them, is replaced last.
    """
    shutil.rmtree(staging, ignore_errors=True)
    weights = safetensors.torch.save(model.stored_weights())
    name = f"weights-{hashlib.sha256(weights).hexdigest()[:12]}.safetensors"
    description = {"format_version": FORMAT_VERSION, "weights": name, **asdict(model.description)}
    for file, content in {
        name: weights,
        **extras,
        DESCRIPTION: json.dumps(description, indent=1).encode(),
    }.items():
        write_file(staging / file, content)
    tuned = [r for r in model.description.recipes.values() if "tuned_on" in r.preprocessing]
    for recipe in tuned:
        if not encoder_folder(folder, recipe).exists() and os.path.isdir(recipe.encoder):
            ignored = shutil.ignore_patterns(".*")
            shutil.copytree(recipe.encoder, encoder_folder(staging, recipe), ignore=ignored, dirs_exist_ok=True)
    if not (folder / DESCRIPTION).exists():
        os.replace(staging, folder)
        return
    for path in sorted(staging.iterdir(), key=lambda path: path.name == DESCRIPTION):
        shutil.move(path, folder / path.name)
    kept = {folder / name, *(encoder_folder(folder, recipe) for recipe in tuned)}
    for path in {*folder.glob("weights-*.safetensors"), *folder.glob("encoder-" + "?" * 32)} - kept:
        shutil.rmtree(path) if path.is_dir() else path.unlink()


def load_model(folder: Path, device: torch.device) -> Model:
    if not (folder / DESCRIPTION).is_file():
        raise InputError(f"{folder} is not a model folder (it has no {DESCRIPTION}). Make one with fit-stages.")
    try:
        values = json.loads((folder / DESCRIPTION).read_bytes())
        if values.pop("format_version") > FORMAT_VERSION:
            raise InputError(f"{folder} was written by a newer emocause. Upgrade to use it.")
        weights = (folder / Path(values.pop("weights")).name).read_bytes()
        values["recipes"] = {name: Recipe.from_dict(recipe) for name, recipe in values["recipes"].items()}
        values["shapes"] = {name: Shape(**shape) for name, shape in values["shapes"].items()}
        values["options"] = Options(**values["options"])
        values["thresholds"] = values["thresholds"] and Thresholds(**values["thresholds"])
        model = Model(Description(**values))
        model.load_state_dict(safetensors.torch.load(weights))
    except (
        ValueError,
        KeyError,
        TypeError,
        RuntimeError,
        FileNotFoundError,
        safetensors.SafetensorError,
    ) as error:
        detail = " ".join(str(error).split())[:120]
        raise InputError(f"{folder} is damaged ({detail}). Copy it again, or run fit-stages.") from None
    return model.to(device).eval()
