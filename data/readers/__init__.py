"""Corpus files to conversations. Each family of layouts has a module, and layouts.py chooses among them."""

import os
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TypedDict, Unpack

from emocause.data.corpus import NEUTRAL, Conversation, split_in_name, split_name
from emocause.data.merge import merge
from emocause.data.readers import columns, folders, layouts, summary
from emocause.data.readers.source import Faults, Source, refuse_all
from emocause.runtime.arguments import USUAL_ENCODING, Places, listed
from emocause.runtime.errors import InputError, printable


class ReadOptions(TypedDict, total=False):
    """How to read corpus files. Every function that takes a corpus takes these too."""

    encoding: str
    pause: float | None  # seconds of silence that end a conversation, where the layout is not to decide
    format: str | None  # a layout's name, where it is not to be told from the file
    columns: Mapping[str, str]  # from a field of the plain table to the file's own name for it
    emotions: Mapping[str, str]  # from a label in the file to the one to use


def read_corpus(arguments: Places, **options: Unpack[ReadOptions]) -> list[Conversation]:
    """Read and merge files and folders, each given as `PATH` or `SPLIT=PATH`."""
    layout = layouts.named(name) if (name := options.get("format")) else None
    readings, refusals = [], []
    for argument in listed(arguments):
        split, path = split_and_path(argument)
        for file in _files(path):
            source = _source(file, path, split, options)
            try:
                readings.append(_read(source, layout))
            except InputError as error:
                refusals.append(str(error))
    refuse_all(refusals)
    summary.log_read(readings)
    return merge([_from_file(c, r.path) for r in readings for c in r.conversations])


def _from_file(conversation: Conversation, path: Path) -> Conversation:
    sources = (os.path.abspath(path),)
    has_labels = conversation.causes is not None or any(u.emotion for u in conversation.utterances)
    return replace(conversation, sources=sources, label_sources=sources if has_labels else ())


def split_and_path(argument: str) -> tuple[str | None, Path]:
    named = None if Path(argument).exists() else re.fullmatch(r"([\w-]+)=(.+)", argument)
    return (split_name(named[1]), Path(named[2]).expanduser()) if named else (None, Path(argument))


def _files(path: Path) -> list[Path]:
    if not path.exists():
        raise InputError(printable(f"{path}: there is no such file or folder. Check the path."))
    if not path.is_dir():
        return [path]
    found = folders.listing(path)
    summary.log_left_out(path, found.left_out)
    if not found.files:
        raise InputError(printable(f"{path}: this folder holds no corpus file ({', '.join(layouts.SUFFIXES)})."))
    return found.files


def _source(file: Path, given: Path, split: str | None, options: ReadOptions) -> Source:
    chosen = {field.strip().lower(): name.strip() for field, name in (options.get("columns") or {}).items()}
    for field in chosen.keys() - columns.FIELDS:
        raise InputError(f"--column {field}: there is no such field. Choose from: {', '.join(columns.FIELDS)}.")
    emotions = {old.strip().lower(): new.strip().lower() for old, new in (options.get("emotions") or {}).items()}
    between = file.relative_to(given).parts[:-1]
    folder_split = split_in_name(" ".join(name for name in between if name.isalpha()))
    return Source(
        file, split, options.get("encoding", USUAL_ENCODING), options.get("pause"), chosen, emotions, folder_split
    )


def _read(source: Source, layout: layouts.Layout | None) -> summary.Reading:
    layout = layout or layouts.recognise(source)
    conversations = layout.read(source)
    if not conversations:
        raise source.error("", f"it holds no utterances, read as {layout.name}. If that is wrong, set --format.")
    faults = Faults(source)
    for conversation in conversations:
        if problem := _problem(conversation):
            faults.add(f"conversation {conversation.id}", problem)
    faults.check()
    return summary.Reading(source.path, layout.name, conversations, source.notes)


def _problem(conversation: Conversation) -> str | None:
    emotions = {u.id: u.emotion for u in conversation.utterances}
    if len(emotions) < len(conversation.utterances):
        return "two of its utterances have the same id. Give each its own."
    if not any(u.text or u.media.file or u.media.competition or u.media.meld for u in conversation.utterances):
        return "it has neither text nor media. Fill it in or remove it."
    for pair in (*(conversation.pairs or ()), *(conversation.spans or ())):
        for name in (pair.utterance, pair.cause):
            if name not in emotions:
                return f'a pair names utterance "{name}", which it does not have. Mend or remove the pair.'
        is_label = pair.emotion != NEUTRAL and pair.probability is None  # a prediction may hedge
        if is_label and emotions[pair.utterance] not in (None, pair.emotion):
            return (
                f"utterance {pair.utterance} is labelled {emotions[pair.utterance]}, "
                f"but a pair says {pair.emotion}. Make them agree."
            )
    return None
