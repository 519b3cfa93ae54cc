"""`joint`, the default system: a few small networks for each store, fused, deciding on a product of probabilities."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import cast

import torch
from torch import Tensor, nn

from emocause.train.examples import Batch, Examples
from emocause.train.inputs import Standardiser
from emocause.train.loop import Schedule, Stage, Trainer
from emocause.train.systems.base import Options, Probabilities, Shape, System, gather
from emocause.train.systems.fusion import Fusion, Opinions
from emocause.train.systems.joint_network import JointNetwork

SCHEDULE = Schedule(epochs=6, learning_rate=1e-3, weight_decay=1.0, min_steps=190)
CALM_SHARE = 0.5  # of the conversations that are read without their "!" in each epoch


class Joint(System):
    threshold = None
    finds_spans = True

    def __init__(self, shapes: Mapping[str, Shape], emotions: Sequence[str], options: Options) -> None:
        super().__init__(shapes, emotions, options)
        self.networks = nn.ModuleList(
            nn.ModuleList(
                JointNetwork(shape.width, len(emotions)) for _ in range(1 if shape.tuned else options.members)
            )
            for shape in shapes.values()
        )
        self.fusion = Fusion([shape.modality for shape in shapes.values()], len(emotions))

    def _members(self) -> dict[str, list[JointNetwork]]:
        return {name: list(cast(list[JointNetwork], group)) for name, group in zip(self.shapes, self.networks)}

    def fit(self, train: Examples, dev: Examples, trainer: Trainer, heads: Mapping[str, Mapping[str, Tensor]]) -> None:
        for name, members in self._members().items():
            if name in heads:
                # A tuned encoder is over-confident on the rows it was tuned on, so fitting on them would mislead.
                members[0].load_state_dict(heads[name])
                continue
            given = train.inputs[name]
            standardise = Standardiser(given.values.shape[1])
            standardise.fit(given.values[given.present])
            for number, network in enumerate(members, 1):
                # From its own seed, so that adding a store leaves the other stores' networks as they were.
                torch.manual_seed(trainer.seed_for(name, number))
                network.load_state_dict(JointNetwork(given.values.shape[1], len(self.emotions)).state_dict())
                network.standardise.load_state_dict(standardise.state_dict())
                trainer.fit(_stage(f"{name}-{number}", network, name, train, dev))
        self.eval()
        self.fusion.fit(train, dev, [self._opinions(dev, calm) for calm in dev.spellings])

    def _opinions(self, examples: Examples, calm: bool) -> Opinions:
        members = self._members()

        def forward(batch: Batch) -> list[Tensor]:
            by_store = {}
            for name in members.keys() & examples.inputs.keys():
                values, present = _rows(examples, name, batch)
                logits = zip(*(network.logits(values, present, batch) for network in members[name]))
                by_store[name] = [present, *(torch.stack(stage).mean(0) for stage in logits)]
            silent = [torch.zeros_like(part) for part in next(iter(by_store.values()))]
            return [torch.stack(parts, -1) for parts in zip(*(by_store.get(name, silent) for name in members))]

        return Opinions(*gather(examples, forward, calm))

    def predict(self, examples: Examples, calm: bool = False) -> Probabilities:
        return self.fusion(self._opinions(examples, calm), examples.near)

    def pair_probabilities(self, probabilities: Probabilities) -> Tensor:
        return probabilities.product()


def _rows(examples: Examples, store: str, batch: Batch) -> tuple[Tensor, Tensor]:
    given = examples.inputs[store]
    return given.take(batch.rows, batch.calm), given.present[batch.rows]


def _stage(title: str, network: JointNetwork, store: str, train: Examples, dev: Examples) -> Stage:
    spellings = dev.spellings if store in dev.inputs else ()
    judged = [(*_rows(dev, store, batch), batch) for calm in spellings for batch in dev.in_order(calm=calm)]
    return Stage(
        title,
        network,
        SCHEDULE,
        partial(train.shuffled, SCHEDULE.batch_size, calm_share=CALM_SHARE),
        lambda batch: network.loss(*_rows(train, store, batch), batch) / len(batch.rows),
        lambda: -sum(float(network.loss(*item)) for item in judged) / (dev.count * len(dev.spellings)),
    )
