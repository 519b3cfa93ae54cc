"""The page of scores: the figures, then every conversation with its gold and predicted labels."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from emocause.data.corpus import NEUTRAL, Conversation, Pair
from emocause.eval import bootstrap
from emocause.eval.report.dialogue import Label, LabelsByLine, dialogues
from emocause.eval.report.errors import confusion, recall_by_distance
from emocause.eval.report.page import render
from emocause.eval.scores import Scores
from emocause.eval.shown import Cause, causes_by_label
from emocause.eval.tables import TITLES, entailment_line


@dataclass(frozen=True)
class _Side:
    """What the gold or the prediction says of one utterance. `causes` are by emotion, since a prediction hedges."""

    emotion: str | None
    causes: Mapping[str, Sequence[Cause]]


def score_report(scores: Scores, gold_file: str, prediction_file: str) -> str:
    golds = [gold for gold, _ in scores.matched]
    labels = scores.tallies["emotion"].labels if "emotion" in scores.tallies else ()
    emotions = sorted({label for tally in scores.tallies.values() for label in tally.labels} - {NEUTRAL})
    given = scores.entailment
    return render(
        "scores.html",
        emotions,
        gold_file=gold_file,
        prediction_file=prediction_file,
        splits=scores.splits,
        metrics=[(TITLES[name], tally, bootstrap.interval(tally)) for name, tally in scores.tallies.items()],
        entailment=entailment_line(given) if given else None,
        labels=labels,
        confusion=confusion(scores.matched, labels),
        distances=recall_by_distance(scores.matched) if scores.has_causes else {},
        dialogues=dialogues(golds, [_compared(gold, predicted, scores) for gold, predicted in scores.matched]),
    )


def _compared(gold: Conversation, predicted: Conversation, scores: Scores) -> LabelsByLine:
    """Only the labels that were scored are drawn."""
    by_span = "strict" in scores.tallies
    true_pairs, guessed_pairs = (c.spans if by_span else c.causes for c in (gold, predicted))
    if true_pairs is None or not scores.has_causes:
        true_pairs = guessed_pairs = ()
    truths, guesses = _sides(gold, gold, true_pairs), _sides(gold, predicted, guessed_pairs or ())
    return [
        [*_labels("gold", truth, guess, "missed", by_span), *_labels("predicted", guess, truth, "extra", by_span)]
        for truth, guess in zip(truths, guesses)
    ]


def _sides(gold: Conversation, labelled: Conversation, pairs: Sequence[Pair]) -> list[_Side]:
    emotions = {u.id: u.emotion for u in labelled.utterances}
    causes: dict[str, dict[str, list[Cause]]] = defaultdict(dict)
    for (utterance, emotion), found in causes_by_label(gold, pairs).items():
        causes[utterance][emotion] = found
    return [_Side(emotions.get(u.id), causes[u.id]) for u in gold.utterances]


def _labels(name: str, side: _Side, other: _Side, lacking: str, by_span: bool) -> list[Label]:
    """`lacking` is the word for a cause that the other side does not have."""
    differs = bool(side.emotion and other.emotion and side.emotion != other.emotion)
    own = [side.emotion] if side.emotion and (side.emotion != NEUTRAL or differs) else []
    labels = []
    for emotion in dict.fromkeys([*own, *side.causes]):
        causes, others = side.causes.get(emotion, ()), other.causes.get(emotion, ())
        faults = {}
        for cause in causes:
            spans = [counterpart.span for counterpart in others if counterpart.at == cause.at]
            if not spans:
                faults[cause] = lacking
            elif by_span and cause.span not in spans:
                faults[cause] = "other words"
        is_disputed = differs and emotion == side.emotion
        labels.append(Label(emotion, None, causes, side=name, differs=is_disputed, cause_faults=faults))
    return labels
