"""Download the ready model's corpora, and write the files that `make ready` tunes and fits it on."""

import random
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import click

from emocause.cli import common
from emocause.data import official
from emocause.data.corpora import single_lines
from emocause.data.corpora.reccon import fetch_reccon
from emocause.data.corpus import Conversation
from emocause.data.readers import read_corpus
from emocause.data.rewriting import rewritten
from emocause.runtime.files import write_file

GOEMOTIONS_LINES, XED_LINES = 1100, 450  # of each emotion, at most
IDIOM_COPIES = 4  # they go against all else that the model learns, and it takes them in slowly
DEV_STYLES = ("dry", "chat", "recognised")


def _write(path: Path, conversations: Sequence[Conversation]) -> None:
    write_file(path, official.dumps(conversations, subtask=2, gold=True))


@common.command
@click.argument("ecf", type=common.PATH)
@click.argument("folder", type=common.PATH)
@click.option("--from", "mirror", help="A folder or URL with reccon/, goemotions/ and xed/ below it.")
def main(ecf: Path, folder: Path, mirror: str | None) -> None:
    """ECF is a folder from fetch-ecf."""
    _, valid, _ = fetch_reccon(folder / "reccon", mirror and f"{mirror}/reccon")
    rng = random.Random(0)
    lines = single_lines.capped(
        single_lines.goemotions(folder / "goemotions", mirror and f"{mirror}/goemotions"), GOEMOTIONS_LINES, rng
    )
    lines += single_lines.capped(single_lines.xed(folder / "xed", mirror and f"{mirror}/xed"), XED_LINES, rng)
    _write(folder / "lines.json", single_lines.as_conversations(lines, "lines", rng))
    for name, copies in (("statements", 1), ("idioms", IDIOM_COPIES)):
        lines = single_lines.written_for_the_project(name) * copies
        _write(folder / f"{name}.json", single_lines.as_conversations(lines, name, rng))

    # One rewritten copy of each conversation, so that calibration and thresholds hold for other transcribers too.
    dev = read_corpus([ecf / "Subtask_2_dev.json", valid])
    styles = [DEV_STYLES[at % len(DEV_STYLES)] for at in range(len(dev))]
    _write(
        folder / "rewritten.json", [replace(rewritten(c, style), id=f"{c.id}-{style}") for c, style in zip(dev, styles)]
    )


if __name__ == "__main__":
    main()
