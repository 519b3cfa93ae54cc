"""Reading files of format version 1 as the present format has them."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from emocause.runtime.files import digest

SPELLING_RULES = "6e8df0dc28ac915b7dd1b17e59670138"
"""`spelling.rules_digest()` of the rules that made them. Their fingerprints do not name the rules."""

_BLOCK_BYTES = 4096


def index_tables(tables: dict[str, Any], media: str, content: str) -> dict[str, Any]:
    """It kept --media by split, and no record of the files that were read."""
    if digest(tables, media) != content:
        raise ValueError("the content does not match its digest")
    splits, by_split = tables["conversations"]["split"], json.loads(media)
    tables["conversations"]["sources"] = tables["conversations"]["label_sources"] = ["[]"] * len(splits)
    tables["utterances"]["unchecked"] = [False] * len(tables["utterances"]["id"])
    tables["conversations"]["media_places"] = [json.dumps(by_split.get(split, [])) for split in splits]
    tables["pairs"]["approximate"] = [False] * len(tables["pairs"]["cause"])
    return tables


def recipe_values(values: Mapping[str, Any]) -> dict[str, Any]:
    """It told encoders apart by their name or pooling, and kept `tuned_on` among the preprocessing."""
    if values["modality"] == "labels":
        kind = "endpoint" if values["pooling"] == "answer" else "language model"
    else:
        kind = values["encoder"] if values["encoder"] in ("raw", "prosody") else values["modality"]
    preprocessing = dict(values["preprocessing"])
    tuned_on = preprocessing.pop("tuned_on", [])
    if preprocessing.get("speakers") == "aliases":
        preprocessing["speakers"] = "aliases, else alternating"
    return {**values, "kind": kind, "tuned_on": tuned_on, "preprocessing": preprocessing}


def check_for_zeroed_block(values: np.ndarray) -> None:
    """It has no checksums. A zeroed disk block leaves half a block of zeros in the array, as no encoder would."""
    flat = np.frombuffer(values.tobytes(), np.uint8)
    halves = flat[: len(flat) - len(flat) % (_BLOCK_BYTES // 2)].reshape(-1, _BLOCK_BYTES // 2)
    if not halves.any(1).all():
        raise ValueError("a zeroed block")
