"""Stage heads that were tuned together with an encoder, as the bytes that its stores carry."""

import json
from collections.abc import Mapping, Sequence

import safetensors.torch
import torch
from torch import Tensor

from emocause.data.corpus import Conversation
from emocause.data.storage.store import Store
from emocause.runtime.errors import InputError
from emocause.runtime.files import digest


def conversation_mark(conversation: Conversation) -> str:
    return digest([u.text for u in conversation.utterances])[:16]


def pack_heads(weights: Mapping[str, Tensor], emotions: Sequence[str], tuned_on: Sequence[Conversation]) -> bytes:
    about = json.dumps({"emotions": emotions, "tuned_on": sorted(map(conversation_mark, tuned_on))}).encode()
    tensors = {name: value.cpu().contiguous() for name, value in weights.items()}
    return safetensors.torch.save(tensors | {"about": torch.frombuffer(bytearray(about), dtype=torch.uint8)})


def read_heads(store: Store, emotions: Sequence[str], dev: Sequence[Conversation]) -> dict[str, Tensor] | None:
    """None if the store has none, or they are for other emotions: then it serves as a frozen encoder's would."""
    if (packed := store.heads()) is None:
        return None
    weights = safetensors.torch.load(packed)
    about = json.loads(weights.pop("about").numpy().tobytes())
    seen = set(about["tuned_on"])
    if 2 * sum(conversation_mark(c) in seen for c in dev) > len(dev):
        raise InputError(
            f"{store.path} comes from an encoder that was tuned on the conversations to select on. "
            "Give fit-stages the same --train-on as tune-encoder."
        )
    return weights if about["emotions"] == list(emotions) else None
