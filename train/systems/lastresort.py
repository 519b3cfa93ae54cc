"""Baselines I, II and III of Mathur, Jindal, Mittal and Shrivastava, "LastResort at SemEval-2024 Task 3".

Three stages, trained apart, and joined in a hard cascade.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

from torch import Tensor, nn

from emocause.train.examples import Batch, Examples
from emocause.train.labels import OFFSETS, band, pair_indices
from emocause.train.layers import binary_loss
from emocause.train.loop import Schedule, Stage, Trainer
from emocause.train.settings import Settings
from emocause.train.stage_scores import pairing_figures, with_sampled_negatives
from emocause.train.systems.base import Probabilities, Shape, System
from emocause.train.systems.tagger import Concatenation, Tagger

_EMOTION_EPOCHS, _CAUSE_EPOCHS = 60, 40


@dataclass(frozen=True)
class LastResortSettings(Settings):
    dense_width: int = 128
    lstm_width: int = 64  # in each direction
    distance_width: int = 50
    emotion_layers: int = 0  # of the BiLSTM; with none, a dense layer reads each utterance alone
    candidate_layers: int = 0
    dropout: float = 0.3
    standardise: bool = True


class Pairer(nn.Module):
    """A dense layer on the emotion utterance, the cause and their distance, concatenated."""

    def __init__(self, features: Concatenation, settings: LastResortSettings) -> None:
        super().__init__()
        self.features = features
        self.distance = nn.Embedding(OFFSETS, settings.distance_width)
        nn.init.normal_(self.distance.weight, std=0.1)
        # The layer is held as its three blocks, so that each utterance is multiplied once, not once for each pair.
        self.sides = nn.Linear(features.width, 2 * settings.dense_width, bias=False)
        self.apart = nn.Linear(settings.distance_width, settings.dense_width)
        self.out = nn.Linear(settings.dense_width, 1)

    def forward(self, examples: Examples, batch: Batch, pairs: Tensor) -> Tensor:
        utterance, cause, column = pair_indices(pairs)
        as_utterance, as_cause = self.sides(self.features(examples, batch)).chunk(2, 1)
        hidden = as_utterance.index_select(0, utterance) + as_cause.index_select(0, cause)
        return self.out((hidden + self.apart(self.distance.weight).index_select(0, column)).relu())[:, 0]

    def probabilities(self, examples: Examples) -> Tensor:
        """[N, OFFSETS]."""

        def forward(batch: Batch) -> list[Tensor]:
            return [band(batch.labels.reachable, self(examples, batch, batch.labels.reachable).sigmoid())]

        return examples.gather(forward)[0]

    def stage(self, train: Examples, dev: Examples, schedule: Schedule) -> Stage:
        def loss(batch: Batch) -> Tensor:
            pairs = with_sampled_negatives(batch.labels.trainable_pairs, batch.labels.causes)
            return binary_loss(self(train, batch, pairs), batch.labels.causes[pairs]) / pairs.sum().clamp(min=1)

        batches = partial(train.shuffled, schedule.batch_size)
        return Stage(
            "pairing", self, schedule, batches, loss, lambda: pairing_figures(dev.labels, self.probabilities(dev)).f1
        )


class UtteranceBaseline(System):
    """Baseline I."""

    defaults = LastResortSettings()
    paper_settings: ClassVar = {
        "dense_width": 2000,
        "lstm_width": 2000,
        "distance_width": 200,
        "learning_rate": 1e-4,
        "standardise": False,
    }
    preset = "lastresort"
    is_cascade = has_candidate_stage = True
    has_crf = False

    def __init__(self, shapes: Mapping[str, Shape], emotions: Sequence[str], settings: LastResortSettings) -> None:
        super().__init__(shapes, emotions, settings)
        self.emotion = self._tagger(len(emotions), settings.emotion_layers, self.has_crf)
        self.candidate = self._tagger(1, settings.candidate_layers, crf=False)
        self.pairer = Pairer(Concatenation(shapes, settings.dropout), settings)

    def _tagger(self, outputs: int, layers: int, crf: bool) -> Tagger:
        settings = self.settings
        hidden = settings.lstm_width if layers else settings.dense_width
        return Tagger(Concatenation(self.shapes, settings.dropout), outputs, hidden, layers, crf, settings.dropout)

    def fit(self, train: Examples, dev: Examples, trainer: Trainer) -> None:
        if self.settings.standardise:
            for stage in (self.emotion, self.candidate, self.pairer):
                stage.features.standardise_on(train)
        trainer.fit(self.emotion.emotion_stage(train, dev, self.settings.schedule(_EMOTION_EPOCHS)))
        if train.labels.has_cause_labels.any():
            trainer.fit(self.candidate.candidate_stage(train, dev, self.settings.schedule(_CAUSE_EPOCHS)))
            trainer.fit(self.pairer.stage(train, dev, self.settings.schedule(_CAUSE_EPOCHS)))

    def predict(self, examples: Examples) -> Probabilities:
        cause = self.pairer.probabilities(examples)[..., None].expand(-1, -1, len(self.emotions))
        return Probabilities(self.emotion.probabilities(examples), self.candidate.probabilities(examples)[:, 0], cause)


class BiLSTMBaseline(UtteranceBaseline):
    """Baseline II."""

    defaults = LastResortSettings(emotion_layers=4, candidate_layers=3)


class BiLSTMCRFBaseline(BiLSTMBaseline):
    """Baseline III."""

    has_crf = True
