from typing import Any

import click

from emocause.cli import common


@common.resumable_command
@common.features
@click.option("-o", "--output", type=common.PATH, default="grid", help="For the models and the tables.")
@click.option("--system", "systems", type=common.SYSTEMS, multiple=True, help="[default: all]")
@click.option(
    "--use",
    multiple=True,
    metavar="STORE[+STORE]...",
    help="One choice of stores.  [default: each system's own]",
)
@click.option("--seed", "seeds", type=click.IntRange(0), multiple=True, default=[0])
@click.option("--split", help="The split to score.  [default: test where there is one, else dev]")
@common.epochs
@common.paper_settings
@common.device
def main(**options: Any) -> None:
    """Train and score every combination of systems, stores and seeds. Run it again to resume.

    Writes LastResort's Table 1 and, for the stores from label-emotions, PetKaz's Table 2.
    """
    from emocause.pipeline.grid import run_grid

    click.echo(run_grid(**options), nl=False)
