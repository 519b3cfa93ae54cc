"""How a store's rows are made."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from typing import Any, Literal

from emocause.data.storage import format_1
from emocause.data.storage.preprocessing import BY_MODALITY, Preprocessing, PromptSettings
from emocause.runtime.errors import InputError

MODALITIES = ("text", "audio", "video")
IMPORTED = "imported"  # the kind of a store whose rows were made elsewhere
RAW = "raw"  # and of one that holds the waveforms or frames themselves
CUSTOM = "custom"  # or that a user's own class made
ENDPOINT = "endpoint"  # or that a remote language model answered
type Context = Literal["utterance", "conversation", "previous"]  # the last is the utterance and the one before it
type Pooling = Literal[
    "mean",
    "mean without full stops",
    "mean of normalised frames",
    "class token",
    "head",  # the model's own
    "statistics",
    "none",
    "likelihood",  # of each label, to a language model
    "answer",
]


@dataclass(frozen=True)
class Recipe:
    """Everything that decides a store's values. Equal recipes and equal input give equal features."""

    modality: str  # text, audio, video, or labels for a language model's emotions
    kind: str  # which class makes the rows
    encoder: str  # a hub id, a folder, or the name of an encoder that has no weights
    revision: str = ""  # the hub's commit, or a hash of the folder or of the code
    layers: tuple[int, ...] = ()  # numbered as the library's `hidden_states`: 0 is the embeddings
    pooling: Pooling = "mean"
    context: Context = "utterance"
    word_layer: int | None = None  # the layer that word vectors come from, if they are stored
    preprocessing: Preprocessing | None = None
    tuned_on: tuple[str, ...] = ()  # the splits, for an encoder that emocause tuned

    @property
    def of_clips(self) -> bool:
        """Whether rows are made by decoding recordings."""
        return self.modality in ("audio", "video") and self.kind != IMPORTED

    @property
    def labels(self) -> tuple[str, ...]:
        """The emotions that a store of labels has columns for."""
        return self.preprocessing.labels if isinstance(self.preprocessing, PromptSettings) else ()

    def settings[P: Preprocessing](self, expected: type[P]) -> P:
        """The preprocessing, as the type that it has in this modality."""
        assert isinstance(self.preprocessing, expected)
        return self.preprocessing

    def differences(self, other: Recipe) -> list[str]:
        """What differs, in words. The same weights under another name or path are the same encoder."""
        same_weights = bool(self.revision) and self.revision == other.revision
        names = [f.name for f in fields(self) if not (f.name == "encoder" and same_weights)]
        changed = [name for name in names if getattr(self, name) != getattr(other, name)]
        shown = ["encoder"] if "encoder" in changed else changed
        return [f"{name} {getattr(self, name)}, not {getattr(other, name)}" for name in shown]

    def to_json(self) -> str:
        return json.dumps(asdict(self), sort_keys=True)

    @staticmethod
    def from_dict(stored: Mapping[str, Any], format_version: int) -> Recipe:
        values = _with_tuples(format_1.recipe_values(stored) if format_version == 1 else stored)
        if values["preprocessing"] is not None:
            values["preprocessing"] = BY_MODALITY[values["modality"]](**values["preprocessing"])
        return Recipe(**values)


def check_modality(name: str) -> None:
    if name not in MODALITIES:
        raise InputError(f'Unknown modality "{name}". Choose from: {", ".join(MODALITIES)}.')


def _with_tuples(value: Any) -> Any:
    """JSON has only lists."""
    if isinstance(value, dict):
        return {key: _with_tuples(item) for key, item in value.items()}
    return tuple(map(_with_tuples, value)) if isinstance(value, list) else value
