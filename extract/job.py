"""One store's job: find what is missing, compute it into part files, and publish."""

from collections import Counter
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from emocause.data.corpus import Key
from emocause.data.errors import InputError
from emocause.data.parts import Work, done
from emocause.data.progress import progress
from emocause.data.recipe import Recipe, Unit, units
from emocause.data.store import Contents, Entry, Row, Status, bare_rows
from emocause.extract.shards import Shard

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

    @cached_property
    def _units(self) -> list[Unit]:
        every = units(self.work.index.conversations, self.recipe)
        return self.shard.take(every, self.recipe.modality) if self.shard else every

    @cached_property
    def _found(self) -> dict[Path, Contents]:
        return self.work.contents()

    @cached_property
    def _done(self) -> dict[tuple[Key, str], Entry]:
        return done(self._found.values(), self.recipe)

    def todo(self) -> list[Unit]:
        """Failed rows are tried again, since what failed them (a mount, a server) may have passed."""
        entries = ([self._done.get((key, unit.fingerprint)) for key in unit.keys] for unit in self._units)
        return [
            unit
            for unit, held in zip(self._units, entries)
            if any(entry is None or entry.status == Status.FAILED for entry in held)
        ]

    def lacks_input(self, unit: Unit) -> bool:
        if self.recipe.modality in ("audio", "video"):
            return unit.utterances[0].clip is None
        return not any(utterance.text for utterance in unit.utterances)

    def run(self, compute: Compute, heads: Callable[[], bytes | None] = lambda: None) -> list[Entry]:
        """Returns the entries of this job's rows. A shard leaves its parts and never merges."""
        todo = self.todo()
        changed = bool(todo) and self._compute(todo, compute)
        wanted = {key: unit.fingerprint for unit in self._units for key in unit.keys}
        if not self.shard:
            store = self._found.get(self.work.path)
            held = [(entry.key, entry.fingerprint) for entry in store.entries] if store else None
            if changed or len(self._found) != 1 or held != list(wanted.items()):
                self.work.publish(self.recipe, wanted, heads())
            self.work.sweep()
        return [self._done[row] for row in wanted.items()]

    def _compute(self, todo: Sequence[Unit], compute: Compute) -> bool:
        """Whether any row is new or other than it was."""
        absent = [unit for unit in todo if self.lacks_input(unit)]
        present = [unit for unit in todo if not self.lacks_input(unit)]
        reason = "no clip" if self.recipe.modality in ("audio", "video") else "no text"
        provenance, results = compute(present)
        changed = False
        with self.work.writer(self.recipe, provenance) as writer, closing(results):

            def keep(rows: Sequence[Row]) -> None:
                nonlocal changed
                fresh = [r for r in rows if self._done.get((r.entry.key, r.entry.fingerprint)) != r.entry]
                self._done.update({(r.entry.key, r.entry.fingerprint): r.entry for r in fresh})
                changed |= bool(fresh)
                writer.add(fresh)

            with progress(self.work.name, sum(len(unit.owned) for unit in present), "utterances") as advance:
                for rows in results:
                    keep(rows)
                    advance(len(rows))
            keep([row for unit in absent for row in bare_rows(unit, Status.ABSENT, reason)])
        return changed


def summary(entries: Sequence[Entry]) -> str:
    counts = Counter(entry.status for entry in entries)
    reasons = Counter(entry.reason.split(":")[0] for entry in entries if entry.status == Status.FAILED)
    detail = f" ({', '.join(f'{count:,} {reason}' for reason, count in reasons.most_common())})" if reasons else ""
    return f"{counts[Status.GOOD]:,} good, {counts[Status.ABSENT]:,} absent, {counts[Status.FAILED]:,} failed{detail}"


def check_failures(work: Work, entries: Sequence[Entry], limit: float) -> None:
    failed = sum(entry.status == Status.FAILED for entry in entries)
    tried = sum(entry.status != Status.ABSENT for entry in entries)
    if failed > limit * tried:
        raise InputError(
            f"{work.path}: {failed:,} of {tried:,} rows failed, which is over --max-failures ({limit:.0%}). "
            f"The work is kept. `inspect-features {work.index.path}` lists the rows; mend them and run again."
        )
