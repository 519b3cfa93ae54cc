from typing import Any

import click

from emocause.cli import common


@common.command
@common.features
@click.option("-o", "--output", type=common.PATH, default="encoder", help="The folder to write.")
@click.option("--encoder", default="FacebookAI/roberta-base", help="A hub id or folder.")
@click.option(
    "--mode",
    type=click.Choice(["stages", "utterance"]),
    default="stages",
    help="In context with the stage heads, or as a classifier of single utterances.",
)
@click.option("--layers", type=click.IntRange(1), help="How many to tune, from the top.  [default: 7 of 12, 14 of 24]")
@click.option("--epochs", type=click.IntRange(1), default=3)
@click.option("--learning-rate", type=click.FloatRange(0, min_open=True), default=3e-5)
@click.option("--batch-size", type=click.IntRange(1), default=8, help="In conversations.")
@common.train_on
@common.seed
@common.device
@common.precision
def main(**options: Any) -> None:
    """Fine-tune a text encoder on an index's labels. Run it again to resume.

    Afterwards: extract-features --modality text --encoder FOLDER --name tuned
    """
    from emocause.pipeline.tuning.encoder import tune_encoder

    click.echo(tune_encoder(**options))
