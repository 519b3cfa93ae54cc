"""`adapt-model` on a few of RECCON's conversations, beside the model that it starts from and a fit from scratch."""

import random
import tempfile
from pathlib import Path

import click

from emocause.cli import common
from emocause.data import official
from emocause.eval.tables import table
from emocause.pipeline import api

SIZES = (10, 50, 200)
DRAWS = 3


@common.command
@click.argument("reccon", type=common.PATH)
@click.option("--model", type=common.PATH, required=True, help="One of the default text store, not trained on RECCON.")
@click.option("--split", type=click.Choice(["dev", "test"]), default="dev")
def main(reccon: Path, model: Path, split: str) -> None:
    """Weighted pair F1 for three separate draws of each size. RECCON is a folder with its published files."""
    corpus = api.read(reccon)
    train = [c for c in corpus if c.split == "train"]
    random.Random(1).shuffle(train)
    with tempfile.TemporaryDirectory() as name:
        scored, drawn, index, fitted = (Path(name, file) for file in ("test.json", "train.json", "f.h5", "model"))
        scored.write_text(official.dumps([c for c in corpus if c.split == split], 1, gold=True), "utf-8")
        api.extract(scored, index)

        def pair_f1(folder: Path) -> str:
            predictions = api.Predictor(folder).predict_file(index, "test")
            return f"{api.score(index, predictions, subtask=2).to_dict()['weighted_f1']:.3f}"

        lines = [["0", pair_f1(model), ""]]
        for size in SIZES:
            adapted, from_scratch = [], []
            for draw in range(DRAWS):
                drawn.write_text(official.dumps(train[draw * size :][:size], 1, gold=True), "utf-8")
                api.extract(drawn, index)
                adapted.append(pair_f1(api.adapt_model(index, fitted, model=model)))
                api.fit(index, fitted)
                from_scratch.append(pair_f1(fitted))
            lines.append([str(size), ", ".join(adapted), ", ".join(from_scratch)])
    click.echo(table(["conversations", "adapt-model", "fit-stages"], lines))


if __name__ == "__main__":
    main()
