"""Our extraction beside its rivals, with the same encoder, layers and input.

Neither side's time includes imports, or loading or compiling the model. Ours includes starting the decode workers and
writing the store. So that those show at their true share, ours reads the input several times over.
"""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from bench.measure import Timing, apart, seconds_at_peak, timed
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

if TYPE_CHECKING:
    from bench.rivals import Work

TOLERANCE = 0.98
HEADER = ["work", "by", "ms each", "peak MB", "worst cosine", "we are faster by"]
_CONVERSATION = 10  # utterances, as in ECF
_CHECKED = 1000  # inputs that are also encoded in fp32 on the CPU


@dataclass(frozen=True)
class Case:
    title: str
    recipe: Recipe
    inputs: Sequence[str]  # lines of text, or paths of clips
    repeats: int
    rivals: Sequence[str]  # "plain loop", "sentence-transformers", or keys of `rivals.RUNTIMES`
    rival_repeats: int = 1
    conversations: tuple[Conversation, ...] = ()  # of which the inputs are the lines; or else they are made up


def worst_cosine(exact: np.ndarray, quick: np.ndarray) -> float:
    """Over the rows, after subtracting their mean."""
    a, b = ((x - exact.mean(0)).reshape(len(x), -1) for x in (exact, quick))
    return float(((a * b).sum(1) / np.linalg.norm(a, axis=1) / np.linalg.norm(b, axis=1)).min())


def _start_of(case: Case) -> Case:
    conversations = case.conversations[: _CHECKED // _CONVERSATION]
    count = sum(len(c.utterances) for c in conversations) or _CHECKED
    return replace(case, inputs=case.inputs[:count], repeats=1, conversations=conversations)


def _corpus(case: Case) -> tuple[Conversation, ...]:
    if case.conversations:
        return case.conversations
    if case.recipe.modality == "text":
        lines = [Utterance(str(at), "AB"[at % 2], text) for at, text in enumerate(case.inputs)]
    else:
        lines = [Utterance(str(at), clip=Clip(p, digest=file_digest(p))) for at, p in enumerate(case.inputs)]
    starts = range(0, len(lines), _CONVERSATION)
    return tuple(Conversation("test", str(at), tuple(lines[at : at + _CONVERSATION])) for at in starts)


def _repeated(case: Case, folder: str) -> Case:
    """Each repeat of a clip under a name of its own, so that it is opened afresh."""
    if case.recipe.modality == "text":
        return replace(case, inputs=[*case.inputs] * case.repeats)
    links = [Path(folder, f"{copy}-{Path(path).name}") for copy in range(case.repeats) for path in case.inputs]
    for link, path in zip(links, [*case.inputs] * case.repeats):
        link.symlink_to(Path(path).absolute())
    return replace(case, inputs=list(map(str, links)))


def _ours(case: Case, device: str, precision: str = "auto") -> tuple[Timing, float, np.ndarray]:
    """The timing, the least seconds that one reading's products could take where they are counted, and the features."""
    take_over()
    from emocause.runtime.devices import runtimes

    encoder = ENCODERS[case.recipe.kind](case.recipe)
    loaded, *_ = [encoder.on(runtime) for runtime in runtimes(device, precision)]
    with tempfile.TemporaryDirectory() as folder:
        if device != "cpu":  # a GPU loads each kernel on first use
            Job(StoreFiles(Index(Path(folder, "warm.h5"), _corpus(_start_of(case))), "store"), encoder, device).run()
        files = StoreFiles(Index(Path(folder, "features.h5"), _corpus(_repeated(case, folder))), "store")
        timing = timed(Job(files, encoder, device, precision).run)
        store = open_store(files.index, "store")
        assert store.good.all()
        features = store.features(slice(len(case.inputs)))
    if precision != "auto" or case.recipe.context != "utterance":
        return timing, 0, features
    given: Sequence[Any] = case.inputs
    if case.recipe.modality != "text":
        read = ClipReader(case.recipe.settings(PictureSettings) if case.recipe.modality == "video" else None)
        given = [read(Clip(path)) for path in case.inputs]
    return timing, seconds_at_peak(lambda: loaded.encode(given), device), features


def _experts_work(case: Case, name: str, device: str, precision: str) -> Work:
    from bench import rivals
    from bench.pipelines import PIPELINES
    from emocause.runtime.devices import runtimes

    _quieten_transformers()
    pipeline = PIPELINES[case.recipe.modality](case.recipe, on_gpu=name == "DataLoader")
    example = next(pipeline.batches(pipeline.groups(case.inputs)[0]))
    return rivals.RUNTIMES[name](pipeline, example, runtimes(device, precision)[0])


def _quieten_transformers() -> None:
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()


def _features(work: Work, case: Case) -> np.ndarray:
    return np.concatenate(work(case.inputs)).reshape(len(case.inputs), -1)


def _experts_features_in_fp32(case: Case) -> np.ndarray:
    return _features(_experts_work(case, "PyTorch", "cpu", "fp32"), case)


def _rival(case: Case, name: str, device: str) -> tuple[Timing, np.ndarray | None]:
    """Timed after one reading of the input, in which a runtime compiles for each shape."""
    from bench import baselines
    from emocause.runtime.devices import runtimes

    repeated = [*case.inputs] * case.rival_repeats
    if name in ("plain loop", "sentence-transformers"):
        _quieten_transformers()
        build = baselines.sentences if name == "sentence-transformers" else getattr(baselines, case.recipe.modality)
        loop = build(case.recipe, runtimes(device, "fp32")[0])
        loop(case.inputs[:1])
        return timed(lambda: loop(repeated)), None
    work = _experts_work(case, name, device, "auto")
    features = _features(work, case)
    return timed(lambda: work(repeated)), features


def compare(case: Case, device: str) -> list[list[str]]:
    """Rows under `HEADER`. Each side's cosine is to its own features in fp32 on the CPU."""
    ours, least, features = apart(_ours, case, device)
    in_fp32 = apart(_ours, _start_of(case), "cpu", "fp32")[2]
    cosine = worst_cosine(in_fp32, features[: len(in_fp32)])
    seconds, each = ours.seconds / case.repeats, 1000 / len(case.inputs)
    share = f"({least / seconds:.0%} of peak)" if least else ""
    lines = [[case.title, "ours", f"{seconds * each:.2f}", f"{ours.megabytes:.0f}", f"{cosine:.4f}", share]]
    print(*lines[0], sep=" | ", flush=True)
    exact = None
    for name in case.rivals:
        theirs, found = apart(_rival, case, name, device)
        their_seconds, shown = theirs.seconds / case.rival_repeats, ""
        if found is not None and name != "DataLoader":  # whose padding changes Whisper's features
            exact = apart(_experts_features_in_fp32, case) if exact is None else exact
            shown = f"{(cosine := worst_cosine(exact, found)):.4f}{'' if cosine >= TOLERANCE else ', so it is out'}"
        figures = f"{their_seconds * each:.2f}", f"{theirs.megabytes:.0f}", shown, f"{their_seconds / seconds:.2f}×"
        lines.append(["", name, *figures])
        print(*lines[-1], sep=" | ", flush=True)
    return lines


def _decoding(case: Case, ours: bool) -> Timing:
    from bench import baselines

    read = ClipReader(case.recipe.settings(PictureSettings))
    return timed(lambda: [read(Clip(path)) for path in case.inputs] if ours else baselines.decoding(case.inputs))


def compare_decoding(case: Case) -> list[list[str]]:
    ours, theirs = (apart(_decoding, case, side).cpu_seconds * 1000 / len(case.inputs) for side in (True, False))
    return [
        ["16 frames, CPU time", "ours", f"{ours:.2f}", "", "", ""],
        ["", "decord, then resize", f"{theirs:.2f}", "", "", f"{theirs / ours:.2f}×"],
    ]
