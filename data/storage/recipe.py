"""A store's recipe, and what each of its rows depends on."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, fields
from typing import Any

from emocause.data.corpus import Conversation, Key, Utterance, windows
from emocause.runtime.files import digest

MODALITIES = ("text", "audio", "video")
FRAMES = 16
SAMPLE_RATE = 16_000


@dataclass(frozen=True)
class Recipe:
    """Everything that decides a store's values. Equal recipes and equal input give equal features."""

    modality: str  # text, audio, video, or labels for a language model's emotions
    encoder: str  # a hub id, a folder, "prosody" or "raw"
    revision: str = ""  # the hub's commit, or a hash of the folder
    layers: tuple[int, ...] = ()  # numbered as the library's `hidden_states`: 0 is the embeddings
    pooling: str = "mean"
    context: str = "utterance"  # or "conversation", or "previous" for the utterance and the one before it
    word_layer: int | None = None  # the layer that word vectors come from, if they are stored
    preprocessing: Mapping[str, Any] = field(default_factory=dict)

    @property
    def of_clips(self) -> bool:
        """Whether rows are made from recordings, not from text."""
        return self.modality in ("audio", "video")

    def differences(self, other: "Recipe") -> list[str]:
        """What differs, in words. The same weights under another name or path are the same encoder."""
        same_weights = bool(self.revision) and self.revision == other.revision
        names = [f.name for f in fields(self) if not (f.name == "encoder" and same_weights)]
        changed = [name for name in names if getattr(self, name) != getattr(other, name)]
        shown = ["encoder"] if "encoder" in changed else changed
        return [f"{name} {getattr(self, name)}, not {getattr(other, name)}" for name in shown]

    def spells_twice(self, unit: "Unit") -> bool:
        """Whether the unit's rows are also stored without their "!". Nothing is trained on held-out splits."""
        trainable = self.context == "conversation" and unit.conversation.split not in ("test", "official")
        return trainable and any("!" in u.text for u in unit.context)

    def to_json(self) -> str:
        return json.dumps(asdict(self), sort_keys=True)

    @staticmethod
    def from_dict(values: Mapping[str, Any]) -> "Recipe":
        return Recipe(**{**values, "layers": tuple(values["layers"])})


@dataclass(frozen=True)
class Unit:
    """What an encoder takes in at once: it sees the utterances `seen`, and gives rows for those at `owned`."""

    conversation: Conversation
    seen: range
    owned: range
    fingerprint: str

    @property
    def utterances(self) -> tuple[Utterance, ...]:
        return self.conversation.utterances[self.owned.start : self.owned.stop]

    @property
    def context(self) -> tuple[Utterance, ...]:
        return self.conversation.utterances[self.seen.start : self.seen.stop]

    @property
    def text_cost(self) -> int:
        """Characters to encode, with a few more for each utterance's speaker or special tokens."""
        return sum(len(u.text) + 8 for u in self.context)

    @property
    def keys(self) -> list[Key]:
        return [self.conversation.key(utterance) for utterance in self.utterances]


def units(conversations: Iterable[Conversation], recipe: Recipe) -> list[Unit]:
    """The corpus as the recipe's encoder sees it. Needs no tokenizer, so the trainer can check for stale rows."""
    found = []
    for conversation in conversations:
        length = len(conversation.utterances)
        if recipe.context == "conversation":
            ranges = windows(length, core=32, before=6, after=2)
        else:
            before = int(recipe.context == "previous")
            ranges = [(range(max(0, at - before), at + 1), range(at, at + 1)) for at in range(length)]
        for seen, owned in ranges:
            context = conversation.utterances[seen.start : seen.stop]
            found.append(Unit(conversation, seen, owned, _fingerprint(context, recipe)))
    return found


def _fingerprint(context: tuple[Utterance, ...], recipe: Recipe) -> str:
    if recipe.of_clips:
        clip = context[0].clip
        return digest(clip and (clip.digest, clip.start, clip.end))
    if recipe.context == "utterance":
        return digest(context[0].text)
    return digest([(u.id, u.speaker, u.text) for u in context])


def fingerprints(conversations: Iterable[Conversation], recipe: Recipe) -> dict[Key, str]:
    """For every row, in the corpus's order."""
    return {key: unit.fingerprint for unit in units(conversations, recipe) for key in unit.keys}
