"""Where a prediction goes wrong: which emotions it confuses, and how far back it finds causes."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from emocause.data.corpus import NEUTRAL
from emocause.eval.scores import Matched

_FAR = 5  # distances from here on share a bar


@dataclass
class Recall:
    """The gold pairs at one distance, those whose emotion was found, and those found whole."""

    gold: int = 0
    felt: int = 0
    found: int = 0


def confusion(matched: Iterable[Matched], labels: Sequence[str]) -> list[list[int]]:
    """Rows are gold emotions, and columns predicted ones."""
    counts: Counter[tuple[str | None, str | None]] = Counter()
    for gold, predicted in matched:
        guesses = {u.id: u.emotion for u in predicted.utterances}
        counts.update((u.emotion, guesses.get(u.id)) for u in gold.utterances)
    return [[counts[truth, guess] for guess in labels] for truth in labels]


def recall_by_distance(matched: Iterable[Matched]) -> dict[str, Recall]:
    counts: dict[int, Recall] = defaultdict(Recall)
    for gold, predicted in matched:
        place = {u.id: at for at, u in enumerate(gold.utterances)}
        found = {(p.utterance, p.emotion, p.cause) for p in predicted.causes or ()}
        felt = {(u.id, u.emotion) for u in predicted.utterances} | {triple[:2] for triple in found}
        wanted = {(p.utterance, p.emotion, p.cause) for p in gold.causes or () if p.emotion != NEUTRAL}
        for utterance, emotion, cause in wanted:
            recall = counts[max(-1, min(_FAR, place[utterance] - place[cause]))]
            recall.gold += 1
            recall.felt += (utterance, emotion) in felt
            recall.found += (utterance, emotion, cause) in found
    names = {-1: "later", 0: "itself", _FAR: f"{_FAR}+ before"}
    return {names.get(distance, f"{distance} before"): counts[distance] for distance in sorted(counts)}
