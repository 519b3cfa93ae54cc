from typing import Any

import click

from emocause.pipeline.commands import common


@common.command
@common.features
@click.option("-o", "--output", type=common.PATH, default="model", help="The model folder.")
@click.option("--system", type=click.Choice(["joint", "utterance", "bilstm", "bilstm-crf", "petkaz"]), default="joint")
@click.option("--use", multiple=True, metavar="STORE", help="[default: text, audio and video, where they exist]")
@common.train_on
@common.seed
@click.option("--epochs", type=click.IntRange(1), help="For every stage.  [default: the system's own]")
@click.option("--members", type=click.IntRange(1), default=3, help="Networks that joint averages for each store.")
@click.option("--paper-settings", is_flag=True, help="The widths and schedule of the paper's own code.")
@common.device
def main(**options: Any) -> None:
    """Fit the emotion, candidate-cause and pairing stages from the HDF5 files alone."""
    from emocause.eval.tables import by_stage
    from emocause.train.fit import fit

    click.echo(by_stage(fit(**options), "dev"))
