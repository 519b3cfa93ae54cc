import os
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import click

from bench import commands, delivery, interfaces, speech
from bench.extraction import HEADER, Case, compare, compare_decoding
from bench.inputs import FOOTAGE, PATH, long_recording, meld_like_clips, typical_lengths
from bench.measure import apart, busy_core, matrix_rate
from bench.random_models import random_checkpoint
from emocause.data.corpus import rows
from emocause.data.readers import read_corpus
from emocause.eval.tables import table
from emocause.extract.catalogue import DEFAULTS, make_recipe

ENCODERS = ("text", "wavlm", "whisper", "mvitv2", "dinov2")
COMMANDS = ("training", "tuning", "width", "tenfold")
CASES = (*ENCODERS, "decoding", "delivery", "speech", "interfaces", *COMMANDS, "episode")
RIVALS = ("plain loop", "PyTorch", "OpenVINO", "ONNX Runtime", "torch.compile")
TEXT_RIVALS = (*RIVALS, "CTranslate2", "CTranslate2, int8", "sentence-transformers")
AS_A_LAPTOP = {"ONEDNN_MAX_CPU_ISA": "AVX2", "ATEN_CPU_CAPABILITY": "avx2", "MKL_ENABLE_INSTRUCTIONS": "AVX2"}
AS_A_LAPTOP |= {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": ""}
CLIPS = 12
EPISODE_SECONDS = 22 * 60
SCRATCH = Path("runs/bench")


def _case(name: str, lines: list[str], clips: list[str]) -> Case:
    if name == "text":
        recipe = make_recipe("text", DEFAULTS["text"], "lastresort")
        return Case("roberta-base, alone", recipe, lines[::14], 5, TEXT_RIVALS, rival_repeats=2)
    if name == "whisper":
        return Case("whisper-small", make_recipe("audio", DEFAULTS["audio"]), clips, 20, RIVALS)
    if name == "dinov2":
        return Case("dinov2-small", make_recipe("video", DEFAULTS["video"]), clips, 5, RIVALS)
    folder = str(apart(random_checkpoint, name, SCRATCH))
    if name == "wavlm":
        return Case("WavLM-base", make_recipe("audio", folder, "lastresort"), clips, 20, ["plain loop"])
    return Case("MViTv2-S", make_recipe("video", folder, "lastresort"), clips, 5, ["plain loop"])


@click.command(context_settings={"show_default": True})
@click.argument("only", nargs=-1, type=click.Choice(CASES))
@click.option("--corpus", type=PATH, required=True, help="A folder from fetch-ecf.")
@click.option("--footage", type=PATH, default=FOOTAGE, help="A real video with sound is fairer.")
@click.option("--rival", "rivals", multiple=True, type=click.Choice([*TEXT_RIVALS, "none"]), help="[default: all]")
@click.option(
    "--cpu",
    type=click.Choice(["as it is", "laptop", "busy"]),
    default="as it is",
    help="laptop holds every library to AVX2, with no bf16 or VNNI. busy runs a process that takes a core.",
)
def main(only: tuple[str, ...], corpus: Path, footage: Path, rivals: tuple[str, ...], cpu: str) -> None:
    """Time emocause beside its rivals, on the CPU. Once the models are cached it needs no network."""
    os.environ.update(AS_A_LAPTOP if cpu == "laptop" else {})
    chosen, conversations = only or CASES, read_corpus([corpus])
    lines = [u.text for _, u in rows(conversations)]
    # Made apart, or this process's peak memory would pass on to every command that it starts.
    clips = list(map(str, apart(meld_like_clips, footage, typical_lengths(conversations, CLIPS), SCRATCH)))
    rate = apart(matrix_rate, "cpu")
    print(f"Footage: {footage}. Matrix products peak at {rate / 1e9:,.0f} GFLOP/s.", flush=True)
    compared = []
    with busy_core() if cpu == "busy" else nullcontext():
        for case in (_case(name, lines, clips) for name in ENCODERS if name in chosen):
            asked = [name for name in case.rivals if name in rivals or not rivals]
            compared += compare(replace(case, rivals=asked), "cpu")
    if "decoding" in chosen:
        compared += compare_decoding(_case("dinov2", lines, clips))
    if compared:
        print(table(HEADER, compared), flush=True)
    if "delivery" in chosen:
        print(table(delivery.HEADER, delivery.delivery()), flush=True)
    if "speech" in chosen:
        print(table(speech.HEADER, speech.speech()), flush=True)
    if "interfaces" in chosen:
        print(table(interfaces.HEADER, interfaces.interfaces(conversations)), flush=True)
    whole = []
    for name in COMMANDS:
        if name in chosen:
            whole += getattr(commands, name)(conversations)
    if "episode" in chosen:
        recording = long_recording(Path(clips[-1]), EPISODE_SECONDS, SCRATCH / "episode.mp4")
        whole += commands.episode(recording, EPISODE_SECONDS)
    if whole:
        print(table(["command", "seconds", "peak MB"], whole))


if __name__ == "__main__":
    main()
