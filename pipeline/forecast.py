"""`extract-features --dry-run`: what a run would do. Writes nothing, and fetches no weights."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from emocause.data.corpus import rows
from emocause.data.storage.index import Index
from emocause.eval.tables import table
from emocause.extract.job import Job

_SHOWN = 10  # missing files


def forecast(index: Index, jobs: Sequence[Job]) -> str:
    lines = []
    sizes = [0.0]
    for job in jobs:
        sizes.append(sum(map(job.encoder.row_bytes, job.to_encode)))
        count = sum(len(unit.owned) for unit in job.to_encode)
        lines.append([job.files.path.name, job.encoder.recipe.encoder, f"{count:,}", f"{sizes[-1] / 1e6:,.1f} MB"])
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
