"""Encoding conversations for use on the spot, with nothing written."""

from collections.abc import Sequence
from contextlib import closing

from emocause.data.corpus import Conversation, Key, rows
from emocause.data.storage.rows import Row, Status, bare_rows
from emocause.data.storage.store import Store, StoreInMemory
from emocause.data.storage.units import units
from emocause.extract.batching import encode_units
from emocause.extract.encoders.base import Encoder
from emocause.extract.outcome import lack_of_input
from emocause.runtime.devices import Runtime
from emocause.runtime.progress import progress


def encode_in_memory(conversations: Sequence[Conversation], encoder: Encoder, runtimes: Sequence[Runtime]) -> Store:
    recipe = encoder.recipe
    found: dict[Key, Row] = {}
    with_input = []
    for unit in units(conversations, recipe, for_training=False):
        if reason := lack_of_input(unit, recipe):
            found |= {row.entry.key: row for row in bare_rows(unit, Status.ABSENT, reason)}
        else:
            with_input.append(unit)
    total = sum(len(unit.owned) for unit in with_input)
    with (
        progress(recipe.modality, total, "utterances") as advance,
        closing(encode_units(with_input, encoder, runtimes)) as results,
    ):
        for batch in results:
            found |= {row.entry.key: row for row in batch}
            advance(len(batch))
    ordered = [found[key] for key, _ in rows(conversations)]
    return StoreInMemory(
        f"The {recipe.modality}", recipe, [row.entry for row in ordered], {}, [row.arrays for row in ordered]
    )
