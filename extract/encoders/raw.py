"""`--encoder raw`: the waveform or the sampled frames themselves."""

import math
from collections.abc import Sequence
from typing import Any

from emocause.data.storage.preprocessing import FRAMES, SAMPLE_RATE, TYPICAL_SECONDS, AudioSettings
from emocause.data.storage.recipe import RAW, Recipe
from emocause.data.storage.rows import FEATURES, Arrays
from emocause.data.storage.units import Unit
from emocause.extract.encoders.base import WHOLE_PICTURE, BuiltInEncoder, Choice


class RawEncoder(BuiltInEncoder):
    kind = RAW

    @classmethod
    def recipe_for(cls, choice: Choice) -> Recipe:
        if choice.modality == "text":
            return super().recipe_for(choice)
        settings = AudioSettings() if choice.modality == "audio" else WHOLE_PICTURE
        return Recipe(choice.modality, cls.kind, cls.kind, pooling="none", preprocessing=settings)

    def row_bytes(self, unit: Unit) -> float:
        if self.modality == "video":
            return FRAMES * math.prod(WHOLE_PICTURE.size) * 3
        media = unit.utterances[0].media
        return 4 * SAMPLE_RATE * (media.end - (media.start or 0) if media.end else TYPICAL_SECONDS)

    def encode(self, inputs: Sequence[Any]) -> list[Arrays]:
        return [{FEATURES: x.pictures[x.order] if self.modality == "video" else x} for x in inputs]
