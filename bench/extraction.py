"""Our extraction beside the baselines, with the same encoder, layers and input.

Neither side's time includes imports or loading the model. Ours includes starting the decode workers and
writing the store. So that those show at their true share, ours reads the input several times over.
"""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from bench.measure import Timing, apart, count_flops, timed
from emocause.data.corpus import Clip, Conversation, Utterance
from emocause.data.storage.index import Index
from emocause.data.storage.parts import StoreFiles
from emocause.data.storage.preprocessing import PictureSettings
from emocause.data.storage.recipe import Recipe
from emocause.data.storage.store import open_store
from emocause.extract.catalogue import ENCODERS
from emocause.extract.job import Job
from emocause.extract.media.clips import ClipReader
from emocause.runtime.files import file_digest
from emocause.runtime.process import take_over


@dataclass(frozen=True)
class Case:
    title: str
    recipe: Recipe
    inputs: Sequence[str]  # lines of text, or paths of clips
    repeats: int
    target: float


def _corpus(case: Case) -> tuple[Conversation, ...]:
    if case.recipe.modality == "text":
        lines = tuple(Utterance(str(at), text=text) for at, text in enumerate(case.inputs))
    else:
        lines = tuple(Utterance(str(at), clip=Clip(p, digest=file_digest(p))) for at, p in enumerate(case.inputs))
    return (Conversation("test", "all", lines),)


def _repeated(case: Case, folder: str) -> Case:
    """Each repeat of a clip under a name of its own, so that it is opened afresh."""
    if case.recipe.modality == "text":
        return replace(case, inputs=[*case.inputs] * case.repeats)
    links = [Path(folder, f"{copy}-{Path(path).name}") for copy in range(case.repeats) for path in case.inputs]
    for link, path in zip(links, [*case.inputs] * case.repeats):
        link.symlink_to(Path(path).absolute())
    return replace(case, inputs=list(map(str, links)))


def _ours(case: Case, device: str, precision: str = "auto") -> tuple[Timing, float, np.ndarray]:
    """The timing, the FLOPs of one reading of the input, and its features."""
    take_over()
    from emocause.runtime.devices import runtimes

    encoder = ENCODERS[case.recipe.kind](case.recipe)
    loaded, *_ = [encoder.on(runtime) for runtime in runtimes(device, precision)]
    with tempfile.TemporaryDirectory() as folder:
        files = StoreFiles(Index(Path(folder, "features.h5"), _corpus(_repeated(case, folder))), "store")
        timing = timed(Job(files, encoder, device, precision).run)
        store = open_store(files.index, "store")
        assert store.good.all()
        features = store.features(slice(len(case.inputs)))
    given: Sequence[Any] = case.inputs
    if case.recipe.modality != "text":
        read = ClipReader(case.recipe.settings(PictureSettings) if case.recipe.modality == "video" else None)
        given = [read(Clip(path)) for path in case.inputs]
    return timing, count_flops(lambda: loaded.encode(given)), features


def _baseline(case: Case, kind: str, device: str, reduced: bool) -> Timing:
    import torch
    import transformers

    from bench import baselines
    from emocause.runtime.devices import Runtime, native_precision

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    place = torch.device("cuda" if device != "cpu" and torch.cuda.is_available() else "cpu")
    loop = getattr(baselines, kind)(case.recipe, Runtime(place, native_precision(place) if reduced else "fp32"))
    loop(case.inputs[:1])
    return timed(lambda: loop(case.inputs))


def compare(case: Case, device: str, rate: float) -> list[list[str]]:
    """Rows of the table. On a GPU, first check the features against the CPU's."""
    ours, flops, features = apart(_ours, case, device)
    seconds = ours.seconds / case.repeats
    if device != "cpu":
        _check_against_cpu(case, device, features)
    rivals = [
        ("plain loop", case.recipe.modality, False, case.target),
        ("with autocast", case.recipe.modality, True, 1.3),
    ]
    rivals += [("sentence-transformers", "sentences", False, 4)] if case.recipe.modality == "text" else []
    each = 1000 / len(case.inputs)
    lines = [
        [
            case.title,
            "ours",
            f"{seconds * each:.2f}",
            f"{ours.megabytes:.0f}",
            f"{flops / seconds / rate:.0%} of peak",
            "",
        ]
    ]
    for name, kind, reduced, target in rivals:
        theirs = apart(_baseline, case, kind, device, reduced)
        figures = f"{theirs.seconds * each:.2f}", f"{theirs.megabytes:.0f}", f"{theirs.seconds / seconds:.1f}×"
        lines.append(["", name, *figures, f"{target:g}×"])
        print(*lines[0][:5], *lines[-1][1:], sep=" | ", flush=True)
    return lines


def _check_against_cpu(case: Case, device: str, features: np.ndarray) -> None:
    once = replace(case, repeats=1)
    exact, on_gpu = (apart(_ours, once, place, "fp32")[2] for place in ("cpu", device))
    a, b = ((x - exact.mean(0)).reshape(len(x), -1) for x in (exact, features))
    cosine = ((a * b).sum(1) / np.linalg.norm(a, axis=1) / np.linalg.norm(b, axis=1)).min()
    error = np.abs(exact - on_gpu).max()
    verdict = "fine" if error <= 1e-4 and cosine >= 0.98 else "OUT OF TOLERANCE"
    print(f"{case.title}, against the CPU: fp32 differs by {error:.1e}, default has cosine {cosine:.4f}: {verdict}")


def _decoding(case: Case, ours: bool) -> Timing:
    from bench import baselines

    read = ClipReader(case.recipe.settings(PictureSettings))
    return timed(lambda: [read(Clip(path)) for path in case.inputs] if ours else baselines.decoding(case.inputs))


def compare_decoding(case: Case) -> list[list[str]]:
    ours, theirs = (apart(_decoding, case, side).cpu_seconds * 1000 / len(case.inputs) for side in (True, False))
    return [
        ["16 frames, CPU time", "ours", f"{ours:.2f}", "", "", ""],
        ["", "decord, then resize", f"{theirs:.2f}", "", f"{theirs / ours:.1f}×", "2×"],
    ]
