"""`inspect-features`: what an index and its stores hold."""

from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import Any

from emocause.data.corpus import rows, splits
from emocause.data.storage import hdf5
from emocause.data.storage.index import Index, read_index
from emocause.data.storage.parts import Work, done
from emocause.data.storage.recipe import fingerprints
from emocause.data.storage.store import Status
from emocause.eval.tables import table
from emocause.runtime.errors import InputError


def inspect(features: str | Path) -> dict[str, Any]:
    index = read_index(Path(features))
    return {
        "splits": {name: _split(index, name) for name in splits(index.conversations)},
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
    work = Work(index, name)
    try:
        found = work.contents()
    except InputError as error:
        return {"state": "damaged", "error": str(error)}
    newest = next(iter(found.values()))
    wanted = fingerprints(index.conversations, newest.recipe)
    entries = done(found.values(), newest.recipe, wanted).values()
    state, shape = "unfinished", None
    if work.path in found and not found[work.path].recipe.differences(newest.recipe):
        held = {(entry.key, entry.fingerprint) for entry in found[work.path].entries}
        state = "complete" if wanted.items() <= held else "stale"
        with hdf5.reading(work.path, "store") as file:
            shape = file["features"].shape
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


def as_text(found: dict[str, Any]) -> str:
    counts = ["conversations", "utterances", "pairs", "spans", "clips"]
    parts = found["splits"]
    blocks = [table(["split", *counts], [[name, *(split[c] for c in counts)] for name, split in parts.items()])]
    if emotions := sorted({emotion for split in parts.values() for emotion in split["emotions"]}):
        lines = [[name, *(split["emotions"].get(e, 0) for e in emotions)] for name, split in parts.items()]
        blocks.append(table(["split", *emotions], lines))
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
