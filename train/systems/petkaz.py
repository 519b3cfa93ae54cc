"""The cause extractor of "PetKaz at SemEval-2024 Task 3".

It trains on gold emotions, and predicts with those of a language model (`label-emotions`).
"""

import logging
from collections.abc import Mapping, Sequence
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from emocause.runtime.errors import InputError
from emocause.train.evaluation import pairing_figures
from emocause.train.examples import LONGEST_WINDOW, OFFSETS, REACH, Batch, Examples, pair_indices
from emocause.train.layers import BiLSTM
from emocause.train.loop import Schedule, Stage, Trainer
from emocause.train.systems.base import Options, Probabilities, Shape, System, band, gather
from emocause.train.systems.tagger import Concatenation, Tagger

log = logging.getLogger("emocause")
PAPER = Schedule(200, 1e-4, weight_decay=1e-5, warm_up=None, decoupled=False)
QUICK = Schedule(20, 3e-3, batch_size=16, weight_decay=1e-5, min_steps=200, decoupled=False)
_LSTM, _HIDDEN = 128, 64


class Extractor(nn.Module):
    def __init__(self, features: Concatenation, emotions: int) -> None:
        super().__init__()
        self.features, self.emotions = features, emotions
        self.lstm = BiLSTM(features.width, _LSTM, layers=3, dropout=0.7)
        # One linear layer on [cause, its speaker, target, its speaker, emotion], held as blocks.
        self.sides = nn.Linear(2 * _LSTM + LONGEST_WINDOW, 2 * _HIDDEN)
        self.emotion = nn.Linear(emotions, _HIDDEN, bias=False)
        self.out = nn.Sequential(nn.BatchNorm1d(_HIDDEN), nn.ReLU(), nn.Linear(_HIDDEN, 2))

    def forward(self, examples: Examples, batch: Batch, pairs: Tensor) -> Tensor:
        """The hidden layer's input for each pair, less the emotion's part."""
        x = self.lstm(batch.pad(self.features(examples, batch)), batch.mask)[batch.mask]
        as_target, as_cause = self.sides(torch.cat([x, F.one_hot(batch.speaker, LONGEST_WINDOW)], 1)).chunk(2, 1)
        target, cause, _ = pair_indices(pairs)
        return as_target.index_select(0, target) + as_cause.index_select(0, cause)

    def loss(self, examples: Examples, batch: Batch) -> Tensor:
        pairs = _history(batch.trainable_pairs)
        if pairs.sum() < 2:  # batch norm has no statistics of one
            return torch.zeros(())
        emotion = F.one_hot(batch.emotion[pair_indices(pairs)[0]], self.emotions).float()
        return F.cross_entropy(
            self.out(self(examples, batch, pairs) + self.emotion(emotion)), batch.causes[pairs].long()
        )

    def probabilities(self, examples: Examples) -> Tensor:
        """[N, OFFSETS, emotions]."""

        def forward(batch: Batch) -> list[Tensor]:
            pairs = _history(batch.near)
            hidden = self(examples, batch, pairs)[:, None] + self.emotion.weight.T
            return [band(pairs, self.out(hidden.flatten(0, 1)).softmax(1)[:, 1].view(-1, self.emotions))]

        return gather(examples, forward)[0]


def _history(pairs: Tensor) -> Tensor:
    return pairs & (torch.arange(OFFSETS, device=pairs.device) <= REACH)


class PetKaz(System):
    preset = "petkaz"
    has_candidate_stage = False

    def __init__(self, shapes: Mapping[str, Shape], emotions: Sequence[str], options: Options) -> None:
        super().__init__(shapes, emotions, options)
        self.labels = [name for name, shape in shapes.items() if shape.modality == "labels"]
        features = {name: shape for name, shape in shapes.items() if name not in self.labels}
        if len(self.labels) > 1 or not features:
            raise InputError("petkaz takes a store of features and at most one of labels. Name them with --use.")
        if self.labels and set(shapes[self.labels[0]].labels) != set(emotions):
            raise InputError(
                f'The store "{self.labels[0]}" has other emotions than the corpus. Run label-emotions again.'
            )
        self.extractor = Extractor(Concatenation(features, 0.0), len(emotions))
        self.stand_in = None if self.labels else Tagger(Concatenation(features, 0.3), len(emotions), 128)

    def fit(self, train: Examples, dev: Examples, trainer: Trainer, heads: Mapping[str, Mapping[str, Tensor]]) -> None:
        schedule = PAPER if self.options.paper_settings else QUICK
        if self.stand_in is not None:
            log.warning(
                "There is no store of labels (label-emotions), so a dense layer stands in for the language model."
            )
            self.stand_in.features.standardise_on(train)
            trainer.fit(self.stand_in.emotion_stage(train, dev, QUICK))
        if train.linked.any():
            # Batch norm's statistics would depend on the length, if batches were sorted by it.
            batches = partial(train.shuffled, schedule.batch_size, by_length=False)
            loss = partial(self.extractor.loss, train)

            def judge() -> float:
                return pairing_figures(dev, self.extractor.probabilities(dev)).f1

            trainer.fit(Stage("pairing", self.extractor, schedule, batches, loss, judge))

    def _emotions(self, examples: Examples) -> Tensor:
        if self.stand_in is not None:
            return self.stand_in.probabilities(examples)
        name = self.labels[0]
        if name not in examples.inputs:
            raise InputError(f'The store "{name}" has no label for these conversations. Run label-emotions on them.')
        columns = [self.shapes[name].labels.index(emotion) for emotion in self.emotions]
        given = examples.inputs[name]
        return given.values[:, columns].softmax(1) * given.present[:, None]  # with no label there is no pair

    def predict(self, examples: Examples, calm: bool = False) -> Probabilities:
        """The paper has no candidate stage, so every utterance is one."""
        everything = torch.ones(examples.count, device=examples.device)
        return Probabilities(self._emotions(examples), everything, self.extractor.probabilities(examples))
