"""The index, `features.h5`: the corpus, its labels, the files that it came from, and where its media was found."""

import json
import math
import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from emocause.data.corpus import Clip, Conversation, Media, Pair, Utterance
from emocause.data.storage import format_1, hdf5
from emocause.runtime.errors import InputError
from emocause.runtime.files import digest
from emocause.runtime.locks import in_turn

_STORE_NAME = re.compile(r"\w[\w-]*")
_COLUMNS = {
    "conversations": "split id folder has_pairs has_spans sources label_sources media_places",
    "utterances": "conversation id speaker text emotion unchecked file competition meld episode "
    "clip_path clip_digest clip_stamp start end clip_start clip_end",
    "pairs": "conversation utterance emotion cause start end approximate",
}
type Tables = dict[str, dict[str, list[Any]]]


class IndexChanged(InputError):
    """Another job wrote the index after this one read it."""


@dataclass(frozen=True)
class Index:
    path: Path
    conversations: tuple[Conversation, ...]
    digest: str = ""  # of the file that it was read from or written to; empty where there was none

    def store_path(self, name: str) -> Path:
        if not _STORE_NAME.fullmatch(name):
            raise InputError(f'"{name}" cannot name a store. Use letters, digits, - and _.')
        return self.path.with_name(f"{self.path.stem}.{name}.h5")

    def parts_folder(self, name: str) -> Path:
        return self.store_path(name).with_suffix(".parts")

    def store_names(self) -> list[str]:
        """The stores beside the index, finished or not."""
        pattern = re.compile(rf"{re.escape(self.path.stem)}\.({_STORE_NAME.pattern})\.(h5|parts)")
        found = ((pattern.fullmatch(path.name), path) for path in self.path.parent.glob("*"))
        return sorted({match[1] for match, path in found if match and (path.is_file() or any(path.glob("*.h5")))})

    def check_unchanged(self) -> None:
        if self.path.exists():
            with hdf5.reading(self.path, "index") as file:
                if file.attrs["digest"] != self.digest:
                    raise IndexChanged(f"Another job has changed {self.path}. Run the command again.")


def is_index(path: Path) -> bool:
    return path.suffix.lower() in (".h5", ".hdf5")


class _Paths:
    """Paths below the index's folder are stored relative to it, so that they move with it."""

    def __init__(self, index: Path) -> None:
        self._home = Path(os.path.abspath(index.parent))

    def stored(self, path: str) -> str:
        return str(Path(path).relative_to(self._home)) if path and Path(path).is_relative_to(self._home) else path

    def whole(self, stored: str) -> str:
        return stored and os.path.normpath(os.path.join(self._home, stored))

    def stored_list(self, paths: Iterable[str]) -> str:
        return json.dumps([self.stored(path) for path in paths])

    def whole_list(self, stored: str) -> tuple[str, ...]:
        return tuple(map(self.whole, json.loads(stored)))


def write_index(index: Index) -> Index:
    """Replace the file if its content would change. Raises IndexChanged if it is no longer as it was read."""
    tables = _tables(index.conversations, _Paths(index.path))
    content = digest(tables)
    if content != index.digest:
        with in_turn(index.path), hdf5.writing(index.path, "index") as file:
            index.check_unchanged()
            file.attrs["digest"] = content
            for name, columns in tables.items():
                _write_columns(file.create_group(name), columns)
    return replace(index, digest=content)


def _write_columns(group: h5py.Group, columns: dict[str, list[Any]]) -> None:
    for name, values in columns.items():
        if values and isinstance(values[0], str):
            hdf5.write_strings(group, name, values)
        else:
            group[name] = np.array(values)


def read_index(path: Path) -> Index:
    if not path.is_file():
        raise InputError(f"{path}: there is no such index. Make it with: extract-features CORPUS -o {path}")
    with hdf5.reading(path, "index") as file:
        tables = {name: _read_columns(file[name], columns.split()) for name, columns in _COLUMNS.items()}
        content = file.attrs["digest"]
        if file.attrs["format_version"] == 1:
            tables = format_1.index_tables(tables, file.attrs["media"], content)
        elif digest(tables) != content:
            raise ValueError("the content does not match its digest")
    return Index(path, _conversations(tables, _Paths(path)), content)


def _read_columns(group: h5py.Group, names: Sequence[str]) -> dict[str, list[Any]]:
    present = [name for name in names if name in group]
    return {n: hdf5.read_strings(group, n) if group[n].dtype == object else group[n][:].tolist() for n in present}


def _tables(conversations: Sequence[Conversation], paths: _Paths) -> Tables:
    records: dict[str, list[tuple[Any, ...]]] = {name: [] for name in _COLUMNS}
    for at, c in enumerate(conversations):
        places = map(paths.stored_list, (c.sources, c.label_sources, c.media_places))
        labelled = c.pairs is not None, c.spans is not None
        records["conversations"].append((c.split, c.id, paths.stored(c.folder), *labelled, *places))
        for u in c.utterances:
            media, clip = u.media, u.clip or Clip("")
            names = media.file, media.competition, media.meld, media.episode
            found = paths.stored(clip.path), clip.digest, clip.stamp
            times = (
                math.nan if time is None else float(time) for time in (media.start, media.end, clip.start, clip.end)
            )
            said = u.id, u.speaker, u.text, u.emotion or "", u.unchecked
            records["utterances"].append((at, *said, *names, *found, *times))
        for p in (*(c.pairs or ()), *(c.spans or ())):
            records["pairs"].append((at, p.utterance, p.emotion, p.cause, *(p.span or (-1, -1)), p.approximate))
    return {
        table: {name: [record[at] for record in records[table]] for at, name in enumerate(columns.split())}
        for table, columns in _COLUMNS.items()
    }


def _conversations(tables: Tables, paths: _Paths) -> tuple[Conversation, ...]:
    records = {name: [dict(zip(table, values)) for values in zip(*table.values())] for name, table in tables.items()}
    utterances: list[list[Utterance]] = [[] for _ in records["conversations"]]
    pairs: list[list[Pair]] = [[] for _ in utterances]
    for r in records["utterances"]:
        utterances[r["conversation"]].append(_utterance(r, paths))
    for r in records["pairs"]:
        span = (r["start"], r["end"]) if r["start"] >= 0 else None
        pairs[r["conversation"]].append(Pair(r["utterance"], r["emotion"], r["cause"], span, None, r["approximate"]))
    return tuple(
        Conversation(
            r["split"],
            r["id"],
            tuple(utterances[at]),
            pairs=tuple(pair for pair in pairs[at] if not pair.span) if r["has_pairs"] else None,
            spans=tuple(pair for pair in pairs[at] if pair.span) if r["has_spans"] else None,
            folder=paths.whole(r["folder"]),
            sources=paths.whole_list(r["sources"]),
            label_sources=paths.whole_list(r["label_sources"]),
            media_places=paths.whole_list(r["media_places"]),
        )
        for at, r in enumerate(records["conversations"])
    )


def _utterance(r: dict[str, Any], paths: _Paths) -> Utterance:
    media = Media(r["file"], r["competition"], r["meld"], r["episode"], _time(r["start"]), _time(r["end"]))
    cut = _time(r["clip_start"]), _time(r["clip_end"])
    clip = Clip(paths.whole(r["clip_path"]), *cut, r["clip_digest"], r["clip_stamp"]) if r["clip_path"] else None
    return Utterance(r["id"], r["speaker"], r["text"], r["emotion"] or None, media, clip, unchecked=r["unchecked"])


def _time(value: float) -> float | None:
    return None if math.isnan(value) else value
