"""The systems: each is one class on the one trainer. They are named here without importing torch, for --help."""

from importlib import import_module
from typing import TYPE_CHECKING

from emocause.runtime.errors import InputError

if TYPE_CHECKING:
    from emocause.train.systems.base import System

SYSTEMS = {
    "joint": "joint.Joint",
    "utterance": "lastresort.UtteranceBaseline",
    "bilstm": "lastresort.BiLSTMBaseline",
    "bilstm-crf": "lastresort.BiLSTMCRFBaseline",
    "petkaz": "petkaz.PetKaz",
}
DEFAULT_SYSTEM = next(iter(SYSTEMS))


def system_named(name: str) -> type[System]:
    if name not in SYSTEMS:
        raise InputError(f'Unknown system "{name}". Choose from: {", ".join(SYSTEMS)}.')
    module, _, cls = SYSTEMS[name].partition(".")
    return getattr(import_module(f"{__name__}.{module}"), cls)
