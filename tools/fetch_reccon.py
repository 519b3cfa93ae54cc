from pathlib import Path

import click

from emocause.cli import common
from emocause.data.corpora.reccon import fetch_reccon


@common.command
@click.argument("folder", type=common.PATH)
@click.option("--from", "mirror", help="A folder or URL with reccon/ below it.")
def main(folder: Path, mirror: str | None) -> None:
    """Download RECCON's DailyDialog part (CC BY-NC-SA 4.0), and check it."""
    fetch_reccon(folder, mirror and f"{mirror}/reccon")


if __name__ == "__main__":
    main()
