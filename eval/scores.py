"""Scoring predicted conversations against gold ones."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from emocause.data.corpus import ECF_EMOTIONS, NEUTRAL, Conversation, emotion_names, splits
from emocause.eval import bootstrap
from emocause.eval.entailment import Entailment, entailment
from emocause.eval.metrics import Tally, label_tally, pair_tally
from emocause.runtime.errors import InputError

log = logging.getLogger("emocause")
type Matched = tuple[Conversation, Conversation]
"""A gold conversation and its prediction."""

# The organisers' key names: of the weighted figures, and of the pooled ones.
_KEYS = {
    "pairs": ("weighted_{}", "{}_pair"),
    "strict": ("weighted_strict_{}", "strict_{}"),
    "proportional": ("weighted_Proportional_{}", "Proportional_{}"),
}


@dataclass(frozen=True)
class Scores:
    """`tallies` holds those of "emotion", "pairs", "strict" and "proportional" that could be scored."""

    matched: Sequence[Matched]
    tallies: Mapping[str, Tally]

    @property
    def splits(self) -> list[str]:
        return splits(gold for gold, _ in self.matched)

    @property
    def has_causes(self) -> bool:
        return bool(self.tallies.keys() - {"emotion"})

    @property
    def entailment(self) -> Entailment | None:
        """Only for a prediction of causes whose emotions are the gold's own."""
        return entailment(self.matched) if self.has_causes else None

    def compare(self, other: Scores) -> dict[str, bootstrap.Comparison]:
        """A paired test of `other` against these, for each metric that both have."""
        shared = [metric for metric in self.tallies if metric in other.tallies]
        if not shared or [gold for gold, _ in self.matched] != [gold for gold, _ in other.matched]:
            raise InputError("The two predictions are not of the same split and subtask. Set --split and --subtask.")
        return {metric: bootstrap.compare(self.tallies[metric], other.tallies[metric]) for metric in shared}

    def to_dict(self) -> dict[str, Any]:
        figures: dict[str, Any] = {}
        for metric, tally in self.tallies.items():
            weighted, micro = asdict(tally.weighted), asdict(tally.micro)
            for name in ("precision", "recall", "f1"):
                if metric == "emotion":
                    figures[f"emotion_weighted_{name}"] = weighted[name]
                else:
                    figures[_KEYS[metric][0].format(name)] = weighted[name]
                    figures[_KEYS[metric][1].format(name)] = micro[name]
            if metric == "emotion":
                figures |= {"emotion_accuracy": micro["recall"], "emotion_macro_f1": tally.macro_f1}
        if given := self.entailment:
            figures["entailment_positive_f1"] = given.positive_f1
            figures["entailment_negative_f1"] = given.negative_f1
            figures["entailment_macro_f1"] = given.macro_f1
        return figures | {
            "splits": self.splits,
            "conversations": len(self.matched),
            "weighted_f1_intervals": {metric: bootstrap.interval(t) for metric, t in self.tallies.items()},
            "by_emotion": {
                metric: {label: asdict(row) for label, row in tally.by_label.items()}
                for metric, tally in self.tallies.items()
            },
        }


def describes(prediction: Conversation, gold: Conversation) -> bool:
    """False if the prediction repeats its utterances and they are not these: ids recur across splits."""
    known = {u.id: u for u in gold.utterances}
    both = ((u, known.get(u.id)) for u in prediction.utterances if u.text)
    alike = [v is not None and (u.has_letters_of(v) or not v.letters) for u, v in both]
    return 2 * sum(alike) >= len(alike)


def score(
    gold: Sequence[Conversation],
    predictions: Sequence[Conversation],
    subtask: int | None = None,
    emotions: Sequence[str] = (),
    source: object = "The prediction",
) -> Scores:
    """`emotions` are further labels that a prediction may use, such as those of the gold's other splits."""
    matched = _match(gold, predictions, source)
    paired = {p.emotion for c in gold for p in c.causes or ()}
    labels = [NEUTRAL, *sorted({*emotion_names(gold), *paired, *emotions} - {NEUTRAL})]
    is_ecf = set(labels) <= {NEUTRAL, *ECF_EMOTIONS}
    labels = [NEUTRAL, *ECF_EMOTIONS] if is_ecf else labels
    # In a file that someone wrote, an unknown emotion is a slip. A model may really have learned more emotions.
    is_a_models = any(p.probability is not None for _, c in matched for p in (*(c.pairs or ()), *(c.spans or ())))
    for _, c in matched:
        used = {p.emotion for p in c.causes or ()} | {u.emotion for u in c.utterances if u.emotion}
        for unknown in sorted(used - set(labels)):
            if is_ecf and not is_a_models:
                known = ", ".join(labels)
                raise InputError(f'{source}, conversation {c.id}: unknown emotion "{unknown}". The gold has: {known}.')
            log.warning('The gold has no "%s", so predictions of it count as wrong.', unknown)  # a rare label, perhaps
            labels.append(unknown)

    tallies = {}
    if any(u.emotion for _, c in matched for u in c.utterances) and any(u.emotion for c in gold for u in c.utterances):
        tallies["emotion"] = label_tally([_emotions(g, p, source) for g, p in matched], labels)
    only_spans = any(p.spans and p.pairs is None for _, p in matched)
    if subtask is None:
        silent = not any(p.causes for _, p in matched)
        subtask = 1 if only_spans or (silent and all(g.pairs is None and g.spans is not None for g in gold)) else 2
    if "emotion" in tallies and all(p.causes is None for _, p in matched):
        return Scores(matched, tallies)  # from a model of emotions alone
    if subtask == 1:
        spans = [(g.spans, p.spans or ()) for g, p in matched if g.spans is not None]
        if not spans:
            raise InputError("The gold has no cause spans. Give a Subtask 1 gold file, or set --subtask 2.")
        if any(p.pairs and p.spans is None for _, p in matched):
            raise InputError(f"{source} has no cause spans. Make it with predict-pairs --subtask 1.")
        tallies |= {metric: pair_tally(spans, labels[1:], metric) for metric in ("strict", "proportional")}
    elif pairs := [(g.causes, p.causes or ()) for g, p in matched if g.causes is not None]:
        tallies["pairs"] = pair_tally(pairs, labels[1:], "pairs")
    if not tallies:
        raise InputError(f"{source} and the gold have no kind of label in common. Is the gold split labelled?")
    return Scores(matched, tallies)


def _match(gold: Sequence[Conversation], predictions: Sequence[Conversation], source: object) -> list[Matched]:
    by_id = {c.id: c for c in predictions}
    by_key = {(c.split, c.id): c for c in predictions}
    matched = []
    for conversation in gold:
        prediction = by_key.get((conversation.split, conversation.id)) or by_id.get(conversation.id)
        if prediction is None or not describes(prediction, conversation):
            problem = "no prediction" if prediction is None else "other utterances"
            raise InputError(
                f'{source} has {problem} for conversation {conversation.id} of split "{conversation.split}". '
                "Predict every conversation, or set --split to the one that was predicted."
            )
        matched.append((conversation, prediction))
    return matched


def _emotions(gold: Conversation, prediction: Conversation, source: object) -> list[tuple[str, str]]:
    predicted = {u.id: u.emotion for u in prediction.utterances if u.emotion}
    for u in gold.utterances:
        if u.emotion and u.id not in predicted:
            raise InputError(f"{source}, conversation {gold.id}: utterance {u.id} has no emotion. Give all or none.")
    return [(u.emotion, predicted[u.id]) for u in gold.utterances if u.emotion]
