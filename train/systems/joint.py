"""`joint`, the default system: a few small networks for each store, fused, deciding on a product of probabilities."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self, cast

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from emocause.train.examples import Batch, Examples
from emocause.train.layers import Standardiser
from emocause.train.loop import Stage, Trainer
from emocause.train.span_head import SpanSettings
from emocause.train.systems import joint_adapting as adapting
from emocause.train.systems.base import Probabilities, Shape, System
from emocause.train.systems.fusion import Fusion, Opinions
from emocause.train.systems.joint_network import JointNetwork, NetworkSettings
from emocause.train.tuned_heads import Heads

log = logging.getLogger("emocause")
_EPOCHS, _MIN_STEPS = 6, 190


@dataclass(frozen=True)
class JointSettings(NetworkSettings, SpanSettings):
    weight_decay: float = 1.0
    members: int = 3  # networks that are averaged for each store
    unexclaimed_share: float = 0.5  # of the conversations that are read without their "!" in each epoch


class Joint(System):
    defaults = JointSettings()
    has_candidate_stage = True
    can_adapt = True

    def __init__(self, shapes: Mapping[str, Shape], emotions: Sequence[str], settings: JointSettings) -> None:
        super().__init__(shapes, emotions, settings)
        self.networks = nn.ModuleList(nn.ModuleList(self._networks_for(shape)) for shape in shapes.values())
        self.fusion = Fusion([shape.modality for shape in shapes.values()], len(emotions))

    def _networks_for(self, shape: Shape) -> list[JointNetwork]:
        if shape.tuned:
            return [JointNetwork(shape.width, len(self.emotions), NetworkSettings())]
        return [JointNetwork(shape.width, len(self.emotions), self.settings) for _ in range(self.settings.members)]

    @property
    def members(self) -> dict[str, list[JointNetwork]]:
        return {name: list(cast(list[JointNetwork], group)) for name, group in zip(self.shapes, self.networks)}

    def fit(self, train: Examples, dev: Examples, trainer: Trainer) -> None:
        for name, members in self.members.items():
            if self.shapes[name].tuned:
                # A tuned encoder is over-confident on the rows it was tuned on, so fitting on them would mislead.
                log.info("%s brings a network that was tuned with its encoder, so no setting changes it.", name)
                members[0].load_state_dict(Heads.from_bytes(train.stores[name].heads() or b"").weights)
                continue
            given = train.inputs[name]
            standardise = Standardiser(given.values.shape[1])
            standardise.fit(given.values[given.present])
            for number, network in enumerate(members, 1):
                # From its own seed, so that adding a store leaves the other stores' networks as they were.
                torch.manual_seed(trainer.seed_for(name, number))
                network.load_state_dict(
                    JointNetwork(given.values.shape[1], len(self.emotions), self.settings).state_dict()
                )
                network.standardise.load_state_dict(standardise.state_dict())
                trainer.fit(self._stage(f"{name}-{number}", network, name, train, dev))
        self.eval()
        opinions = [Opinions(*variant.gather(partial(self.opinions, variant))) for variant in dev.variants()]
        self.fusion.fit(train.labels, dev.labels, opinions)

    def _stage(self, title: str, network: JointNetwork, store: str, train: Examples, dev: Examples) -> Stage:
        variants = dev.variants()
        dev_batches = [
            (*v.features(store, batch), batch) for v in variants if store in v.inputs for batch in v.in_order()
        ]
        return Stage(
            title,
            network,
            self.settings.schedule(_EPOCHS, _MIN_STEPS),
            partial(train.shuffled, self.settings.batch_size, unexclaimed_share=self.settings.unexclaimed_share),
            lambda batch: network.loss(*train.features(store, batch), batch) / len(batch.rows),
            lambda: -sum(float(network.loss(*item)) for item in dev_batches) / (dev.count * len(variants)),
        )

    def adapt(self, earlier: Self, examples: Examples, trainer: Trainer) -> None:
        believed, labels, known = earlier.predict(examples).emotion, examples.labels.emotion, len(earlier.emotions)
        self.load_state_dict(adapting.widened(earlier.state_dict(), believed, labels, len(self.emotions)))
        self.fusion.reach_as_far_as(examples.labels)
        self.eval()
        believed = F.pad(believed, (0, len(self.emotions) - known))

        def loss(batch: Batch) -> Tensor:
            emotion, _, cause = self.fusion.logits(Opinions(*self.opinions(examples, batch)))
            return adapting.loss(emotion, cause, batch, believed)

        batches = partial(examples.shuffled, adapting.BATCH_SIZE, by_length=False)
        # Names that stand in for the earlier ones are best left near them. One beside them must be told from them.
        if len(self.emotions) > known and not adapting.are_all_renamed(labels, known):
            outputs = nn.ModuleList(network.emotion for members in self.members.values() for network in members)
            with adapting.only_rows_from(known, outputs):
                trainer.fit(Stage("new emotions", outputs, adapting.FOR_NEW_EMOTIONS, batches, loss))
        trainer.fit(Stage("adapting", self, adapting.schedule(examples.count), batches, loss, rate=adapting.rate_of))

    def opinions(self, examples: Examples, batch: Batch) -> list[Tensor]:
        """The fields of `Opinions`: each store's logits, averaged over its networks."""
        by_store = {}
        for name, members in self.members.items():
            if name in examples.inputs:
                values, present = examples.features(name, batch)
                by_stage = zip(*(network.logits(values, present, batch) for network in members))
                by_store[name] = [present, *(torch.stack(logits).mean(0) for logits in by_stage)]
        silent = [torch.zeros_like(part) for part in next(iter(by_store.values()))]
        return [torch.stack(parts, -1) for parts in zip(*(by_store.get(name, silent) for name in self.shapes))]

    def predict(self, examples: Examples) -> Probabilities:
        return self.fusion(Opinions(*examples.gather(partial(self.opinions, examples))), examples.labels.reachable)
