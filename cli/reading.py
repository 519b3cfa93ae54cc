"""The options of every command that reads a corpus. They arrive as the keys of `ReadOptions`."""

from collections.abc import Callable

import click


def reading_options(function: Callable[..., None]) -> Callable[..., None]:
    options = [
        click.option("--encoding", default="utf-8", help="Of the corpus files."),
        click.option(
            "--pause",
            type=click.FloatRange(0),
            default=10.0,
            help="Seconds of silence that end a conversation, in a recording with no conversation ids.",
        ),
    ]
    for option in reversed(options):
        function = option(function)
    return function
