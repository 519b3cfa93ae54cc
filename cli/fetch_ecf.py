from pathlib import Path

import click

from emocause.cli import common


@common.resumable_command
@click.argument("folder", metavar="DIR", type=common.PATH)
@click.option("--from", "mirror", metavar="URL_OR_FOLDER", help="A copy that holds the published files side by side.")
def main(folder: Path, mirror: str | None) -> None:
    """Download the ECF corpus (GPL-3.0, for research only), check it, and arrange it for extract-features."""
    from emocause.data.corpora.ecf import fetch_ecf

    click.echo(f"{folder}: {', '.join(fetch_ecf(folder, mirror))}")
