"""One self-contained HTML page: of predictions, or of gold beside predictions.

Users' text reaches the page only as JSON, and the script sets it only as text.
"""

import base64
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from importlib.resources import files
from typing import Any

import jinja2

from emocause.data.corpus import NEUTRAL, Conversation, Key, Pair
from emocause.eval import bootstrap
from emocause.eval.scores import Matched, Scores
from emocause.eval.tables import TITLES

_FAR = 5  # distances from here on share a bar
_HUES = {"anger": 2, "disgust": 110, "fear": 280, "joy": 42, "sadness": 215, "surprise": 175}


def prediction_report(conversations: Sequence[Conversation], subtask: int, thumbnails: Mapping[Key, bytes]) -> str:
    items = []
    for c in conversations:
        pictures = [base64.b64encode(thumbnails.get(c.key(u), b"")).decode() for u in c.utterances]
        side = _side(c, c, (c.spans if subtask == 1 else c.pairs) or ())
        items.append(_dialogue(c) | {"pictures": pictures if any(pictures) else None, "sides": [side]})
    return _page("Emotions and their causes", items, None)


def score_report(scores: Scores) -> str:
    with_spans = "strict" in scores.tallies
    items = []
    for gold, predicted in scores.matched:
        truth, guess = ((c.spans if with_spans else c.causes) or () for c in (gold, predicted))
        sides = [
            _side(gold, gold, truth, guess, with_spans),
            _side(gold, predicted, guess, truth, with_spans),
        ]
        items.append(_dialogue(gold) | {"sides": sides})
    metrics = [
        {
            "title": TITLES[name],
            "f1": tally.weighted.f1,
            "interval": bootstrap.interval(tally),
            "rows": tally.by_label,
        }
        for name, tally in scores.tallies.items()
    ]
    labels = scores.tallies["emotion"].labels if "emotion" in scores.tallies else ()
    summary = {"metrics": metrics, "labels": labels, "confusion": confusion(scores.matched, labels)}
    return _page("Gold beside prediction", items, summary | {"distances": recall_by_distance(scores.matched)})


def confusion(matched: Iterable[Matched], labels: Sequence[str]) -> list[list[int]]:
    """Rows are gold emotions, and columns predicted ones."""
    counts: Counter[tuple[str | None, str | None]] = Counter()
    for gold, predicted in matched:
        guesses = {u.id: u.emotion for u in predicted.utterances}
        counts.update((u.emotion, guesses.get(u.id)) for u in gold.utterances)
    return [[counts[truth, guess] for guess in labels] for truth in labels]


def recall_by_distance(matched: Iterable[Matched]) -> list[dict[str, Any]]:
    """For each distance back to the cause: gold pairs, those whose emotion was found, and those found whole."""
    counts: dict[int, Counter[str]] = {}
    for gold, predicted in matched:
        place = {u.id: at for at, u in enumerate(gold.utterances)}
        found = {(p.utterance, p.emotion, p.cause) for p in predicted.causes or ()}
        felt = {(u.id, u.emotion) for u in predicted.utterances} | {triple[:2] for triple in found}
        for pair in {Pair(p.utterance, p.emotion, p.cause) for p in gold.causes or () if p.emotion != NEUTRAL}:
            distance = max(-1, min(_FAR, place[pair.utterance] - place[pair.cause]))
            right = (pair.utterance, pair.emotion, pair.cause) in found
            counts.setdefault(distance, Counter()).update(
                gold=1, felt=(pair.utterance, pair.emotion) in felt, found=right
            )
    names = {-1: "later", 0: "itself", _FAR: f"{_FAR}+ before"}
    return [
        {
            "name": names.get(at, f"{at} before"),
            **{key: int(counts[at][key]) for key in ("gold", "felt", "found")},
        }
        for at in sorted(counts)
    ]


def _dialogue(conversation: Conversation) -> dict[str, Any]:
    return {"id": conversation.id, "lines": [[u.id, u.speaker, u.text] for u in conversation.utterances]}


def _side(
    dialogue: Conversation,
    labelled: Conversation,
    pairs: Iterable[Pair],
    other: Iterable[Pair] | None = None,
    compare_spans: bool = False,
) -> dict[str, Any]:
    """A pair is [line, emotion, cause's line, span, probability, whether the other side lacks it]."""

    def identity(pair: Pair) -> tuple[object, ...]:
        return pair.utterance, pair.emotion, pair.cause, pair.span if compare_spans else None

    line = {u.id: at for at, u in enumerate(dialogue.utterances)}
    emotions = {u.id: u.emotion for u in labelled.utterances}
    shared = None if other is None else set(map(identity, other))
    return {
        "emotions": [emotions.get(u.id) for u in dialogue.utterances],
        "pairs": [
            [
                line[p.utterance],
                p.emotion,
                line[p.cause],
                p.span,
                p.probability,
                shared is not None and identity(p) not in shared,
            ]
            for p in dict.fromkeys(pairs)
            if p.emotion != NEUTRAL and p.utterance in line and p.cause in line
        ],
    }


def _page(title: str, conversations: list[dict[str, Any]], summary: dict[str, Any] | None) -> str:
    sides = [side for c in conversations for side in c["sides"]]
    used = {name for side in sides for name in (*side["emotions"], *(pair[1] for pair in side["pairs"]))}
    names = sorted(used - {None, NEUTRAL})
    hues = [[name, _HUES.get(name, (320 + 137 * at) % 360)] for at, name in enumerate(names)]
    folder = files("emocause.eval") / "templates"
    page, style, script = ((folder / f"report.{kind}").read_text("utf-8") for kind in ("html", "css", "js"))
    template = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True).from_string(page)
    data = {"hues": hues, "conversations": conversations}
    return template.render(title=title, style=style, script=script, data=data, summary=summary)
