from pathlib import Path
from typing import Any

import click

from emocause.cli import common
from emocause.cli.reading import reading_options


@common.command
@click.argument("source", metavar="INPUT", type=common.PATH)
@click.option(
    "--model", type=common.PATH, help="A folder from fit-stages.  [default: the ready model for English text]"
)
@click.option("--split", help="[default: test where there is one, else everything]")
@click.option("--subtask", type=click.IntRange(1, 2), help="1 gives cause spans.  [default: 2; both in a zip]")
@click.option("-o", "--output", type=common.PATH, help="Ends in .json, .zip, .csv, .html or .txt.")
@common.media
@common.device
@common.precision
@common.max_failures
@reading_options
def main(
    source: Path,
    model: Path | None,
    subtask: int | None,
    output: Path | None,
    device: str,
    precision: str,
    **options: Any,
) -> None:
    """Find the emotions in conversations, and their causes.

    INPUT is a features.h5, or any corpus file. With no -o the result is printed: as the official JSON for
    a .h5 or .json INPUT, else as text.
    """
    from emocause.pipeline import outputs

    kind = outputs.format_of(output) if output else "json" if source.suffix.lower() in (".h5", ".json") else "txt"
    common.refuse_to_replace(output, source, (model or Path()) / "model.json")
    from emocause.pipeline.prediction import Predictor

    predictions = Predictor(model, device, precision).predict_file(source, **options)
    if output:
        outputs.save_predictions(predictions, output, subtask)
    else:
        click.echo(outputs.render(predictions, kind, subtask), nl=False)
