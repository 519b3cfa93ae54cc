"""`extract-features`: corpus files and media to an index and its stores."""

from collections.abc import Sequence
from pathlib import Path
from typing import Unpack

from emocause.data.readers import ReadOptions, read_corpus
from emocause.data.storage.index import write_index
from emocause.extract.indexing import log_coverage, updated_index
from emocause.extract.job import MAX_FAILURES, check_failures, current_recipe
from emocause.extract.plan import Request, choose_recipe, extract_store, works
from emocause.extract.pretrained.checkpoints import fetch
from emocause.extract.shards import Shard
from emocause.pipeline.forecast import forecast
from emocause.runtime.arguments import Places, listed


def extract(
    corpus: Places = (),
    output: str | Path = "features.h5",
    *,
    media: Places = (),
    modalities: Sequence[str] = (),
    encoder: str | None = None,
    name: str | None = None,
    preset: str | None = None,
    decoder: str | None = None,
    overwrite: bool = False,
    shard: str | None = None,
    prepare: bool = False,
    dry_run: bool = False,
    device: str = "auto",
    precision: str = "auto",
    max_failures: float = MAX_FAILURES,
    **reading: Unpack[ReadOptions],
) -> dict[str, Path]:
    """Bring the index at `output` and the chosen stores up to date. Returns each store's path by name."""
    request = Request(listed(modalities), encoder, name, preset, decoder, overwrite)
    part = Shard.parse(shard) if shard else None
    if device not in ("auto", "cpu"):  # checked before anything is written
        from emocause.runtime.devices import runtimes

        runtimes(device, precision)
    index = updated_index(Path(output), read_corpus(corpus, **reading), media)
    log_coverage(index)
    jobs = [(work, choose_recipe(work, modality, request)) for modality, work in works(index, request).items()]
    if dry_run:
        print(forecast(index, jobs, part))
        return {}
    write_index(index)
    if prepare:
        for work, recipe in jobs:
            if recipe.revision:
                fetch(recipe.encoder, recipe.revision)
            if current_recipe(work) != recipe:
                work.announce(recipe)
    else:
        results = [(work, extract_store(work, recipe, device, precision, part)) for work, recipe in jobs]
        for work, entries in results if not part else ():  # one shard's share says little about the whole
            check_failures(work, entries, max_failures)
    return {work.name: work.path for work, _ in jobs}
