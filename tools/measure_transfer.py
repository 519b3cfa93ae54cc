"""A model on ECF, on ECF as others would have transcribed it, on RECCON, and on plain statements."""

import csv
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import click

from emocause.cli import common
from emocause.data import official
from emocause.data.corpus import Conversation
from emocause.data.rewriting import STYLES, rewritten
from emocause.eval.scores import score
from emocause.eval.shown import shown_lines
from emocause.eval.tables import table
from emocause.pipeline import api

STATEMENTS = Path(__file__).parents[1] / "tests" / "statements"
HEADER = ["conversations", "emotion", "pairs", "strict spans", "proportional spans", "given emotions, macro F1"]


def predicted(model: api.Predictor, gold: Sequence[Conversation], given_emotions: bool = False) -> list[Conversation]:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "corpus.json")
        file.write_text(official.dumps(gold, subtask=2, gold=True), "utf-8")
        return model.predict_file(file, given_emotions=given_emotions)


def figures(model: api.Predictor, gold: Sequence[Conversation], with_given: bool = False) -> list[str]:
    found = predicted(model, gold)
    tallies = score(gold, found, 2).tallies | (score(gold, found, 1).tallies if any(c.spans for c in gold) else {})
    cells = [
        f"{tallies[name].weighted.f1:.3f}" if name in tallies else ""
        for name in ("emotion", "pairs", "strict", "proportional")
    ]
    given = score(gold, predicted(model, gold, True), 2).to_dict() if with_given else None
    return [*cells, f"{given['entailment_macro_f1']:.3f}" if given else ""]


def statements(model: api.Predictor, split: str) -> str:
    """Each alone, and judged by the emotion that people are shown."""
    right = defaultdict(list)
    with (STATEMENTS / f"{split}.csv").open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            (line,) = shown_lines(model.predict([("Ana", row["text"])]))
            for group in ("all", row["emotion"]):
                right[group].append(line.emotion == row["emotion"])
    groups = sorted(right)
    return table(["plain statements", *groups], [["right", *(f"{sum(right[g])}/{len(right[g])}" for g in groups)]])


@common.command
@click.argument("ecf", type=common.PATH)
@click.argument("reccon", type=common.PATH)
@click.option("--model", type=common.PATH, help="[default: the ready model]")
@click.option("--split", type=click.Choice(["dev", "test"]), default="dev", help="Choose on dev, and score test once.")
@click.option("--style", "styles", type=click.Choice(list(STYLES)), multiple=True, default=list(STYLES))
def main(ecf: Path, reccon: Path, model: Path | None, split: str, styles: Sequence[str]) -> None:
    """ECF is a folder from fetch-ecf, and RECCON one with its published files."""
    predictor = api.Predictor(model)
    friends, daily = ([c for c in api.read(folder) if c.split == split] for folder in (ecf, reccon))
    lines = [["ECF", *figures(predictor, friends)]]
    lines += [[f"ECF, {style}", *figures(predictor, [rewritten(c, style) for c in friends])] for style in styles]
    lines.append(["RECCON", *figures(predictor, daily, with_given=True)])
    click.echo(f"{table(HEADER, lines)}\n\n{statements(predictor, split)}")


if __name__ == "__main__":
    main()
