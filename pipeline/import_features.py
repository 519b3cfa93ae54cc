"""`import-features`: features that were made elsewhere, as a store beside an index."""

import logging
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

import joblib
import numpy as np

from emocause.data.corpus import Key
from emocause.data.storage.index import read_index
from emocause.data.storage.parts import StoreFiles
from emocause.data.storage.publishing import publish_rows
from emocause.data.storage.recipe import IMPORTED, Recipe, check_modality
from emocause.data.storage.rows import FEATURES, Entry, Row, Status
from emocause.data.storage.units import fingerprints
from emocause.extract.importing.feature_files import read_arrays
from emocause.extract.importing.joining import join
from emocause.extract.outcome import summary
from emocause.runtime.arguments import Places, listed
from emocause.runtime.errors import InputError

log = logging.getLogger("emocause")


def import_features(features: str | Path, files: Places, *, name: str, modality: str, overwrite: bool = False) -> Path:
    """Join the arrays in `files` to the index's utterances, and return the store's path. Gaps are absent rows."""
    check_modality(modality)
    store = StoreFiles(read_index(Path(features)), name)
    paths = [Path(file) for file in listed(files)]
    if any(path.resolve() == store.path.resolve() for path in paths):
        raise InputError(f"{store.path} is both the input and the store to write. Give --name another name.")
    arrays = _of_one_shape(join(store.index, read_arrays(paths)))
    shape = next(iter(arrays.values())).shape
    recipe = Recipe(modality, IMPORTED, f"imported, {' × '.join(map(str, shape))}", pooling="none")
    rows = [
        _row(key, fingerprint, arrays.get(key))
        for key, fingerprint in fingerprints(store.index.conversations, recipe).items()
    ]
    provenance = {"content": joblib.hash([(row.entry.key, row.arrays) for row in rows])}
    if not overwrite and any(found.entries and found.provenance != provenance for found in store.contents().values()):
        raise InputError(f"{store.path} holds other features. Add --overwrite to replace it, or give another --name.")
    publish_rows(store, recipe, rows, provenance)
    log.info("%s: %s", store.path.name, summary([row.entry for row in rows]))
    if zeros := sum(not values.any() for values in arrays.values()):
        log.info("%d rows are all zeros, and count as good. Write NaN, or leave a row out, to make it absent.", zeros)
    return store.path


def _of_one_shape(found: Mapping[Key, np.ndarray]) -> dict[Key, np.ndarray]:
    """Each as [layers or frames, width]. Sequences of varying length are averaged over it."""
    with np.errstate(over="ignore"):  # what overflows is a failed row
        arrays = {
            key: np.atleast_2d(np.asarray(values, np.float32)) for key, values in found.items() if np.size(values)
        }
    if not arrays:
        raise InputError("The arrays are all empty.")
    arrays = {key: values.reshape(-1, values.shape[-1]) for key, values in arrays.items()}
    widths = Counter(values.shape[1] for values in arrays.values())
    if len(widths) > 1:
        counts = ", ".join(f"{count:,} of width {width}" for width, count in widths.most_common(4))
        odd = next(key for key, values in arrays.items() if values.shape[1] != widths.most_common(1)[0][0])
        raise InputError(f"The rows must be equally wide, and there are {counts} (such as {'/'.join(odd)}).")
    if len({len(values) for values in arrays.values()}) > 1:
        log.info("The rows are sequences of varying length, so each is stored as its mean.")
        return {key: _mean_of_frames(values) for key, values in arrays.items()}
    return arrays


def _mean_of_frames(values: np.ndarray) -> np.ndarray:
    """Of those that have no NaN, which marks a frame with no face, say. NaN if there are none."""
    known = values[~np.isnan(values).any(1)]
    return (known if len(known) else values).mean(0, keepdims=True)


def _row(key: Key, fingerprint: str, values: np.ndarray | None) -> Row:
    if values is None or np.isnan(values).all():
        return Row(Entry(key, fingerprint, Status.ABSENT, "not in the imported files"))
    if not np.isfinite(values).all():
        return Row(Entry(key, fingerprint, Status.FAILED, "not finite"))
    return Row(Entry(key, fingerprint), {FEATURES: values})
