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
@click.option(
    "--set",
    "settings",
    type=common.Assignment(),
    multiple=True,
    metavar="NAME=VALUE[,VALUE]...",
    help="A setting, or several values to try. It applies to the systems that have it.",
)
@click.option("--baseline", type=click.IntRange(1), default=1, help="The row that the others are tested against.")
@click.option("--seed", "seeds", type=click.IntRange(0), multiple=True, default=[0])
@click.option("--split", help="The split to score.  [default: test where there is one, else dev]")
@common.epochs
@common.paper_settings
@common.device
def main(settings: tuple[tuple[str, str], ...], **options: Any) -> None:
    """Train and score every combination of systems, stores, settings and seeds. Run it again to resume.

    Writes LastResort's Table 1, each row's test against the baseline and, for the stores from label-emotions,
    PetKaz's Table 2.
    """
    from emocause.pipeline.grid.run import run_grid

    sweep: dict[str, list[str]] = {}
    for name, values in settings:
        sweep.setdefault(name, []).extend(value.strip() for value in values.split(","))
    click.echo(run_grid(sweep=sweep, **options), nl=False)
