"""The files of a folder that are its corpus, and why the others are not."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from emocause.data.own_output import is_own_output
from emocause.data.readers import dailydialog, iemocap
from emocause.data.readers.layouts import SUFFIXES

_ABOUT = re.compile(r"(?:read_?me|licen[sc]e|copying)(?:[.-](?:[a-z]{2}|mit|apache))?", re.IGNORECASE)
_WHISPER_WRITES = (".json", ".srt", ".tsv", ".txt", ".vtt")  # for each recording, by default
_MODEL_FILES = ("model.json", "config.json", "adapter_config.json")


@dataclass
class Listing:
    files: list[Path] = field(default_factory=list)
    left_out: dict[str, list[Path]] = field(default_factory=dict)  # by reason


def listing(folder: Path) -> Listing:
    found = Listing()
    _walk(folder, found, set())
    return found


def _walk(folder: Path, found: Listing, visited: set[str]) -> None:
    visited.add(os.path.realpath(folder))
    for path in sorted(folder.iterdir()):
        if path.name.startswith((".", "~$")) or path.name == "__MACOSX":
            reason = "hidden or a lock file"
        else:
            reason = _why_not_folder(path, visited) if path.is_dir() else _why_not_file(path)
        if reason:
            found.left_out.setdefault(reason, []).append(path)
        elif path.is_dir():
            _walk(path, found, visited)
        else:
            found.files.append(path)


def _why_not_folder(folder: Path, visited: set[str]) -> str:
    if os.path.realpath(folder) in visited:
        return "already read under another name"
    if folder.name == "downloads" and folder.with_name("Subtask_2_train.json").is_file():
        return "what fetch-ecf made the corpus from"
    if any((folder / name).is_file() for name in _MODEL_FILES) and any(folder.glob("*.safetensors")):
        return "a model"
    return "read with IEMOCAP's transcriptions" if iemocap.is_companion(folder) else ""


def _why_not_file(path: Path) -> str:
    if _ABOUT.fullmatch(path.stem):
        return "about the folder"
    if path.suffix.lower() not in SUFFIXES:
        return f"not a kind of corpus ({path.suffix.lower() or 'no extension'})"
    if path.suffix in _WHISPER_WRITES[1:] and all(path.with_suffix(suffix).is_file() for suffix in _WHISPER_WRITES):
        return "the same speech as Whisper's .json beside it"
    if dailydialog.is_companion(path):
        return "goes with DailyDialog's other files"
    return "written by emocause" if path.is_file() and is_own_output(path) else ""
