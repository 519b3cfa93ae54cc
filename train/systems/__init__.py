"""The systems: each is a module and a settings value on the one trainer."""

from emocause.train.systems.base import System
from emocause.train.systems.joint import Joint
from emocause.train.systems.lastresort import Utterance, WithBiLSTM, WithBiLSTMAndCRF
from emocause.train.systems.petkaz import PetKaz

SYSTEMS: dict[str, type[System]] = {
    "joint": Joint,
    "utterance": Utterance,
    "bilstm": WithBiLSTM,
    "bilstm-crf": WithBiLSTMAndCRF,
    "petkaz": PetKaz,
}
