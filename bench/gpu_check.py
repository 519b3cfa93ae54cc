"""`make gpu-check`: every command on the GPU, held to the CPU's results, and our speed beside the rival's.

It needs no network, and no corpus or footage of yours.
"""

import os
import shutil
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

import click
import numpy as np

from bench.extraction import HEADER, TOLERANCE, Case, compare, worst_cosine
from bench.inputs import FOOTAGE, PATH, copies, meld_like_clips
from bench.measure import apart
from bench.random_models import random_checkpoint
from emocause.cli.demo import SAMPLE
from emocause.data.corpus import Conversation, rows
from emocause.data.readers import read_corpus
from emocause.eval.tables import table
from emocause.extract.catalogue import make_recipe
from emocause.train.systems import SYSTEMS

SCRATCH = Path("runs/gpu-check")
KINDS = {"text": "roberta", "audio": "whisper", "video": "dinov2", "labels": "gpt2"}
CLIP_SECONDS = (0.7, 1.3, 1.8, 2.3, 2.8, 3.6, 4.8, 7.9)  # about ECF's spread


def _random_checkpoints(lines: Sequence[str]) -> dict[str, str]:
    shutil.rmtree(SCRATCH / "models", ignore_errors=True)  # whose tokenizer may have learnt from other lines
    return {name: str(random_checkpoint(kind, SCRATCH / "models", lines).absolute()) for name, kind in KINDS.items()}


def check_commands(models: Mapping[str, str], device: str, conversations: int) -> list[list[str]]:
    """What differs from the CPU's result, and whether that is fine."""
    from emocause.pipeline import api
    from emocause.pipeline.label_emotions import label_emotions
    from emocause.pipeline.tuning.encoder import tune_encoder
    from emocause.pipeline.tuning.labeller import tune_labeller

    folder = SCRATCH / "run"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    index, corpus, lines = folder / "features.h5", _part_of_the_sample(folder, conversations), []

    def note(what: str, difference: float, limit: float) -> None:
        lines.append([what, f"{difference:.1e}", "fine" if difference <= limit else "OUT OF TOLERANCE"])

    for modality in ("text", "audio", "video"):
        found = {}
        extract = partial(api.extract, corpus, index, modalities=[modality], encoder=models[modality], overwrite=True)
        for name, place, precision in (("cpu", "cpu", "fp32"), ("fp32", device, "fp32"), (modality, device, "auto")):
            extract(name=name, device=place, precision=precision)
            found[name] = api.open_features(index, name).values
        note(f"{modality} in fp32", np.abs(found["cpu"] - found["fp32"]).max(), 1e-3)
        note(f"{modality} by default: 1 − worst cosine", 1 - worst_cosine(found["cpu"], found[modality]), 1 - TOLERANCE)

    def check_predictions(model: Path) -> None:
        sides = (api.Predictor(model, place).predict_file(index) for place in ("cpu", device))
        here, there = (np.array([list((u.probabilities or {}).values()) for _, u in rows(side)]) for side in sides)
        note(f"predictions of {model.name}", np.abs(here - there).max(), 2e-3)

    for system in SYSTEMS:
        api.fit(index, folder / system, system=system, epochs=3, device=device)
        check_predictions(folder / system)
    check_predictions(api.adapt_model(index, folder / "adapted", model=folder / "joint", device=device))
    for name, rank in (("whole", 0), ("adapter", 4)):
        tuned = tune_encoder(index, folder / name, encoder=models["text"], rank=rank, epochs=1, device=device)
        api.extract((), index, modalities=["text"], encoder=str(tuned), name=name, device=device)
        api.fit(index, folder / f"tuned-{name}", use=[name], epochs=1, device=device)
        check_predictions(folder / f"tuned-{name}")
    labeller = str(tune_labeller(index, folder / "labeller", model=models["labels"], device=device))
    for name, place in (("labels-here", "cpu"), ("labels-there", device)):
        label_emotions(index, model=labeller, name=name, device=place, precision="fp32")
    here, there = (api.open_features(index, name).values for name in ("labels-here", "labels-there"))
    note("a tuned labeller's log probabilities", np.abs(here - there).max(), 2e-3)
    return lines


def _part_of_the_sample(folder: Path, conversations: int) -> Path:
    header, *lines = SAMPLE.read_text("utf-8").replace(",clips/", f",{SAMPLE.parent}/clips/").splitlines()
    kept = {c.id for c in read_corpus(SAMPLE)[:conversations]}
    (folder / "talks.csv").write_text("\n".join([header, *(x for x in lines if x.split(",")[1] in kept)]), "utf-8")
    return folder / "talks.csv"


def timings(
    models: Mapping[str, str], device: str, count: int, corpus: Sequence[Conversation], footage: Path
) -> list[list[str]]:
    """`count` clips, and the corpus's lines."""
    said = [u.text for _, u in rows(corpus)]
    clips = list(map(str, meld_like_clips(footage, CLIP_SECONDS, SCRATCH)))
    rounds, alone = max(1, count // len(clips)), make_recipe("text", models["text"], "lastresort")
    cases = [
        Case("text in context", make_recipe("text", models["text"]), said, 1, [], conversations=tuple(corpus)),
        Case("text, alone", alone, said, 1, ["sentence-transformers", "DataLoader"]),
        Case("whisper-small", make_recipe("audio", models["audio"]), clips, rounds, ["DataLoader"], rounds),
        Case("dinov2-small", make_recipe("video", models["video"]), clips, rounds, ["DataLoader"], rounds),
    ]
    print(f"{len(said):,} lines, and {rounds * len(clips):,} clips of {footage}.", flush=True)
    return [line for case in cases for line in compare(case, device)]


@click.command(context_settings={"show_default": True})
@click.option("--device", default="cuda", help="cpu tries the check itself.")
@click.option("--conversations", type=click.IntRange(3), default=12, help="Of the sample, to check the commands on.")
@click.option("--clips", type=click.IntRange(0), default=2000, help="To time. 0 only checks.")
@click.option("--corpus", type=PATH, help="Text to time, such as ECF. [default: the sample, 7 lines for each clip]")
@click.option("--footage", type=PATH, default=FOOTAGE, help="A real video with sound is fairer.")
def main(device: str, conversations: int, clips: int, corpus: Path | None, footage: Path) -> None:
    os.environ["HF_HUB_OFFLINE"] = "1"
    sample = read_corpus(SAMPLE)
    talks = read_corpus([corpus]) if corpus else copies(sample, max(1, 7 * clips // len(list(rows(sample)))))
    lines = [u.text for _, u in rows([*sample, *talks])]
    models = apart(_random_checkpoints, lines)
    checked = apart(check_commands, models, device, conversations)  # or its peak would pass on to the timings
    click.echo(table(["against the CPU", "differs by", ""], checked))
    if clips:
        click.echo(table(HEADER, timings(models, device, clips, talks, footage)))
    if any(verdict != "fine" for *_, verdict in checked):
        raise SystemExit("Some results differ from the CPU's.")


if __name__ == "__main__":
    main()
