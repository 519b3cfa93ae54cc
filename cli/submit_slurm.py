from typing import Any

import click

from emocause.cli import common
from emocause.cli.extract_features import extraction_options


@common.command
@extraction_options
@click.option("--shards", type=click.IntRange(1), default=4, help="Array tasks for each modality.")
@click.option("--partition", help="For extraction and fitting; with no --gpus, for every job.")
@click.option(
    "--cpu-partition",
    help="For merging, predicting and scoring, which need no GPU.  [default: with --gpus, the cluster's default]",
)
@click.option("--gpus", type=click.IntRange(0), default=0, help="For each extraction task, and for fitting.")
@click.option("--cpus", type=click.IntRange(1), default=4, help="For each task.")
@click.option("--memory", help="For each task, such as 8G.  [default: the cluster's]")
@click.option("--time", default="2:00:00", help="A task that nears this limit saves and requeues itself.")
@click.option("--sbatch", "options", multiple=True, help="Any other option, as in --sbatch=--account=lab.")
@common.system
@common.train_on
def main(**options: Any) -> None:
    """Write the index and fetch the weights here, then submit extraction, merging, fitting, predicting and scoring.

    The model, the predictions and logs/ go beside the index.
    """
    from emocause.pipeline.submit_slurm import Resources, submit

    resources = Resources(**{name: options.pop(name) for name in Resources.__dataclass_fields__})
    for name, job in submit(resources=resources, **options).items():
        click.echo(f"{job} {name}")
