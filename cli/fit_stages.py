from typing import Any

import click

from emocause.cli import common


@common.resumable_command
@common.features
@click.option("-o", "--output", type=common.PATH, default="model", help="The model folder.")
@common.system
@click.option("--use", multiple=True, metavar="STORE", help="[default: text, audio and video, where they exist]")
@common.train_on
@common.seed
@common.epochs
@click.option("--members", type=click.IntRange(1), help="Networks that joint averages for each store.  [default: 3]")
@click.option(
    "--set",
    "settings",
    type=common.Assignment(),
    callback=common.as_mapping,
    multiple=True,
    help="Change a setting of the system, as in learning_rate=3e-4. A wrong name lists them all.",
)
@common.paper_settings
@common.device
def main(**options: Any) -> None:
    """Fit the emotion, candidate-cause and pairing stages from the HDF5 files alone."""
    from emocause.eval.tables import by_stage
    from emocause.train.fit import fit

    click.echo(by_stage(fit(**options), "dev"))
