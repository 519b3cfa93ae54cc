"""The options of every command that reads a corpus. They arrive as the keys of `ReadOptions`."""

from collections.abc import Callable

import click

from emocause.cli.common import Assignment, as_mapping
from emocause.runtime.arguments import USUAL_ENCODING


def reading_options(function: Callable[..., None]) -> Callable[..., None]:
    options = [
        click.option(
            "--format",
            metavar="NAME",
            help="The files' layout, such as captions, transcript, whatsapp or table.  [default: told from each file]",
        ),
        click.option(
            "--column",
            "columns",
            multiple=True,
            metavar="FIELD=NAME",
            type=Assignment(),
            callback=as_mapping,
            help="A table's own name for a field, as in text=body. An empty NAME says that it has none.",
        ),
        click.option(
            "--emotion",
            "emotions",
            multiple=True,
            metavar="OLD=NEW",
            type=Assignment(),
            callback=as_mapping,
            help="Rename a label, as in happiness=joy. An empty NEW leaves those utterances unlabelled.",
        ),
        click.option("--encoding", default=USUAL_ENCODING, help="Of the corpus files."),
        click.option(
            "--pause",
            type=click.FloatRange(0),
            help="Seconds of silence that end a conversation, in a recording with no conversation ids.  "
            "[default: none where speakers are named, 10 in a film or a table, else 30]",
        ),
    ]
    for option in reversed(options):
        function = option(function)
    return function
