"""What the extraction job asks of an encoder."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

Arrays = dict[str, np.ndarray]
"""One row: "features", and whatever else the store keeps. Empty for an utterance with nothing to encode."""


class Encoder(Protocol):
    def encode(self, inputs: Sequence[Any]) -> list[Arrays]:
        """Text units, waveforms or `Frames` to their rows, in order. Called from several threads at once."""
        ...
