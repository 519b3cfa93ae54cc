"""A text encoder's 8-bit weights, kept in the hub's cache. Making them anew takes much of a short run."""

import logging
import shutil
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from huggingface_hub import constants

from emocause.extract import pretrained
from emocause.extract.encoders import fast
from emocause.extract.encoders.fast.byte_products import pairs_overflow, product_kind
from emocause.extract.encoders.fast.eight_bit import ByteWeights, EightBit
from emocause.extract.encoders.fast.layers import side_by_side
from emocause.extract.pretrained.weights import Weights
from emocause.runtime.files import digest, file_digest, replacing

log = logging.getLogger("emocause")


class KeptWeights:
    """A `Replacement` for every linear of a `Bert`. Only one revision is kept, as one version of our code made it."""

    def __init__(self, revision: str) -> None:
        code = sorted(file for package in (fast, pretrained) for file in Path(*package.__path__).glob("*.py"))
        self._folder = Path(constants.HF_ASSETS_CACHE, "emocause", "int8", digest(revision, *map(file_digest, code)))
        self._cpu = digest(product_kind().__name__, pairs_overflow())  # several kinds may share one cache
        for other in set(self._folder.parent.glob("*")) - {self._folder}:
            shutil.rmtree(other, ignore_errors=True)

    def __call__(self, number: int, role: str, linears: Mapping[str, Weights]) -> EightBit:
        file = self._folder / self._cpu / f"{number}-{role}.npz"
        weights = _read(file)
        if weights is None:
            weights = ByteWeights.of(*side_by_side(list(linears.values())))
            _write(file, weights)
        return EightBit(weights, gelu=role == "up")


def _read(file: Path) -> ByteWeights | None:
    try:
        with file.open("rb") as opened:
            return ByteWeights(**np.load(opened))
    except Exception as error:  # damage fails the zip's checksum, or any part of the parsing before it
        log.debug("%s is made anew (%r).", file, error)
        return None


def _write(file: Path, weights: ByteWeights) -> None:
    try:
        with replacing(file) as temporary, temporary.open("wb") as opened:
            np.savez(opened, **vars(weights))
    except OSError as error:  # a cache that is full or read-only costs only time
        log.debug("%s is not kept (%r).", file, error)
