"""`extract-features --dry-run`: what a run would do. Writes nothing, and fetches no weights."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from emocause.data import spelling
from emocause.data.corpus import rows
from emocause.data.storage.index import Index
from emocause.data.storage.parts import Work
from emocause.data.storage.recipe import FRAMES, SAMPLE_RATE, Recipe, Unit
from emocause.eval.tables import table
from emocause.extract.job import Job
from emocause.extract.pretrained.checkpoints import fetch
from emocause.extract.recipes import RAW_SIDE
from emocause.extract.shards import TYPICAL_SECONDS, Shard

_PROSODY_WIDTH = 140
_SHOWN = 10  # missing files


def forecast(index: Index, jobs: Sequence[tuple[Work, Recipe]], shard: Shard | None) -> str:
    lines = []
    sizes = [0.0]
    for work, recipe in jobs:
        job = Job(work, recipe, shard)
        todo = [unit for unit in job.todo() if not job.absence(unit)]
        sizes.append(_bytes(recipe, todo))
        count = sum(len(unit.owned) for unit in todo)
        lines.append([work.path.name, recipe.encoder, f"{count:,}", f"{sizes[-1] / 1e6:,.1f} MB"])
    folder = next(path for path in (index.path.absolute().parent, *index.path.absolute().parents) if path.exists())
    peak = sum(sizes) + max(sizes)  # while a store is published, its parts are on the disk too
    missing = sorted({u.clip.path for _, u in rows(index.conversations) if u.clip and not Path(u.clip.path).is_file()})
    return "\n".join(
        [
            table(["store", "encoder", "rows to do", "size"], lines),
            "",
            f"Disk: about {peak / 1e6:,.1f} MB at the peak; {shutil.disk_usage(folder).free / 1e6:,.0f} MB free.",
            f"Missing media files: {len(missing):,}",
            *(f"  {path}" for path in missing[:_SHOWN]),
        ]
    )


def _bytes(recipe: Recipe, todo: Sequence[Unit]) -> float:
    utterances = [u for unit in todo for u in unit.utterances]
    if recipe.encoder == "prosody":
        return 4 * _PROSODY_WIDTH * len(utterances)
    if recipe.encoder == "raw" and recipe.modality == "video":
        return FRAMES * RAW_SIDE**2 * 3 * len(utterances)
    if recipe.encoder == "raw":
        lengths = (u.media.end - (u.media.start or 0) if u.media.end else TYPICAL_SECONDS for u in utterances)
        return 4 * SAMPLE_RATE * sum(lengths)
    config = fetch(recipe.encoder, recipe.revision, weights=False).settings()
    config = config.get("vision_config", config)
    widths = (config.get(name) for name in ("hidden_size", "d_model", "dim", "n_embd", "num_features"))
    width = next(filter(None, widths), config.get("hidden_sizes", [768])[-1])
    if recipe.modality == "video":
        return 4 * FRAMES * width * len(utterances)
    twice = sum(len(unit.owned) for unit in todo if recipe.spells_twice(unit))
    words = sum(len(spelling.tokens(u.text)) for u in utterances) if recipe.word_layer else 0
    return 4 * len(recipe.layers) * width * (len(utterances) + twice) + 2 * width * words
