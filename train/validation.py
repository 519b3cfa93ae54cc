"""Judging a model on labelled examples: choosing its thresholds, and scoring each stage."""

from dataclasses import replace

import torch

from emocause.data.corpus import Conversation
from emocause.eval.metrics import Figures
from emocause.eval.scores import score
from emocause.train.decisions import candidates
from emocause.train.examples import Examples
from emocause.train.model import Model
from emocause.train.stage_scores import given_gold_emotion, label_figures, pairing_figures
from emocause.train.thresholds import SCALES, Thresholds, best_scale, scaled, suggested, suggested_by_emotion


@torch.no_grad()
def choose_thresholds(model: Model, dev: Examples) -> Thresholds:
    emotions, system = model.description.emotions, model.system
    if system.is_cascade:
        halves = dict.fromkeys(emotions[1:], 0.5)
        return Thresholds(halves, halves, 0.5)
    variants = [system.predict(variant) for variant in dev.variants()]
    chances = [system.pair_probabilities(probabilities) for probabilities in variants]
    base = suggested_by_emotion(torch.cat(chances), emotions)
    floor = SCALES[0] * min(base.values(), default=1)
    found = [candidates(some, emotions, some > floor) for some in chances]
    decider = model.decider(dev, (candidate.cause for some in found for candidate in some))

    def best(subtask: int) -> dict[str, float]:
        def f1(scale: float) -> float:
            return sum(decider.f1(some, scaled(base, scale), subtask) for some in found) / len(found)

        return scaled(base, best_scale(f1))

    pair = best(2)
    thresholds = Thresholds(pair, best(1) if any(c.spans for c in dev.conversations) else pair)
    given = given_gold_emotion(variants[0].cause, dev.labels)[dev.labels.trainable_pairs]
    return replace(thresholds, given=round(suggested(given[None])[0], 4)) if len(given) else thresholds


@torch.no_grad()
def evaluate(model: Model, examples: Examples) -> tuple[dict[str, Figures], list[Conversation]]:
    """Each stage alone, then the official scores, as far as there are labels for them; and the predictions."""
    gold, labels, emotions = examples.conversations, examples.labels, model.description.emotions
    probabilities = model.system.predict(examples)
    predicted = model.decide(examples, probabilities)
    tallies = score(gold, predicted, 2, emotions).tallies
    figures = {"emotion": tallies["emotion"].weighted}
    if model.description.thresholds and "pairs" in tallies:
        if model.system.has_candidate_stage:
            figures["candidate"] = label_figures(
                labels.candidate, probabilities.candidate > 0.5, labels.has_cause_labels
            )
        figures["pairing"] = pairing_figures(labels, probabilities.cause)
        figures["pairs"], figures["micro"] = tallies["pairs"].weighted, tallies["pairs"].micro
        if any(c.spans for c in gold):
            tallies = score(gold, predicted, 1, emotions).tallies
            figures |= {metric: tallies[metric].weighted for metric in ("strict", "proportional")}
    return figures, predicted
