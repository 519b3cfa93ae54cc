"""What a folder from tune-encoder or tune-labeller says of itself."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from emocause.data.spelling import ECF
from emocause.data.storage.preprocessing import Speakers
from emocause.runtime.errors import InputError, brief
from emocause.runtime.files import write_file

DESCRIPTION = "emocause.json"
HEADS = "heads.safetensors"
ADAPTER = "adapter.safetensors"


@dataclass(frozen=True)
class Tuning:
    base: str
    tuned_on: Sequence[str]  # splits
    identity: str  # a hash of the data and the settings
    history: Any
    base_revision: str = ""

    # Of an encoder.
    context: str = ""
    layers: Sequence[int] = ()
    spelling: str = ECF
    speakers: Speakers = "aliases, else alternating"  # what a folder that does not say was tuned with
    rank: int = 0  # of its adapter; 0 where the folder holds the whole model
    tuned_layers: int = 0  # how many, counted down from the highest of `layers`

    # Of a labeller.
    labels: Sequence[str] = ()
    adapters: Sequence[str] = ()  # their hashes, so that the folder's revision covers them
    # For each adapter, the marks of the conversations that it was tuned on. Those of format 1 are only [split, id].
    folds: Sequence[Sequence[Sequence[str]]] = ()

    def save(self, folder: Path) -> None:
        write_file(folder / DESCRIPTION, json.dumps(asdict(self)))


def read_tuning(folder: Path) -> Tuning | None:
    """None for a folder that emocause did not tune."""
    if not (folder / DESCRIPTION).is_file():
        return None
    try:
        return Tuning(**json.loads((folder / DESCRIPTION).read_bytes()))
    except (ValueError, TypeError) as error:
        raise InputError(f"{folder / DESCRIPTION} is damaged ({brief(error)}). Copy it again, or tune again.") from None
