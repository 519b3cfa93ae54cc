from pathlib import Path
from typing import Any

import click

from emocause.cli import common
from emocause.cli.reading import reading_options
from emocause.eval.shown import MIN_PROBABILITY


@common.command
@click.argument("source", metavar="INPUT", type=common.PATH)
@click.option(
    "--model", type=common.PATH, help="From fit-stages or adapt-model.  [default: the ready model for English text]"
)
@click.option("--split", help="[default: test where other splits have labels, else everything]")
@click.option("--given-emotions", is_flag=True, help="Keep the emotions that INPUT has, and find only their causes.")
@click.option("--subtask", type=click.IntRange(1, 2), help="1 gives cause spans.  [default: 2; both in a zip]")
@click.option("-o", "--output", type=common.PATH, help="Ends in .json, .zip, .csv, .xlsx, .html or .txt.")
@click.option(
    "--min-probability",
    type=click.FloatRange(0, 1),
    default=MIN_PROBABILITY,
    help="A line whose emotion is less likely is shown as neutral. The official JSON and zip ignore this.",
)
@click.option(
    "--negative",
    multiple=True,
    metavar="EMOTION",
    help="An emotion that the summary counts as negative.  [default: told from their names]",
)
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
    min_probability: float,
    negative: tuple[str, ...],
    device: str,
    precision: str,
    **options: Any,
) -> None:
    """Find the emotions in conversations, and their causes.

    INPUT is a features.h5, any corpus file, a recording, or a folder of them. With no -o the result is printed: as the
    official JSON for a .h5 or .json INPUT, else as text. A folder also gets a summary.
    """
    from emocause.eval.listing import as_text
    from emocause.eval.summary.counting import summarise
    from emocause.eval.summary.text import summary_text
    from emocause.pipeline import outputs

    if output:
        outputs.format_of(output)
        outputs.check_output(output, [source, model] if model else [source])
    from emocause.pipeline.predict_pairs import Predictor

    transcripts = output.parent if output else Path()
    predictions = Predictor(model, device, precision).predict_file(source, transcripts=transcripts, **options)
    if output:
        outputs.save_predictions(predictions, output, subtask, min_probability=min_probability, negative=negative)
    elif source.suffix.lower() in (".h5", ".json"):
        click.echo(outputs.official_json(predictions, subtask), nl=False)
    else:
        click.echo(as_text(predictions, min_probability), nl=False)
    if source.is_dir():
        click.echo(f"\n{summary_text(summarise(predictions, min_probability, negative))}", nl=False)
