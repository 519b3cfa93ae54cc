"""The Python API. The commands call these same functions."""

from emocause.data.corpus import Conversation, Pair, Utterance
from emocause.data.readers import read_corpus as read
from emocause.eval.scores import Scores
from emocause.pipeline.extraction import extract
from emocause.pipeline.features import Features, open_features
from emocause.pipeline.outputs import save_predictions
from emocause.pipeline.prediction import Predictor
from emocause.pipeline.scoring import score
from emocause.runtime.errors import InputError
from emocause.train.fit import fit

__all__ = [
    "Conversation",
    "Features",
    "InputError",
    "Pair",
    "Predictor",
    "Scores",
    "Utterance",
    "extract",
    "fit",
    "open_features",
    "read",
    "save_predictions",
    "score",
]
