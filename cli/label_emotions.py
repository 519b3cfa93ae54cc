from typing import Any

import click

from emocause.cli import common


@common.resumable_command
@common.features
@click.option(
    "--model",
    help="A hub id, a folder, the output of tune-labeller, or a name that the endpoint serves."
    "  [default: google/flan-t5-base, run locally]",
)
@click.option("--few-shot", is_flag=True, help="Show one training example of each emotion.")
@click.option("--endpoint", metavar="URL", help="An OpenAI-compatible base URL. The key is read from OPENAI_API_KEY.")
@click.option("--workers", type=click.IntRange(1, 256), default=8, help="Requests to the endpoint at once.")
@click.option("--name", default="labels", help="The store's name.")
@click.option("--split", multiple=True, help="Label only these splits.  [default: all]")
@common.overwrite
@common.max_failures
@common.device
@common.precision
def main(**options: Any) -> None:
    """Ask a language model for each utterance's emotion, given the one before it. Run it again to resume."""
    from emocause.pipeline.label_emotions import label_emotions

    label_emotions(**options)
