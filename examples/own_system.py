"""A system of your own: linear stages with a focal loss. Run as `python own_system.py features.h5`."""

import sys
from dataclasses import dataclass
from functools import partial

import torch
from torch import nn
from torch.nn import functional as F

from emocause.pipeline import api


@dataclass(frozen=True)
class FocalSettings(api.Settings):  # derive from api.SpanSettings instead, and the model also gets the span head
    focus: float = 2.0
    learning_rate: float = 3e-3


class Focal(api.System):
    defaults = FocalSettings()

    def __init__(self, shapes, emotions, settings):
        super().__init__(shapes, emotions, settings)
        width = shapes["text"].width
        self.emotion = nn.Sequential(nn.BatchNorm1d(width), nn.Linear(width, len(emotions)))
        self.cause_at = nn.Parameter(torch.zeros(api.OFFSETS))  # a logit for each distance

    def loss(self, examples: api.Examples, batch: api.Batch):
        labels, (values, _present) = batch.labels, examples.features("text", batch)
        surprise = F.cross_entropy(self.emotion(values), labels.emotion, reduction="none")
        focal = (1 - torch.exp(-surprise)) ** self.settings.focus * surprise
        logits, pairs = self.cause_at.expand_as(labels.causes), labels.trainable_pairs
        return focal.mean() + 10 * F.binary_cross_entropy_with_logits(logits, labels.causes.float(), pairs.float())

    def fit(self, train: api.Examples, dev: api.Examples, trainer: api.Trainer):
        schedule = self.settings.schedule(epochs=10, min_steps=300)
        batches = partial(train.shuffled, schedule.batch_size)
        trainer.fit(api.Stage("focal", self, schedule, batches, partial(self.loss, train)))  # it saves and resumes

    def predict(self, examples: api.Examples) -> api.Probabilities:
        emotion = self.emotion(examples.inputs["text"].values).softmax(1)
        cause = (self.cause_at.sigmoid() * examples.labels.reachable)[..., None].expand(-1, -1, len(self.emotions))
        return api.Probabilities(emotion, torch.ones_like(emotion[:, 0]), cause)


if __name__ == "__main__":
    api.fit(sys.argv[1], "focal-model", system=Focal, use=["text"], settings={"focus": 1.0})
    predictions = api.Predictor("focal-model", system=Focal).predict_file(sys.argv[1])
    print(f"Pair F1: {api.score(sys.argv[1], predictions).to_dict()['weighted_f1']:.3f}")
