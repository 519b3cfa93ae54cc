from pathlib import Path
from typing import Any

import click

from emocause.cli import common


@common.resumable_command
@common.features
@click.option("-o", "--output", type=common.PATH, default="labeller", help="The folder to write.")
@click.option("--model", default="google/flan-t5-base", help="A hub id or folder.")
@click.option(
    "--folds",
    type=click.IntRange(1),
    default=2,
    help="Adapters, each tuned without one fold. 1 tunes one on all rows.",
)
@click.option("--epochs", type=click.IntRange(1), default=1)
@click.option("--learning-rate", type=click.FloatRange(0, min_open=True), default=1e-3)
@click.option("--batch-size", type=click.IntRange(1), default=16)
@click.option("--export", type=common.PATH, help="Tune nothing; write the JSON Lines that hosted fine-tuning takes.")
@common.train_on
@common.seed
@common.device
@common.precision
def main(export: Path | None, **options: Any) -> None:
    """Fine-tune a language model, with LoRA, to name emotions. Run it again to resume.

    Afterwards: label-emotions FEATURES --model FOLDER
    """
    from emocause.pipeline.tuning.labeller import export_chat, tune_labeller

    common.check_suffix(export, ".jsonl")
    click.echo(export_chat(options["features"], export, options["train_on"]) if export else tune_labeller(**options))
