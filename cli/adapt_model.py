from typing import Any

import click

from emocause.cli import common
from emocause.cli.reading import reading_options


@common.command
@click.argument("corpus", nargs=-1, required=True, metavar="[SPLIT=]CORPUS...")
@click.option("-o", "--output", type=common.PATH, required=True, help="The model folder to write.")
@click.option("--model", type=common.PATH, help="The model to start from.  [default: the ready model]")
@click.option(
    "--train-on", multiple=True, metavar="SPLIT", help="Splits to learn from.  [default: all but test and official]"
)
@common.media
@common.seed
@common.device
@common.precision
@reading_options
def main(**options: Any) -> None:
    """Teach a model your own conversations, from a few labels.

    CORPUS is any labelled or partly labelled corpus, such as a table from predict-pairs that you have corrected. Its
    emotions may have new names.
    """
    from emocause.pipeline.adapt_model import adapt_model

    click.echo(adapt_model(**options))
