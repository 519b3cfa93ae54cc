"""The cause extractor of "PetKaz at SemEval-2024 Task 3".

It trains on gold emotions, and predicts with those of a language model (`label-emotions`).
"""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from emocause.runtime.errors import InputError
from emocause.train.examples import LONGEST_WINDOW, Batch, Examples
from emocause.train.labels import OFFSETS, REACH, band, pair_indices
from emocause.train.layers import BiLSTM
from emocause.train.loop import Schedule, Stage, Trainer
from emocause.train.settings import Settings
from emocause.train.stage_scores import pairing_figures
from emocause.train.systems.base import Probabilities, Shape, System
from emocause.train.systems.tagger import Concatenation, Tagger

log = logging.getLogger("emocause")
_EPOCHS, _MIN_STEPS = 20, 200


@dataclass(frozen=True)
class PetKazSettings(Settings):
    learning_rate: float = 3e-3
    batch_size: int = 16
    weight_decay: float = 1e-5
    lstm_width: int = 128  # in each direction
    lstm_layers: int = 3
    dense_width: int = 64
    dropout: float = 0.7
    stand_in_width: int = 128  # of the dense layer that finds the emotions where no language model has
    stand_in_dropout: float = 0.3

    def schedule(self, epochs: int = _EPOCHS, min_steps: int = _MIN_STEPS) -> Schedule:
        return replace(super().schedule(epochs, min_steps), decoupled=False)


class Extractor(nn.Module):
    def __init__(self, features: Concatenation, emotions: int, settings: PetKazSettings) -> None:
        super().__init__()
        self.features, self.emotions = features, emotions
        self.lstm = BiLSTM(features.width, settings.lstm_width, settings.lstm_layers, settings.dropout)
        # One linear layer on [cause, its speaker, target, its speaker, emotion], held as blocks.
        self.sides = nn.Linear(2 * settings.lstm_width + LONGEST_WINDOW, 2 * settings.dense_width)
        self.emotion = nn.Linear(emotions, settings.dense_width, bias=False)
        self.out = nn.Sequential(nn.BatchNorm1d(settings.dense_width), nn.ReLU(), nn.Linear(settings.dense_width, 2))

    def forward(self, examples: Examples, batch: Batch, pairs: Tensor) -> Tensor:
        """The hidden layer's input for each pair, less the emotion's part."""
        x = self.lstm(batch.pad(self.features(examples, batch)), batch.mask)[batch.mask]
        speaker = batch.speaker[:, None] == torch.arange(LONGEST_WINDOW, device=x.device)  # an unknown one is all zeros
        as_target, as_cause = self.sides(torch.cat([x, speaker], 1)).chunk(2, 1)
        target, cause, _ = pair_indices(pairs)
        return as_target.index_select(0, target) + as_cause.index_select(0, cause)

    def loss(self, examples: Examples, batch: Batch) -> Tensor:
        pairs = _history(batch.labels.trainable_pairs)
        if pairs.sum() < 2:  # batch norm has no statistics of one
            return torch.zeros((), device=pairs.device)
        emotion = F.one_hot(batch.labels.emotion[pair_indices(pairs)[0]], self.emotions).float()
        return F.cross_entropy(
            self.out(self(examples, batch, pairs) + self.emotion(emotion)), batch.labels.causes[pairs].long()
        )

    def probabilities(self, examples: Examples) -> Tensor:
        """[N, OFFSETS, emotions]."""

        def forward(batch: Batch) -> list[Tensor]:
            pairs = _history(batch.labels.reachable)
            hidden = self(examples, batch, pairs)[:, None] + self.emotion.weight.T
            return [band(pairs, self.out(hidden.flatten(0, 1)).softmax(1)[:, 1].view(-1, self.emotions))]

        return examples.gather(forward)[0]


def _history(pairs: Tensor) -> Tensor:
    return pairs & (torch.arange(OFFSETS, device=pairs.device) <= REACH)


class PetKaz(System):
    defaults = PetKazSettings()
    paper_settings: ClassVar = {"epochs": 200, "learning_rate": 1e-4, "batch_size": 32, "warm_up": None}
    preset = "petkaz"
    takes_labels_store = is_cascade = True

    def __init__(self, shapes: Mapping[str, Shape], emotions: Sequence[str], settings: PetKazSettings) -> None:
        super().__init__(shapes, emotions, settings)
        if not settings.lstm_layers:
            raise InputError("lstm_layers must be above 0.")
        self.labels = [name for name, shape in shapes.items() if shape.modality == "labels"]
        features = {name: shape for name, shape in shapes.items() if name not in self.labels}
        if len(self.labels) > 1 or not features:
            raise InputError("petkaz takes a store of features and at most one of labels. Name them with --use.")
        if self.labels and set(shapes[self.labels[0]].labels) != set(emotions):
            raise InputError(
                f'The store "{self.labels[0]}" has other emotions than the corpus. Run label-emotions again.'
            )
        self.extractor = Extractor(Concatenation(features, 0.0), len(emotions), settings)
        self.stand_in: Tagger | None = None
        if not self.labels:
            inputs = Concatenation(features, settings.stand_in_dropout)
            self.stand_in = Tagger(inputs, len(emotions), settings.stand_in_width)

    def fit(self, train: Examples, dev: Examples, trainer: Trainer) -> None:
        schedule = self.settings.schedule()
        if self.stand_in is not None:
            log.warning(
                "There is no store of labels (label-emotions), so a dense layer stands in for the language model."
            )
            self.stand_in.features.standardise_on(train)
            trainer.fit(self.stand_in.emotion_stage(train, dev, schedule))
        if train.labels.has_cause_labels.any():
            # Batch norm's statistics would depend on the length, if batches were sorted by it.
            batches = partial(train.shuffled, schedule.batch_size, by_length=False)
            loss = partial(self.extractor.loss, train)

            def dev_score() -> float:
                return pairing_figures(dev.labels, self.extractor.probabilities(dev)).f1

            trainer.fit(Stage("pairing", self.extractor, schedule, batches, loss, dev_score))

    def _emotions(self, examples: Examples) -> Tensor:
        if self.stand_in is not None:
            return self.stand_in.probabilities(examples)
        name = self.labels[0]
        if name not in examples.inputs:
            raise InputError(f'The store "{name}" has no label for these conversations. Run label-emotions on them.')
        columns = [self.shapes[name].labels.index(emotion) for emotion in self.emotions]
        given = examples.inputs[name]
        return given.values[:, columns].softmax(1) * given.present[:, None]  # with no label there is no pair

    def predict(self, examples: Examples) -> Probabilities:
        """The paper has no candidate stage, so every utterance is one."""
        everything = torch.ones(examples.count, device=examples.device)
        return Probabilities(self._emotions(examples), everything, self.extractor.probabilities(examples))
