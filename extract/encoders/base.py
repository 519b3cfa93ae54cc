"""What the extraction job asks of an encoder."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self

from emocause.data.storage.preprocessing import AudioSettings, PictureSettings, Preprocessing, TextSettings
from emocause.data.storage.recipe import CUSTOM, Recipe, check_modality
from emocause.data.storage.units import Unit
from emocause.runtime.errors import InputError
from emocause.runtime.identity import code_digest, settings_digest

if TYPE_CHECKING:
    from emocause.runtime.devices import Runtime

WHOLE_PICTURE = PictureSettings.whole(224, 224)


class Encoder(ABC):
    """Subclass it for an encoder of your own: set `modality`, keep its settings as attributes, and write `encode`."""

    modality = "text"

    @cached_property
    def recipe(self) -> Recipe:
        """It changes with the class's code and the instance's attributes, so a store is never a mix of two versions."""
        usual: dict[str, Preprocessing] = {"text": TextSettings(), "audio": AudioSettings(), "video": WHOLE_PICTURE}
        check_modality(self.modality)
        revision = code_digest(type(self), Encoder, settings_digest(vars(self)))
        return Recipe(self.modality, CUSTOM, type(self).__name__, revision, preprocessing=usual[self.modality])

    def load(self, runtime: Runtime) -> None:  # noqa: B027 (an encoder need have no weights)
        """Put the weights on `runtime.device`. Called on a copy for each device, and only if there is work to do."""

    @abstractmethod
    def encode(self, inputs: Sequence[Any]) -> Sequence[Any]:
        """Strings, 16 kHz waveforms or `Frames` to one array each, in order. Several threads may call it at once.

        An array is [width] or [layers or frames, width]; None leaves the row absent. An encoder whose recipe has a
        context gets `Unit`s and answers for each of their utterances, and one that stores more gives arrays by name.
        """

    def row_bytes(self, unit: Unit) -> float:
        """About how much a unit's rows take in the store; 0 if that is not known."""
        return 0

    def fetch(self) -> None:  # noqa: B027
        """Download whatever `load` will need."""

    def heads(self) -> bytes | None:
        """Stage heads that were tuned with it, for its store to carry."""
        return None

    def runtime_for(self, offered: Runtime) -> Runtime:
        """The one that it will run in."""
        return offered

    @cached_property
    def _loaded(self) -> dict[Runtime, Self]:
        return {}

    def on(self, runtime: Runtime) -> Self:
        """Its copy for one device, which stays loaded."""
        assert self.recipe  # fixed before loading adds attributes
        if runtime not in self._loaded:
            loaded = copy.copy(self)
            loaded.load(self.runtime_for(runtime))
            self._loaded[runtime] = loaded
        return self._loaded[runtime]


@dataclass(frozen=True)
class Choice:
    """An encoder as a user names it."""

    modality: str
    name: str  # a hub id, a folder, or the `kind` of an encoder that has no weights
    revision: str = ""
    layers_from_top: int | None = None  # a paper's way: each utterance alone, and this one layer


class BuiltInEncoder(Encoder):
    """One that can be made again from its recipe alone, and so by any later command."""

    kind: ClassVar[str]

    def __init__(self, recipe: Recipe) -> None:
        self.recipe, self.modality = recipe, recipe.modality

    @classmethod
    def recipe_for(cls, choice: Choice) -> Recipe:
        """May read a checkpoint's settings, but neither fetches nor loads its weights."""
        raise InputError(f'The "{choice.name}" encoder does not take {choice.modality}. Choose another --modality.')
