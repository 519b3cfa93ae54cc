"""The Python API. The commands call these same functions."""

from emocause.data.corpus import Conversation, Pair, Utterance
from emocause.data.readers import read_corpus as read
from emocause.eval.scores import Scores
from emocause.eval.spreadsheet import to_pandas
from emocause.eval.summary.counting import Summary, summarise
from emocause.extract.encoders.base import Encoder
from emocause.pipeline.adapt_model import adapt_model
from emocause.pipeline.extract_features import extract
from emocause.pipeline.features import Features, open_features
from emocause.pipeline.grid.run import run_grid
from emocause.pipeline.import_features import import_features
from emocause.pipeline.outputs import save_predictions
from emocause.pipeline.predict_pairs import Predictor
from emocause.pipeline.score_pairs import score
from emocause.runtime.errors import InputError
from emocause.runtime.process import take_over as take_over_process
from emocause.train.examples import Batch, Examples
from emocause.train.fit import fit
from emocause.train.labels import OFFSETS, band, pair_indices
from emocause.train.loop import Stage, Trainer
from emocause.train.settings import Settings
from emocause.train.span_head import SpanSettings
from emocause.train.systems.base import Probabilities, System

__all__ = [
    "OFFSETS",
    "Batch",
    "Conversation",
    "Encoder",
    "Examples",
    "Features",
    "InputError",
    "Pair",
    "Predictor",
    "Probabilities",
    "Scores",
    "Settings",
    "SpanSettings",
    "Stage",
    "Summary",
    "System",
    "Trainer",
    "Utterance",
    "adapt_model",
    "band",
    "extract",
    "fit",
    "import_features",
    "open_features",
    "pair_indices",
    "read",
    "run_grid",
    "save_predictions",
    "score",
    "summarise",
    "take_over_process",
    "to_pandas",
]
