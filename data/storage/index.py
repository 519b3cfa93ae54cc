"""The index, `features.h5`: the corpus, its labels, and where its media was found."""

import json
import math
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from emocause.data.corpus import Clip, Conversation, Media, Pair, Utterance
from emocause.data.storage import hdf5
from emocause.runtime.errors import InputError
from emocause.runtime.files import digest

_STORE_NAME = re.compile(r"\w[\w-]*")
Columns = dict[str, list[Any]]


@dataclass(frozen=True)
class Index:
    """`media` holds, for each split, the folders or files that --media named."""

    path: Path
    conversations: tuple[Conversation, ...]
    media: Mapping[str, tuple[str, ...]] = field(default_factory=dict)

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


def is_index(path: Path) -> bool:
    return path.suffix.lower() in (".h5", ".hdf5")


def write_index(index: Index) -> None:
    """Replace the file only if its content would change, so that jobs which start together agree."""
    home = Path(os.path.abspath(index.path.parent))

    def portable(path: str) -> str:
        """Paths below the index move with it."""
        return str(Path(path).relative_to(home)) if path and Path(path).is_relative_to(home) else path

    tables = _tables(index.conversations)
    tables["conversations"]["folder"] = list(map(portable, tables["conversations"]["folder"]))
    tables["utterances"]["clip_path"] = list(map(portable, tables["utterances"]["clip_path"]))
    media = json.dumps({split: list(map(portable, paths)) for split, paths in sorted(index.media.items())})
    content = digest(tables, media)
    if index.path.exists():
        with hdf5.reading(index.path, "index") as file:
            if file.attrs["digest"] == content:
                return
    with hdf5.writing(index.path, "index") as file:
        file.attrs.update(digest=content, media=media)
        for name, columns in tables.items():
            group = file.create_group(name)
            for column, values in columns.items():
                if values and isinstance(values[0], str):
                    hdf5.write_strings(group, column, values)
                else:
                    group[column] = np.array(values)


def read_index(path: Path) -> Index:
    if not path.is_file():
        raise InputError(f"{path}: there is no such index. Make it with: extract-features CORPUS -o {path}")
    home = os.path.abspath(path.parent)

    def whole(portable: str) -> str:
        return portable and os.path.normpath(os.path.join(home, portable))

    with hdf5.reading(path, "index") as file:
        talks, lines, links = (_records(file[name]) for name in ("conversations", "utterances", "pairs"))
        media = {split: tuple(map(whole, paths)) for split, paths in json.loads(file.attrs["media"]).items()}
    utterances: list[list[Utterance]] = [[] for _ in talks]
    for r in lines:
        names = Media(r["file"], r["competition"], r["meld"], r["episode"], _time(r["start"]), _time(r["end"]))
        cut = _time(r["clip_start"]), _time(r["clip_end"])
        clip = Clip(whole(r["clip_path"]), *cut, r["clip_digest"], r["clip_stamp"]) if r["clip_path"] else None
        utterances[r["conversation"]].append(
            Utterance(r["id"], r["speaker"], r["text"], r["emotion"] or None, names, clip)
        )
    pairs: list[tuple[list[Pair], list[Pair]]] = [([], []) for _ in talks]
    for r in links:
        span = (r["start"], r["end"]) if r["start"] >= 0 else None
        pairs[r["conversation"]][span is not None].append(Pair(r["utterance"], r["emotion"], r["cause"], span))
    conversations = (
        Conversation(
            r["split"],
            r["id"],
            tuple(utterances[at]),
            tuple(pairs[at][0]) if r["has_pairs"] else None,
            tuple(pairs[at][1]) if r["has_spans"] else None,
            whole(r["folder"]),
        )
        for at, r in enumerate(talks)
    )
    return Index(path, tuple(conversations), media)


def _tables(conversations: Sequence[Conversation]) -> dict[str, Columns]:
    talks, lines, links = [], [], []
    for at, c in enumerate(conversations):
        talks.append((c.split, c.id, c.folder, c.pairs is not None, c.spans is not None))
        for u in c.utterances:
            m, clip = u.media, u.clip or Clip("")
            times = (math.nan if time is None else time for time in (m.start, m.end, clip.start, clip.end))
            names = m.file, m.competition, m.meld, m.episode, clip.path, clip.digest, clip.stamp
            lines.append((at, u.id, u.speaker, u.text, u.emotion or "", *names, *times))
        for p in (*(c.pairs or ()), *(c.spans or ())):
            links.append((at, p.utterance, p.emotion, p.cause, *(p.span or (-1, -1))))

    def columns(names: str, records: Sequence[tuple[Any, ...]]) -> Columns:
        return {name: [record[at] for record in records] for at, name in enumerate(names.split())}

    return {
        "conversations": columns("split id folder has_pairs has_spans", talks),
        "utterances": columns(
            "conversation id speaker text emotion file competition meld episode "
            "clip_path clip_digest clip_stamp start end clip_start clip_end",
            lines,
        ),
        "pairs": columns("conversation utterance emotion cause start end", links),
    }


def _records(group: h5py.Group) -> list[dict[str, Any]]:
    columns = [hdf5.read_strings(group, n) if d.dtype == object else d[:].tolist() for n, d in group.items()]
    names = list(group)
    return [dict(zip(names, values)) for values in zip(*columns)]


def _time(value: float) -> float | None:
    return None if math.isnan(value) else value
