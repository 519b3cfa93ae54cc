from collections.abc import Callable
from typing import Any

import click

from emocause.cli import common
from emocause.cli.reading import reading_options


def extraction_options(function: Callable[..., None]) -> Callable[..., None]:
    """What to extract, which submit-slurm takes too."""
    options: list[Callable[..., Any]] = [
        click.argument("corpus", nargs=-1, metavar="[[SPLIT=]CORPUS]..."),
        click.option(
            "-o",
            "--output",
            type=common.PATH,
            default="features.h5",
            help="The index. Stores stand beside it.",
        ),
        common.media,
        click.option(
            "--modality",
            "modalities",
            multiple=True,
            type=click.Choice(["text", "audio", "video"]),
            help="[default: every one that has input]",
        ),
        click.option("--encoder", help='A hub id, a folder, "prosody" or "raw".'),
        click.option("--name", help="The store's name.  [default: the modality, after any preset]"),
        click.option("--preset", help="A paper's encoders and pooling, such as lastresort or petkaz."),
        click.option("--decoder", type=click.Choice(["av", "decord"]), help="Of video.  [default: av]"),
        common.spelling,
        click.option("--replace", is_flag=True, help="Drop what other files gave to the splits that CORPUS has."),
        common.overwrite,
        common.precision,
        common.max_failures,
        reading_options,
    ]
    for option in reversed(options):
        function = option(function)
    return function


@common.resumable_command
@extraction_options
@click.option("--shard", metavar="I/N", help="Do one part of the work, counted from 0. A run without it merges.")
@click.option("--prepare", is_flag=True, help="Only write the index and fetch the weights.")
@click.option("--dry-run", is_flag=True, help="Only say what would be done.")
@common.device
def main(**options: Any) -> None:
    """Turn a corpus and its clips into one HDF5 store for each modality.

    CORPUS is a table, a transcript, captions, a chat, a recording, or a folder of them. A new file adds to the
    index, and one that it knows updates its own conversations. Leave it out to carry on with what the index remembers.
    """
    from emocause.pipeline.extract_features import extract

    extract(**options)
