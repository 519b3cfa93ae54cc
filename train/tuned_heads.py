"""Stage heads that were tuned together with an encoder, as the bytes that its stores carry."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import safetensors.torch
import torch
from torch import Tensor

from emocause.data.corpus import Conversation
from emocause.data.storage.store import Store
from emocause.runtime.errors import InputError
from emocause.train.layers import halved


@dataclass(frozen=True)
class Heads:
    weights: Mapping[str, Tensor]
    emotions: Sequence[str]
    tuned_on: Sequence[str]  # each conversation's `text_digest`

    def to_bytes(self) -> bytes:
        about = json.dumps({"emotions": self.emotions, "tuned_on": sorted(self.tuned_on)}).encode()
        tensors = halved(self.weights) | {"about": torch.frombuffer(bytearray(about), dtype=torch.uint8)}
        return safetensors.torch.save(tensors)

    @staticmethod
    def from_bytes(packed: bytes) -> Heads:
        weights = safetensors.torch.load(packed)
        about = json.loads(weights.pop("about").numpy().tobytes())
        return Heads(weights, about["emotions"], about["tuned_on"])


def has_usable_heads(store: Store, emotions: Sequence[str], dev: Sequence[Conversation]) -> bool:
    """With heads for other emotions, a store serves as a frozen encoder's would."""
    if (packed := store.heads()) is None:
        return False
    heads = Heads.from_bytes(packed)
    seen = set(heads.tuned_on)
    if 2 * sum(c.text_digest in seen for c in dev) > len(dev):
        raise InputError(
            f"{store.title} comes from an encoder that was tuned on the conversations to select on. "
            "Give fit-stages the same --train-on as tune-encoder."
        )
    return list(heads.emotions) == list(emotions)
