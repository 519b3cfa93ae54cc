"""The whole job, in all three modalities, on the bundled sample: `python -m emocause.cli.demo [FOLDER]`."""

import shlex
from importlib.resources import files
from pathlib import Path
from types import ModuleType

import click

from emocause.cli import common, extract_features, fit_stages, predict_pairs, score_pairs

SAMPLE = Path(str(files("emocause.data") / "sample" / "dialogues.csv"))


@common.resumable_command
@click.argument("folder", type=common.PATH, default="runs/demo")
def main(folder: Path) -> None:
    """Extract, fit, predict and score the bundled sample in FOLDER."""
    index, model, predictions = folder / "features.h5", folder / "model", folder / "predictions.json"
    steps: list[tuple[ModuleType, list[str | Path]]] = [
        (extract_features, [SAMPLE, "-o", index]),
        (fit_stages, [index, "-o", model]),
        (predict_pairs, ["--model", model, index, "-o", predictions]),
        (predict_pairs, ["--model", model, index, "-o", folder / "report.html"]),
        (score_pairs, [index, predictions]),
    ]
    for module, arguments in steps:
        name, words = module.__name__.rpartition(".")[2].replace("_", "-"), list(map(str, arguments))
        click.echo(f"\n$ {name} {shlex.join(words)}", err=True)
        if status := module.main.main(words, name, standalone_mode=False):
            raise SystemExit(status)
    click.echo(
        f"\nOpen {folder / 'report.html'}. The sample is model-labelled and its media is made from the labels, "
        "so these scores show only that the job runs."
    )


if __name__ == "__main__":
    main()
