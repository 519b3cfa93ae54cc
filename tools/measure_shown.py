"""How right what people are shown is, at each bar, beside the hedged pairs: `python tools/measure_shown.py CORPUS`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import click

from emocause.cli import common
from emocause.data.corpus import NEUTRAL, Conversation, Pair, splits
from emocause.eval.metrics import Tally
from emocause.eval.scores import score
from emocause.eval.shown import shown_lines
from emocause.eval.tables import table
from emocause.pipeline import api

BARS = (0.2, 0.3, 0.35, 0.4, 0.45, 0.5, 0.6, 0.7, 0.8)


def as_shown(prediction: Conversation, bar: float) -> Conversation:
    lines = shown_lines(prediction, bar)
    utterances = tuple(replace(line.utterance, emotion=line.emotion) for line in lines)
    pairs = tuple(Pair(line.utterance.id, str(line.emotion), c.utterance.id) for line in lines for c in line.causes)
    return replace(prediction, utterances=utterances, pairs=pairs, spans=None)


def without_neutral(tally: Tally) -> Tally:
    kept = [at for at, label in enumerate(tally.labels) if label != NEUTRAL]
    return Tally([tally.labels[at] for at in kept], tally.counts[:, kept])


def figures(gold: Sequence[Conversation], predictions: Sequence[Conversation]) -> list[str]:
    """Precision, recall and F1 of the emotions other than neutral, then of the pairs, each pooled over emotions."""
    tallies = score(gold, predictions, subtask=2).tallies
    pooled = without_neutral(tallies["emotion"]).micro, tallies["pairs"].micro
    return [f"{value:.2f}" for found in pooled for value in (found.precision, found.recall, found.f1)]


@common.command
@click.argument("corpus", type=common.PATH)
@click.option("--model", type=common.PATH, help="[default: the ready model]")
@click.option("--split", help="[default: test where there is one, else everything]")
def main(corpus: Path, model: Path | None, split: str | None) -> None:
    """Predict CORPUS, which has gold emotions and causes, and print a table for the manual."""
    predictions = api.Predictor(model).predict_file(corpus, split)
    predicted_splits = splits(predictions)
    gold = [c for c in api.read(corpus) if c.split in predicted_splits]
    rows = [[f"shown, from {bar}", *figures(gold, [as_shown(c, bar) for c in predictions])] for bar in BARS]
    rows.append(["the official JSON", *figures(gold, predictions)])
    click.echo(table(["", "emotions: precision", "recall", "F1", "pairs: precision", "recall", "F1"], rows))


if __name__ == "__main__":
    main()
