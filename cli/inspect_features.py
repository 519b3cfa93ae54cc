import json
from pathlib import Path

import click

from emocause.cli import common
from emocause.runtime.errors import printable


@common.command
@common.features
@click.option("--json", "as_json", is_flag=True, help="Print one object.")
@click.option("--frames", metavar="SPLIT/CONVERSATION/UTTERANCE", help="Draw the 16 frames sampled from this clip.")
@click.option("-o", "--output", type=common.PATH, default="frames.png", help="Where --frames draws.")
def main(features: Path, as_json: bool, frames: str | None, output: Path) -> None:
    """Show the splits, the labels, and each store's recipe, coverage and failed rows."""
    if frames:
        from emocause.data.storage.index import read_index
        from emocause.extract.media.previews import contact_sheet
        from emocause.runtime.files import write_file

        common.check_suffix(output, ".png")
        write_file(output, contact_sheet(read_index(features), frames))
        click.echo(output)
    else:
        from emocause.pipeline.inspect_features import as_text, inspect

        found = inspect(features)
        click.echo(json.dumps(found, indent=1) if as_json else printable(as_text(found)))
