"""`extract-features`: corpus files and media to an index and its stores."""

from collections.abc import Sequence
from pathlib import Path
from typing import Unpack

from emocause.data.readers import ReadOptions
from emocause.data.storage.index import IndexChanged, write_index
from emocause.data.storage.parts import StoreFiles
from emocause.extract.encoders.base import Encoder
from emocause.extract.indexing import log_coverage, updated_index
from emocause.extract.job import Job
from emocause.extract.outcome import MAX_FAILURES
from emocause.extract.plan import Request, plan
from emocause.extract.shards import Shard
from emocause.pipeline.forecast import forecast
from emocause.pipeline.recordings import read_or_transcribe, recordings_in
from emocause.runtime.arguments import Places, listed
from emocause.runtime.errors import InputError


def extract(
    corpus: Places = (),
    output: str | Path = "features.h5",
    *,
    media: Places = (),
    modalities: Sequence[str] = (),
    encoder: str | Encoder | None = None,
    name: str | None = None,
    preset: str | None = None,
    decoder: str | None = None,
    spelling: str | None = None,
    replace: bool = False,
    overwrite: bool = False,
    shard: str | None = None,
    prepare: bool = False,
    dry_run: bool = False,
    device: str = "auto",
    precision: str = "auto",
    max_failures: float = MAX_FAILURES,
    **reading: Unpack[ReadOptions],
) -> dict[str, Path]:
    """Bring the index at `output` and the chosen stores up to date. Returns each store's path by name.

    `encoder` is a hub id, a folder, "prosody", "raw", or an `Encoder` of your own.
    """
    modalities = [encoder.modality] if isinstance(encoder, Encoder) else listed(modalities)
    request = Request(modalities, encoder, name, preset, decoder, spelling, overwrite)
    own_shard = Shard.parse(shard) if shard else None
    if device not in ("auto", "cpu"):  # checked before anything is written
        from emocause.runtime.devices import runtimes

        runtimes(device, precision)
    if dry_run and any(map(recordings_in, listed(corpus))):
        raise InputError(
            "A recording has no rows until it is transcribed. Use --prepare, then --dry-run with no CORPUS."
        )
    given = read_or_transcribe(corpus, Path(output).parent, device, precision, **reading)
    while True:
        index = updated_index(Path(output), given, media, replace)
        log_coverage(index)
        stores = plan(index, request)
        if dry_run:
            print(forecast(index, [Job(files, chosen, shard=own_shard) for files, chosen in stores]))
            return {}
        try:
            index = write_index(index)
            given, media = [], ()  # they are in the index now
            jobs = [
                Job(StoreFiles(index, files.name), chosen, device, precision, own_shard) for files, chosen in stores
            ]
            if prepare:
                _prepare(jobs)
            else:
                _run(jobs, max_failures)
        except IndexChanged:  # another job has added to the index, so its conversations are taken in too
            continue
        return {files.name: files.path for files, _ in stores}


def _prepare(jobs: Sequence[Job]) -> None:
    for job in jobs:
        job.encoder.fetch()
        if job.files.newest_recipe() != job.encoder.recipe:
            job.files.announce(job.encoder.recipe)


def _run(jobs: Sequence[Job], max_failures: float) -> None:
    problems = [job.run(max_failures) for job in jobs]
    if problem := next(filter(None, problems), None):
        raise InputError(problem)
