"""The output folder of a tuning run, which is never overwritten and never made twice."""

import json
import logging
from collections.abc import Sequence
from pathlib import Path

from emocause.data.corpus import Conversation
from emocause.extract.recipes import TUNED_SETTINGS
from emocause.runtime.errors import InputError
from emocause.runtime.files import digest

log = logging.getLogger("emocause")


def identity_of(learned: Sequence[Conversation], judged: Sequence[Conversation], settings: object) -> str:
    def content(conversations: Sequence[Conversation]) -> object:
        return [(c.id, c.causes, [(u.speaker, u.text, u.emotion) for u in c.utterances]) for c in conversations]

    return digest(content(learned), content(judged), settings)


def already_tuned(output: Path, identity: str) -> bool:
    """True if `output` is the result of this very run. Refuses to touch anything else that is there."""
    about = output / TUNED_SETTINGS
    if about.is_file() and json.loads(about.read_bytes()).get("identity") == identity:
        log.info("%s is already tuned with this data and these settings.", output)
        return True
    if output.exists() and not (output.is_dir() and not any(output.iterdir())):
        raise InputError(f"{output} exists, and is not the result of this run. Remove it, or give -o another name.")
    return False
