"""`--encoder raw`: the waveform or the sampled frames themselves."""

from collections.abc import Sequence

import numpy as np

from emocause.extract.encoders.base import Arrays
from emocause.extract.media.pictures import Frames


class RawEncoder:
    def encode(self, inputs: Sequence[np.ndarray | Frames]) -> list[Arrays]:
        return [{"features": x.pictures[x.order] if isinstance(x, Frames) else x} for x in inputs]
