"""`inspect-features`: what an index and its stores hold."""

from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import Any

from emocause.data.corpus import rows, splits
from emocause.data.storage import hdf5
from emocause.data.storage.index import Index, read_index
from emocause.data.storage.parts import StoreFiles, saved_rows
from emocause.data.storage.rows import FEATURES, Contents, Status, read_in_blocks
from emocause.data.storage.units import fingerprints
from emocause.eval.tables import table
from emocause.runtime.errors import InputError


def inspect(features: str | Path) -> dict[str, Any]:
    index = read_index(Path(features))
    return {
        "splits": {name: _split(index, name) for name in splits(index.conversations)},
        "sources": list(dict.fromkeys(source for c in index.conversations for source in c.sources)),
        "stores": {name: _store(index, name) for name in index.store_names()},
    }


def _split(index: Index, name: str) -> dict[str, Any]:
    members = [c for c in index.conversations if c.split == name]
    utterances = [u for _, u in rows(members)]
    return {
        "conversations": len(members),
        "utterances": len(utterances),
        "pairs": sum(len(c.causes or ()) for c in members),
        "spans": sum(len(c.spans or ()) for c in members),
        "clips": sum(bool(u.clip and u.clip.digest) for u in utterances),
        "emotions": dict(Counter(u.emotion for u in utterances if u.emotion).most_common()),
    }


def _store(index: Index, name: str) -> dict[str, Any]:
    files = StoreFiles(index, name)
    try:
        found = files.contents()
        shape = _checked_shape(files.path, found[files.path]) if files.path in found else None
    except InputError as error:
        return {"state": "damaged", "error": str(error)}
    newest = next(iter(found.values()))
    wanted = fingerprints(index.conversations, newest.recipe)
    entries = [row.entry for row in saved_rows(found, newest.recipe, wanted).values()]
    state = "unfinished"
    if files.path in found and not found[files.path].recipe.differences(newest.recipe):
        held = {(entry.key, entry.fingerprint) for entry in found[files.path].entries}
        state = "complete" if wanted.items() <= held else "stale"
    clips = {key: u.clip.path for key, u in rows(index.conversations) if u.clip}
    return {
        "state": state,
        "shape": shape,
        **{status.name.lower(): sum(entry.status == status for entry in entries) for status in Status},
        "to_do": len(wanted) - len(entries),
        "recipe": asdict(newest.recipe),
        "provenance": newest.provenance,
        "failures": [
            {"row": "/".join(entry.key), "reason": entry.reason, "clip": clips.get(entry.key)}
            for entry in entries
            if entry.status == Status.FAILED
        ],
    }


def _checked_shape(path: Path, contents: Contents) -> tuple[int, ...]:
    """Reads every good row, so that damage anywhere shows."""
    good = [at for at, entry in enumerate(contents.entries) if entry.status == Status.GOOD]
    for _ in read_in_blocks(path, good):
        pass
    with hdf5.reading(path, "store") as file:
        return file[FEATURES].shape


def as_text(found: dict[str, Any]) -> str:
    counts = ["conversations", "utterances", "pairs", "spans", "clips"]
    parts = found["splits"]
    blocks = [table(["split", *counts], [[name, *(split[c] for c in counts)] for name, split in parts.items()])]
    if emotions := sorted({emotion for split in parts.values() for emotion in split["emotions"]}):
        lines = [[name, *(split["emotions"].get(e, 0) for e in emotions)] for name, split in parts.items()]
        blocks.append(table(["split", *emotions], lines))
    if found["sources"]:
        blocks.append("\n  ".join(["Read from:", *found["sources"]]))
    for name, store in found["stores"].items():
        if "error" in store:
            blocks.append(f"Store {name}: {store['error']}")
            continue
        coverage = ", ".join(f"{store[key]:,} {key.replace('_', ' ')}" for key in ("good", "absent", "failed", "to_do"))
        settings = {"shape": store["shape"], **store["recipe"], "made with": store["provenance"]}
        text = [f"Store {name}: {store['state']}; {coverage}"]
        text += [f"  {key}: {_plain(value)}" for key, value in settings.items() if value]
        text += [
            f"  failed {f['row']}: {f['reason']}" + (f" ({f['clip']})" if f["clip"] else "") for f in store["failures"]
        ]
        blocks.append("\n".join(text))
    return "\n\n".join(blocks)


def _plain(value: object) -> str:
    return "; ".join(f"{key} {item}" for key, item in value.items()) if isinstance(value, dict) else str(value)
