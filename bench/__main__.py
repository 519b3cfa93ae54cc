from pathlib import Path

import click

from bench import commands
from bench.extraction import Case, compare, compare_decoding
from bench.inputs import long_recording, meld_like_clips, random_checkpoint, typical_lengths
from bench.measure import apart, matrix_rate
from emocause.data.corpus import rows
from emocause.data.readers import read_corpus
from emocause.eval.tables import table
from emocause.extract.catalogue import DEFAULTS, make_recipe

ENCODERS = ("text", "wavlm", "whisper", "mvitv2", "dinov2")
CASES = (*ENCODERS, "decoding", "training", "width", "tenfold", "episode")
CLIPS = 12
EPISODE_SECONDS = 22 * 60
SCRATCH = Path("runs/bench")
PATH = click.Path(exists=True, path_type=Path)


def _case(name: str, lines: list[str], clips: list[str]) -> Case:
    if name == "text":
        return Case("roberta-base, alone", make_recipe("text", DEFAULTS["text"], "lastresort"), lines[::14], 14, 10)
    if name == "whisper":
        return Case("whisper-small", make_recipe("audio", DEFAULTS["audio"]), clips, 20, 20)
    if name == "dinov2":
        return Case("dinov2-small", make_recipe("video", DEFAULTS["video"]), clips, 5, 3)
    folder = str(apart(random_checkpoint, name, SCRATCH))
    if name == "wavlm":
        return Case("WavLM-base", make_recipe("audio", folder, "lastresort"), clips, 20, 4)
    return Case("MViTv2-S", make_recipe("video", folder, "lastresort"), clips, 5, 4)


@click.command(context_settings={"show_default": True})
@click.argument("only", nargs=-1, type=click.Choice(CASES))
@click.option("--corpus", type=PATH, required=True, help="A folder from fetch-ecf.")
@click.option(
    "--footage", type=PATH, default="data/sample/clips/kitchen.mp4", help="A real video with sound is fairer."
)
@click.option("--device", type=click.Choice(["cpu", "cuda"]), default="cpu", help="cuda also checks against the CPU.")
def main(only: tuple[str, ...], corpus: Path, footage: Path, device: str) -> None:
    """Time emocause beside the loops that people write. Once the models are cached it needs no network."""
    chosen, conversations = only or CASES, read_corpus([corpus])
    lines = [u.text for _, u in rows(conversations)]
    clips = list(map(str, meld_like_clips(footage, typical_lengths(conversations, CLIPS), SCRATCH)))
    rate = apart(matrix_rate, device)
    print(f"Footage: {footage}. Matrix products peak at {rate / 1e9:,.0f} GFLOP/s.", flush=True)
    compared = [
        line for name in ENCODERS if name in chosen for line in compare(_case(name, lines, clips), device, rate)
    ]
    compared += compare_decoding(_case("dinov2", lines, clips)) if "decoding" in chosen else []
    if compared:
        print(table(["work", "by", "ms each", "peak MB", "we are faster by", "goal"], compared), flush=True)
    whole = commands.training(corpus, device) if "training" in chosen else []
    whole += commands.width(conversations, device) if "width" in chosen else []
    whole += commands.tenfold(conversations, device) if "tenfold" in chosen else []
    if "episode" in chosen:
        recording = long_recording(Path(clips[-1]), EPISODE_SECONDS, SCRATCH / "episode.mp4")
        whole += commands.episode(recording, EPISODE_SECONDS, device)
    if whole:
        print(table(["command", "seconds", "peak MB"], whole))


if __name__ == "__main__":
    main()
