"""What the trainer asks of a system."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from torch import Tensor, nn
from torch.nn import functional as F

from emocause.runtime.errors import InputError
from emocause.train.examples import Examples
from emocause.train.labels import OFFSETS, REACH
from emocause.train.loop import Trainer
from emocause.train.settings import Settings


@dataclass(frozen=True)
class Shape:
    """What a system knows of a store. A labels store has the emotion names of its columns."""

    modality: str
    width: int
    labels: Sequence[str] = ()
    tuned: bool = False  # whether it carries stage heads


@dataclass(frozen=True)
class Probabilities:
    emotion: Tensor  # [N, emotions]
    candidate: Tensor  # [N]
    cause: Tensor  # [N, OFFSETS, emotions]: that the utterance at this offset is a cause, given the emotion

    def product(self) -> Tensor:
        """[N, OFFSETS, emotions]: P(emotion) × P(cause | emotion)."""
        return self.cause * self.emotion[:, None]

    def cascade(self) -> Tensor:
        """The papers' way: only the likeliest emotion, and only causes that the second stage kept."""
        chosen = F.one_hot(self.emotion.argmax(1), self.emotion.shape[1])
        kept = F.pad(self.candidate > 0.5, (REACH, REACH)).unfold(0, OFFSETS, 1)
        return self.cause * chosen[:, None] * kept[..., None]


class System(nn.Module, ABC):
    """Subclass it for a system of your own: build the layers in `__init__`, and write `fit` and `predict`."""

    defaults: ClassVar[Settings] = Settings()
    paper_settings: ClassVar[Mapping[str, Any]] = {}  # where its paper's own code differs from the defaults
    preset: ClassVar[str | None] = None  # the extraction preset whose stores it prefers
    takes_labels_store: ClassVar[bool] = False  # whether it predicts from label-emotions' store, and trains without
    is_cascade: ClassVar[bool] = False  # whether each stage decides at one half; else thresholds are chosen on dev
    has_candidate_stage: ClassVar[bool] = False
    can_adapt: ClassVar[bool] = False  # whether it has `adapt`

    def __init__(self, shapes: Mapping[str, Shape], emotions: Sequence[str], settings: Any) -> None:
        super().__init__()
        self.shapes, self.emotions, self.settings = shapes, emotions, settings

    @classmethod
    def settings_with(cls, changes: Mapping[str, Any], as_in_paper: bool = False) -> Settings:
        if as_in_paper and not cls.paper_settings:
            raise InputError("--paper-settings is for a paper's system. Choose one with --system.")
        return cls.defaults.changed({**(cls.paper_settings if as_in_paper else {}), **changes})

    @abstractmethod
    def fit(self, train: Examples, dev: Examples, trainer: Trainer) -> None:
        """Hand each `Stage` to `trainer.fit`, which saves and resumes it."""

    @abstractmethod
    def predict(self, examples: Examples) -> Probabilities: ...

    def adapt(self, earlier: Self, examples: Examples, trainer: Trainer) -> None:
        """Take over the weights of `earlier`, whose emotions are the first of its own, and learn from a few more."""
        raise NotImplementedError

    def pair_probabilities(self, probabilities: Probabilities) -> Tensor:
        return probabilities.cascade() if self.is_cascade else probabilities.product()
