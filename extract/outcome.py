"""What became of a run's rows, in words."""

from collections import Counter
from collections.abc import Sequence

from emocause.data.storage.recipe import Recipe
from emocause.data.storage.rows import Entry, Status
from emocause.data.storage.units import Unit

MAX_FAILURES = 0.05


def lack_of_input(unit: Unit, recipe: Recipe) -> str | None:
    """Why there is nothing to encode for a unit, if there is not."""
    if recipe.of_clips:
        return None if unit.utterances[0].clip else "no clip"
    return None if any(utterance.text for utterance in unit.utterances) else "no text"


def summary(entries: Sequence[Entry]) -> str:
    counts = Counter(entry.status for entry in entries)
    reasons = Counter(entry.reason.split(":")[0] for entry in entries if entry.status == Status.FAILED)
    detail = f" ({', '.join(f'{count:,} {reason}' for reason, count in reasons.most_common())})" if reasons else ""
    return f"{counts[Status.GOOD]:,} good, {counts[Status.ABSENT]:,} absent, {counts[Status.FAILED]:,} failed{detail}"


def too_many_failures(entries: Sequence[Entry], limit: float) -> str | None:
    """A sentence, if more than `limit` of the rows that have input failed."""
    failed = [entry for entry in entries if entry.status == Status.FAILED]
    tried = sum(entry.status != Status.ABSENT for entry in entries)
    if len(failed) <= limit * tried:
        return None
    return f"{len(failed):,} of {tried:,} rows failed, over --max-failures {limit:g} (first: {failed[0].reason})."
