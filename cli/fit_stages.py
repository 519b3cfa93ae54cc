from typing import Any

import click

from emocause.cli import common


@common.command
@common.features
@click.option("-o", "--output", type=common.PATH, default="model", help="The model folder.")
@click.option("--system", type=common.SYSTEMS, default="joint")
@click.option("--use", multiple=True, metavar="STORE", help="[default: text, audio and video, where they exist]")
@common.train_on
@common.seed
@common.epochs
@click.option("--members", type=click.IntRange(1), default=3, help="Networks that joint averages for each store.")
@common.paper_settings
@common.device
def main(**options: Any) -> None:
    """Fit the emotion, candidate-cause and pairing stages from the HDF5 files alone."""
    from emocause.eval.tables import by_stage
    from emocause.train.fit import fit

    click.echo(by_stage(fit(**options), "dev"))
