"""The output folder of a tuning run, which is never overwritten and never made twice."""

import logging
from collections.abc import Sequence
from pathlib import Path

from emocause.data import spelling
from emocause.data.corpus import Conversation
from emocause.extract.pretrained.tuned import read_tuning
from emocause.runtime.errors import InputError
from emocause.runtime.files import digest

log = logging.getLogger("emocause")


def tuning_identity(train: Sequence[Conversation], dev: Sequence[Conversation], settings: object) -> str:
    return digest([(c.split, c.labels) for c in train], [c.labels for c in dev], spelling.rules_digest(), settings)


def already_tuned(output: Path, identity: str) -> bool:
    """True if `output` is the result of this very run. Refuses to touch anything else that is there."""
    tuning = read_tuning(output)
    if tuning and tuning.identity == identity:
        log.info("%s is already tuned with this data and these settings.", output)
        return True
    if output.exists() and not (output.is_dir() and not any(output.iterdir())):
        raise InputError(f"{output} exists, and is not the result of this run. Remove it, or give -o another name.")
    return False
