"""What a block's layers give, on its way into the residual stream. 8-bit layers save passes over memory here."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from torch import Tensor

from emocause.extract.encoders.fast.layers import Layer, Norm


class Output(ABC):
    """Adding it to something may use it up."""

    @abstractmethod
    def plus(self, x: Tensor) -> Tensor: ...

    def plus_and_normed(self, x: Tensor, norm: Norm) -> tuple[Tensor, Tensor]:
        """The sum, and its norm."""
        total = self.plus(x)
        return total, norm(total)


class DeferringLayer[Deferred: Output](ABC):
    """A layer that can leave its last step to whatever reads its output, which may be another of its kind."""

    @abstractmethod
    def start(self, x: Tensor | Deferred) -> Deferred: ...


@dataclass(frozen=True)
class _Finished(Output):
    values: Tensor

    def plus(self, x: Tensor) -> Tensor:
        return x + self.values


def output_of(layer: Layer, x: Tensor, before: Layer | None = None) -> Output:
    """`layer(x)`, or `layer(before(x))`."""
    if isinstance(layer, DeferringLayer) and isinstance(before, DeferringLayer):
        return layer.start(before.start(x))
    x = before(x) if before else x
    return layer.start(x) if isinstance(layer, DeferringLayer) else _Finished(layer(x))
