"""What the papers' systems share: concatenated features, and a classifier of each utterance."""

from collections.abc import Mapping
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from emocause.train.examples import Batch, Examples
from emocause.train.labels import UNLABELLED
from emocause.train.layers import BiLSTM, Dropout, Standardiser, binary_loss
from emocause.train.loop import Schedule, Stage
from emocause.train.stage_scores import weighted_f1
from emocause.train.systems.base import Shape
from emocause.train.systems.crf import CRF


class Concatenation(nn.Module):
    """The stores side by side. One that lacks a row is masked out, and a flag tells the network so."""

    def __init__(self, shapes: Mapping[str, Shape], dropout: float) -> None:
        super().__init__()
        self._widths = {name: shape.width for name, shape in shapes.items()}
        self.width = sum(self._widths.values()) + len(shapes)
        self.standardisers = nn.ModuleList(Standardiser(width) for width in self._widths.values())
        self.dropout = Dropout(dropout)

    def standardise_on(self, train: Examples) -> None:
        for name, standardiser in zip(self._widths, self.standardisers):
            assert isinstance(standardiser, Standardiser)
            standardiser.fit(train.inputs[name].values[train.inputs[name].present])

    def forward(self, examples: Examples, batch: Batch) -> Tensor:
        parts = []
        for (name, width), standardise in zip(self._widths.items(), self.standardisers):
            if name in examples.inputs:
                values, present = examples.features(name, batch)
                parts += [self.dropout(standardise(values)).mul_(present[:, None]), ~present[:, None]]
            else:
                parts.append(F.pad(torch.ones(len(batch.rows), 1, device=examples.device), (width, 0)))
        return torch.cat([part.float() for part in parts], 1)


class Tagger(nn.Module):
    """A dense layer on each utterance alone, or with `layers` > 0 a BiLSTM over the conversation."""

    def __init__(
        self,
        features: Concatenation,
        outputs: int,
        hidden: int,
        layers: int = 0,
        crf: bool = False,
        dropout: float = 0.3,
    ) -> None:
        super().__init__()
        self.features = features
        self.lstm = BiLSTM(features.width, hidden, layers, dropout) if layers else None
        self.dense = None if layers else nn.Sequential(nn.Linear(features.width, hidden), nn.ReLU())
        self.out = nn.Linear(2 * hidden if layers else hidden, outputs)
        self.crf = CRF(outputs) if crf else None

    def forward(self, examples: Examples, batch: Batch) -> Tensor:
        x = self.features(examples, batch)
        if self.lstm is not None:
            x = self.lstm(batch.pad(x), batch.mask)[batch.mask]
        return self.out(x if self.dense is None else self.dense(x))

    def probabilities(self, examples: Examples) -> Tensor:
        """[N, outputs]. A CRF gives all the probability to its best path."""

        def forward(batch: Batch) -> list[Tensor]:
            logits = self(examples, batch)
            if self.crf is not None:
                return [F.one_hot(self.crf.viterbi(batch.pad(logits), batch.mask)[batch.mask], logits.shape[1]).float()]
            return [logits.sigmoid() if logits.shape[1] == 1 else logits.softmax(1)]

        return examples.gather(forward)[0]

    def emotion_stage(self, train: Examples, dev: Examples, schedule: Schedule) -> Stage:
        """Cross-entropy with inverse-frequency class weights, or the CRF's likelihood."""
        counts = torch.bincount(train.labels.emotion[train.labels.emotion >= 0], minlength=self.out.out_features)
        weights = counts.sum() / len(counts) / counts.clamp(min=1)
        has_input = torch.stack([given.present for given in train.inputs.values()]).any(0)

        def loss(batch: Batch) -> Tensor:
            logits, gold = self(train, batch), batch.labels.emotion.where(has_input[batch.rows], UNLABELLED)
            if self.crf is not None:
                return -self.crf.log_likelihood(batch.pad(logits), batch.pad(gold), batch.mask).sum() / len(gold)
            return F.cross_entropy(logits, gold, weights, reduction="sum") / len(gold)

        def dev_score() -> float:
            return weighted_f1(dev.labels.emotion, self.probabilities(dev).argmax(1), dev.labels.emotion >= 0)

        return Stage("emotion", self, schedule, partial(train.shuffled, schedule.batch_size), loss, dev_score)

    def candidate_stage(self, train: Examples, dev: Examples, schedule: Schedule) -> Stage:
        def loss(batch: Batch) -> Tensor:
            known = batch.labels.has_cause_labels
            return binary_loss(self(train, batch)[known, 0], batch.labels.candidate[known]) / len(batch.rows)

        def dev_score() -> float:
            return weighted_f1(dev.labels.candidate, self.probabilities(dev)[:, 0] > 0.5, dev.labels.has_cause_labels)

        return Stage("candidate", self, schedule, partial(train.shuffled, schedule.batch_size), loss, dev_score)
