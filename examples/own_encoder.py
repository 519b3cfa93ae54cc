"""An encoder of your own: counts of hashed words. Run as `python own_encoder.py CORPUS`."""

import sys
import zlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from emocause.pipeline import api


@dataclass
class HashedWords(api.Encoder):
    """Its fields and its code are part of the store's recipe, so changing either asks for `overwrite=True`."""

    width: int = 512
    modality = "text"  # "audio" is given 16 kHz waveforms, and "video" frames

    def encode(self, inputs: Sequence[str]) -> list[np.ndarray]:
        return [self._counts(text) for text in inputs]

    def _counts(self, text: str) -> np.ndarray:
        buckets = [zlib.crc32(word.encode()) % self.width for word in text.lower().split()]
        return np.log1p(np.bincount(buckets, minlength=self.width))


if __name__ == "__main__":
    corpus = sys.argv[1]
    api.extract(corpus, "features.h5", encoder=HashedWords(), name="hashed")  # run it again, and it resumes
    figures = api.fit("features.h5", "hashed-model", use=["hashed"], members=1)
    print(f"Emotion F1 on dev: {figures['emotion'].f1:.3f}")

    # The folder names the class but never imports it, so new text needs the encoder again.
    model = api.Predictor("hashed-model", encoders=[HashedWords()])
    chat = model.predict([("Ana", "You ate my lunch!"), ("Ben", "I am so sorry.")])
    print([utterance.emotion for utterance in chat.utterances])
