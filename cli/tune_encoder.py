from typing import Any

import click

from emocause.cli import common


def _shares(context: click.Context, parameter: click.Parameter, given: tuple[tuple[str, str], ...]) -> dict[str, float]:
    return {split: click.FloatRange(0, 1, min_open=True)(share, parameter, context) for split, share in given}


@common.resumable_command
@common.features
@click.option("-o", "--output", type=common.PATH, default="encoder", help="The folder to write.")
@click.option(
    "--encoder", default="FacebookAI/roberta-base", help="A hub id, a folder, or an adapter to carry on from."
)
@click.option(
    "--mode",
    type=click.Choice(["stages", "utterance"]),
    default="stages",
    help="In context with the stage heads, or as a classifier of single utterances.",
)
@click.option("--layers", type=click.IntRange(1), help="How many to tune, from the top.  [default: 7 of 12, 14 of 24]")
@click.option("--top-layer", type=click.IntRange(1), help="Leave out the layers above this one.")
@click.option(
    "--rank", type=click.IntRange(0), default=0, help="Tune and save only a low-rank adapter. 0 tunes whole layers."
)
@click.option("--epochs", type=click.IntRange(1), default=3)
@click.option("--learning-rate", type=click.FloatRange(0, min_open=True), help="[default: 3e-5, or 3e-4 with --rank]")
@click.option("--batch-size", type=click.IntRange(1), default=8, help="In conversations.")
@common.train_on
@click.option(
    "--share",
    "shares",
    type=common.Assignment(),
    multiple=True,
    metavar="SPLIT=SHARE",
    callback=_shares,
    help="Take only this share of a split in each epoch, drawn afresh.",
)
@common.spelling
@common.seed
@common.device
@common.precision
def main(**options: Any) -> None:
    """Fine-tune a text encoder on an index's labels. Run it again to resume.

    Afterwards: extract-features --modality text --encoder FOLDER --name tuned
    """
    from emocause.pipeline.tuning.encoder import tune_encoder

    click.echo(tune_encoder(**options))
