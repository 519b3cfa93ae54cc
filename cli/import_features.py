from typing import Any

import click

from emocause.cli import common


@common.command
@common.features
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=common.PATH)
@click.option("--name", required=True, help="The store's name, for fit-stages --use.")
@click.option("--modality", required=True, type=click.Choice(["text", "audio", "video"]))
@click.option("--overwrite", is_flag=True, help="Allow replacing a store that holds other features.")
def main(**options: Any) -> None:
    """Make a store of features that were made elsewhere.

    FILE is an .npz or HDF5 file whose arrays are named split/conversation/utterance or after their clips, a folder of
    .npy files or a text table named likewise, or one array with a row for each utterance, in the index's order.
    """
    from emocause.pipeline.import_features import import_features

    click.echo(import_features(**options))
