"""One store's job: find what is missing, compute it into part files, and publish."""

import logging
import os
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from pathlib import Path

from emocause.data.corpus import Key
from emocause.data.storage.parts import UNASKED, PartWriter, StoreFiles, saved_rows
from emocause.data.storage.publishing import publish, would_drop_good_rows
from emocause.data.storage.recipe import Recipe
from emocause.data.storage.rows import Contents, Entry, Results, Row, Status, bare_rows
from emocause.data.storage.units import Unit, units
from emocause.extract.encoders.base import Encoder
from emocause.extract.outcome import MAX_FAILURES, lack_of_input, summary, too_many_failures
from emocause.extract.shards import Shard
from emocause.runtime.errors import InputError
from emocause.runtime.progress import progress

log = logging.getLogger("emocause")
_LIBRARIES = ("emocause", "torch", "transformers", "timm", "av")


def refuse_to_overwrite(files: StoreFiles, recipe: Recipe) -> None:
    """Work towards a new recipe was begun with --overwrite, so carrying it on needs no second leave."""
    newest = files.newest_recipe()
    if newest is None or not newest.differences(recipe):
        return
    for contents in files.contents().values():
        if contents.entries and (differences := contents.recipe.differences(recipe)):
            raise InputError(
                f"{files.path} was made with {'; '.join(differences)}. "
                "Add --overwrite to replace it, or --name to keep both."
            )


@dataclass
class Job:
    files: StoreFiles
    encoder: Encoder
    device: str = "auto"
    precision: str = "auto"
    shard: Shard | None = None
    only: Sequence[str] | None = None  # the splits to work on; the others' rows are absent until they are asked for

    @cached_property
    def _units(self) -> list[Unit]:
        every = units(self.files.index.conversations, self.encoder.recipe)
        return self.shard.take(every, self.encoder.modality) if self.shard else every

    @cached_property
    def _found(self) -> dict[Path, Contents]:
        return self.files.contents()

    @cached_property
    def _wanted(self) -> dict[Key, str]:
        return {key: unit.fingerprint for unit in self._units for key in unit.keys}

    @cached_property
    def _done(self) -> dict[Key, Entry]:
        return {key: row.entry for key, row in saved_rows(self._found, self.encoder.recipe, self._wanted).items()}

    def _is_asked(self, unit: Unit) -> bool:
        return self.only is None or unit.conversation.split in self.only

    def _is_open(self, unit: Unit) -> bool:
        """Failed rows are tried again, since what failed them (a mount, a server) may have passed."""
        if any(key not in self._done for key in unit.keys):
            return True
        entries = (self._done[key] for key in unit.keys)
        return self._is_asked(unit) and any(e.status == Status.FAILED or e.reason == UNASKED for e in entries)

    def _absence(self, unit: Unit) -> str | None:
        return lack_of_input(unit, self.encoder.recipe) if self._is_asked(unit) else UNASKED

    @cached_property
    def _open(self) -> list[Unit]:
        return [unit for unit in self._units if self._is_open(unit)]

    @cached_property
    def to_encode(self) -> list[Unit]:
        return [unit for unit in self._open if not self._absence(unit)]

    def run(self, max_failures: float = MAX_FAILURES) -> str | None:
        """Returns what to tell the user if too many rows failed. A shard leaves its parts, and never merges."""
        self._check_media_is_there()
        self.files.sweep()
        recipe = self.encoder.recipe
        with self.files.writer(recipe) as writer:
            changed = bool(self._open) and self._compute(writer)
            entries = [self._done[key] for key in self._wanted]
            log.info("%s: %s", self.files.path.name, summary(entries))
            if self.shard:  # one shard's share says little about the whole
                return None
            problem = too_many_failures(entries, max_failures)
            # A run that fails may be a slip, such as a disk that is not mounted, so it must not cost what was good.
            may_publish = not (problem and would_drop_good_rows(self._found, recipe, self._wanted))
            if may_publish and (changed or not self._is_published()):
                publish(self.files, writer, self._wanted, self.encoder.heads())
        advice = f"The work is kept. `inspect-features {self.files.index.path}` lists the rows."
        return problem and f"{self.files.path}: {problem} {advice}"

    def _is_published(self) -> bool:
        if list(self._found) != [self.files.path]:
            return False
        return [(e.key, e.fingerprint) for e in self._found[self.files.path].entries] == list(self._wanted.items())

    def _check_media_is_there(self) -> None:
        clips = [clip for unit in self.to_encode if (clip := unit.utterances[0].clip) and clip.digest]
        if self.encoder.recipe.of_clips and clips and not any(os.path.isfile(clip.path) for clip in clips):
            raise InputError(f"The media is no longer there (first: {clips[0].path}). Set --media to where it is now.")

    def start(self) -> tuple[Mapping[str, str], Results]:
        """A record of how the rows are made, and the rows as they are finished."""
        from emocause.extract.batching import encode_units
        from emocause.runtime.devices import runtimes

        found = runtimes(self.device, self.precision)
        provenance = {"precision": self.encoder.runtime_for(found[0]).precision, "device": found[0].device.type}
        provenance |= {name: version(name) for name in _LIBRARIES}
        return provenance, encode_units(self.to_encode, self.encoder, found)

    def _compute(self, writer: PartWriter) -> bool:
        """Whether any row is new or other than it was."""
        writer.provenance, results = self.start()
        before = dict(self._done)
        with closing(results):

            def keep(rows: Sequence[Row]) -> None:
                fresh = [row for row in rows if self._done.get(row.entry.key) != row.entry]
                writer.add(fresh)
                self._done.update({row.entry.key: row.entry for row in fresh})

            with progress(self.files.name, sum(len(unit.owned) for unit in self.to_encode), "utterances") as advance:
                for rows in results:
                    keep(rows)
                    advance(len(rows))
            for unit in self._open:
                if reason := self._absence(unit):
                    keep(bare_rows(unit, Status.ABSENT, reason))
        return self._done != before
