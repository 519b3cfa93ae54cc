"""One store's job: find what is missing, compute it into part files, and publish."""

from collections import Counter
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from emocause.data.corpus import Key
from emocause.data.storage.parts import UNASKED, Work, done
from emocause.data.storage.recipe import Recipe, Unit, units
from emocause.data.storage.store import Contents, Entry, Row, Status, bare_rows
from emocause.extract.shards import Shard
from emocause.runtime.errors import InputError
from emocause.runtime.progress import progress

MAX_FAILURES = 0.05

Compute = Callable[[Sequence[Unit]], tuple[Mapping[str, str], Generator[list[Row], None, None]]]
"""From the units to do, to a record of how they are done and their rows as they are finished."""


def current_recipe(work: Work) -> Recipe | None:
    """That of the newest work under this name."""
    return next((contents.recipe for contents in work.contents().values()), None)


def refuse_to_overwrite(work: Work, recipe: Recipe) -> None:
    """Work towards a new recipe was begun with --overwrite, so carrying it on needs no second leave."""
    found = list(work.contents().values())
    rival = next((c for c in found if c.entries and c.recipe.differences(recipe)), None)
    if rival and found[0].recipe.differences(recipe):
        raise InputError(
            f"{work.path} was made with {'; '.join(rival.recipe.differences(recipe))}. "
            "Add --overwrite to replace it, or --name to keep both."
        )


@dataclass
class Job:
    work: Work
    recipe: Recipe
    shard: Shard | None = None
    only: Sequence[str] | None = None  # the splits to work on; the others' rows are absent until they are asked for

    @cached_property
    def _units(self) -> list[Unit]:
        every = units(self.work.index.conversations, self.recipe)
        return self.shard.take(every, self.recipe.modality) if self.shard else every

    @cached_property
    def _found(self) -> dict[Path, Contents]:
        return self.work.contents()

    @cached_property
    def _wanted(self) -> dict[Key, str]:
        return {key: unit.fingerprint for unit in self._units for key in unit.keys}

    @cached_property
    def _done(self) -> dict[Key, Entry]:
        return done(self._found.values(), self.recipe, self._wanted)

    def todo(self) -> list[Unit]:
        """Failed rows are tried again, since what failed them (a mount, a server) may have passed."""

        def is_open(unit: Unit, entry: Entry | None) -> bool:
            return entry is None or (
                self._is_asked(unit) and (entry.status == Status.FAILED or entry.reason == UNASKED)
            )

        return [u for u in self._units if any(is_open(u, self._done.get(key)) for key in u.keys)]

    def _is_asked(self, unit: Unit) -> bool:
        return self.only is None or unit.conversation.split in self.only

    def absence(self, unit: Unit) -> str | None:
        """Why there is nothing to compute for a unit, if there is not."""
        if not self._is_asked(unit):
            return UNASKED
        if self.recipe.of_clips:
            return None if unit.utterances[0].clip else "no clip"
        return None if any(utterance.text for utterance in unit.utterances) else "no text"

    def run(self, compute: Compute, heads: Callable[[], bytes | None] = lambda: None) -> list[Entry]:
        """Returns the entries of this job's rows. A shard leaves its parts and never merges."""
        self.work.sweep()
        todo = self.todo()
        changed = bool(todo) and self._compute(todo, compute)
        if not self.shard:
            store = self._found.get(self.work.path)
            held = [(entry.key, entry.fingerprint) for entry in store.entries] if store else None
            if changed or len(self._found) != 1 or held != list(self._wanted.items()):
                self.work.publish(self.recipe, self._wanted, heads())
        return [self._done[key] for key in self._wanted]

    def _compute(self, todo: Sequence[Unit], compute: Compute) -> bool:
        """Whether any row is new or other than it was."""
        absent = [(unit, reason) for unit in todo if (reason := self.absence(unit))]
        present = [unit for unit in todo if not self.absence(unit)]
        provenance, results = compute(present)
        changed = False
        with self.work.writer(self.recipe, provenance) as writer, closing(results):

            def keep(rows: Sequence[Row]) -> None:
                nonlocal changed
                fresh = [r for r in rows if self._done.get(r.entry.key) != r.entry]
                self._done.update({r.entry.key: r.entry for r in fresh})
                changed |= bool(fresh)
                writer.add(fresh)

            with progress(self.work.name, sum(len(unit.owned) for unit in present), "utterances") as advance:
                for rows in results:
                    keep(rows)
                    advance(len(rows))
            keep([row for unit, reason in absent for row in bare_rows(unit, Status.ABSENT, reason)])
        return changed


def summary(entries: Sequence[Entry]) -> str:
    counts = Counter(entry.status for entry in entries)
    reasons = Counter(entry.reason.split(":")[0] for entry in entries if entry.status == Status.FAILED)
    detail = f" ({', '.join(f'{count:,} {reason}' for reason, count in reasons.most_common())})" if reasons else ""
    return f"{counts[Status.GOOD]:,} good, {counts[Status.ABSENT]:,} absent, {counts[Status.FAILED]:,} failed{detail}"


def failure_summary(entries: Sequence[Entry], limit: float) -> str | None:
    """A sentence, if more than `limit` of the rows that have input failed."""
    failed = [entry for entry in entries if entry.status == Status.FAILED]
    tried = sum(entry.status != Status.ABSENT for entry in entries)
    if len(failed) <= limit * tried:
        return None
    return f"{len(failed):,} of {tried:,} rows failed, over --max-failures {limit:g} (first: {failed[0].reason})."


def check_failures(work: Work, entries: Sequence[Entry], limit: float) -> None:
    if problem := failure_summary(entries, limit):
        raise InputError(
            f"{work.path}: {problem} The work is kept. `inspect-features {work.index.path}` lists the rows."
        )
