"""Baselines I, II and III of Mathur, Jindal, Mittal and Shrivastava, "LastResort at SemEval-2024 Task 3".

Three stages, trained apart, and joined in a hard cascade.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from torch import Tensor, nn

from emocause.train.evaluation import pairing_figures, with_sampled_negatives
from emocause.train.examples import OFFSETS, Batch, Examples, pair_indices
from emocause.train.layers import binary_loss
from emocause.train.loop import Schedule, Stage, Trainer
from emocause.train.systems.base import Options, Probabilities, Shape, System, band, gather
from emocause.train.systems.tagger import Concatenation, Tagger

DROPOUT = 0.3


@dataclass(frozen=True)
class Settings:
    dense: int
    lstm: int
    distance: int
    learning_rate: float
    standardise: bool


PAPER = Settings(dense=2000, lstm=2000, distance=200, learning_rate=1e-4, standardise=False)
QUICK = Settings(dense=128, lstm=64, distance=50, learning_rate=1e-3, standardise=True)


class Pairer(nn.Module):
    """A dense layer on the emotion utterance, the cause and their distance, concatenated."""

    def __init__(self, features: Concatenation, settings: Settings) -> None:
        super().__init__()
        self.features = features
        self.distance = nn.Embedding(OFFSETS, settings.distance)
        nn.init.normal_(self.distance.weight, std=0.1)
        # The layer is held as its three blocks, so that each utterance is multiplied once, not once for each pair.
        self.sides = nn.Linear(features.width, 2 * settings.dense, bias=False)
        self.apart = nn.Linear(settings.distance, settings.dense)
        self.out = nn.Linear(settings.dense, 1)

    def forward(self, examples: Examples, batch: Batch, pairs: Tensor) -> Tensor:
        utterance, cause, column = pair_indices(pairs)
        as_utterance, as_cause = self.sides(self.features(examples, batch)).chunk(2, 1)
        hidden = as_utterance.index_select(0, utterance) + as_cause.index_select(0, cause)
        return self.out((hidden + self.apart(self.distance.weight).index_select(0, column)).relu())[:, 0]

    def probabilities(self, examples: Examples) -> Tensor:
        """[N, OFFSETS]."""
        return gather(examples, lambda batch: [band(batch.near, self(examples, batch, batch.near).sigmoid())])[0]

    def stage(self, train: Examples, dev: Examples, schedule: Schedule) -> Stage:
        def loss(batch: Batch) -> Tensor:
            pairs = with_sampled_negatives(batch.trainable_pairs, batch.causes)
            return binary_loss(self(train, batch, pairs), batch.causes[pairs]) / pairs.sum().clamp(min=1)

        batches = partial(train.shuffled, schedule.batch_size)
        return Stage("pairing", self, schedule, batches, loss, lambda: pairing_figures(dev, self.probabilities(dev)).f1)


class Utterance(System):
    """Baseline I."""

    preset = "lastresort"
    lstm_layers = (0, 0)  # for emotion, and for candidate cause
    crf = False

    def __init__(self, shapes: Mapping[str, Shape], emotions: Sequence[str], options: Options) -> None:
        super().__init__(shapes, emotions, options)
        self.settings = PAPER if options.paper_settings else QUICK
        hidden = self.settings.lstm if any(self.lstm_layers) else self.settings.dense
        self.emotion = Tagger(Concatenation(shapes, DROPOUT), len(emotions), hidden, self.lstm_layers[0], self.crf)
        self.candidate = Tagger(Concatenation(shapes, DROPOUT), 1, hidden, self.lstm_layers[1])
        self.pairer = Pairer(Concatenation(shapes, DROPOUT), self.settings)

    def fit(self, train: Examples, dev: Examples, trainer: Trainer, heads: Mapping[str, Mapping[str, Tensor]]) -> None:
        for stage in (self.emotion, self.candidate, self.pairer) if self.settings.standardise else ():
            stage.features.standardise_on(train)
        rate = self.settings.learning_rate
        trainer.fit(self.emotion.emotion_stage(train, dev, Schedule(60, rate)))
        if train.linked.any():
            trainer.fit(self.candidate.candidate_stage(train, dev, Schedule(40, rate)))
            trainer.fit(self.pairer.stage(train, dev, Schedule(40, rate)))

    def predict(self, examples: Examples, calm: bool = False) -> Probabilities:
        cause = self.pairer.probabilities(examples)[..., None].expand(-1, -1, len(self.emotions))
        return Probabilities(self.emotion.probabilities(examples), self.candidate.probabilities(examples)[:, 0], cause)


class WithBiLSTM(Utterance):
    """Baseline II."""

    lstm_layers = (4, 3)


class WithBiLSTMAndCRF(WithBiLSTM):
    """Baseline III."""

    crf = True
