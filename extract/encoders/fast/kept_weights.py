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
# Taken on import, since the files may be upgraded under a process that goes on with the old code.
_CODE = [file_digest(file) for part in (fast, pretrained) for file in sorted(Path(*part.__path__).glob("*.py"))]


class KeptWeights:
    """A `Replacement` for every linear of a `Bert`. Only one revision is kept, as one version of our code made it."""

    def __init__(self, revision: str) -> None:
        version = Path(constants.HF_ASSETS_CACHE, "emocause", "int8", digest(revision, _CODE))
        for other in set(version.parent.glob("*")) - {version}:
            shutil.rmtree(other, ignore_errors=True)
        self._folder = version / digest(product_kind().__name__, pairs_overflow())  # unlike CPUs may share a cache
        self._can_write = True

    def __call__(self, number: int, role: str, linears: Mapping[str, Weights]) -> EightBit:
        file = self._folder / f"{number}-{role}.npz"
        weights = _read(file)
        if weights is None:
            weights = ByteWeights.of(*side_by_side(list(linears.values())))
            if self._can_write:
                self._write(file, weights)
        return EightBit(weights, gelu=role == "up")

    def _write(self, file: Path, weights: ByteWeights) -> None:
        try:
            with replacing(file) as temporary, temporary.open("wb") as opened:
                np.savez(opened, **vars(weights))
        except OSError as error:
            log.debug("The 8-bit weights are not kept (%r).", error)
            self._can_write = False
            shutil.rmtree(self._folder, ignore_errors=True)  # a disk that is full needs the room for the output


def _read(file: Path) -> ByteWeights | None:
    try:
        with file.open("rb") as opened:
            return ByteWeights(**np.load(opened))
    except Exception as error:  # damage fails the zip's checksum, or any part of the parsing before it
        log.debug("%s is made anew (%r).", file, error)
        return None
