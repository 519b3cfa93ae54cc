"""Corpus files to conversations. A reader is a function from a `Source` to a list of them."""

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TypedDict, Unpack

from emocause.data.corpus import NEUTRAL, Conversation, split_name
from emocause.data.merge import merge
from emocause.data.readers import ecf_text, records, semeval, subtitles, table, transcript
from emocause.data.readers.source import PAUSE, Source
from emocause.runtime.arguments import Places, listed
from emocause.runtime.errors import InputError


def _delimited(source: Source) -> list[Conversation]:
    return table.read(source, records.delimited(source))


def _json_lines(source: Source) -> list[Conversation]:
    return table.read(source, records.json_lines(source))


def _text(source: Source) -> list[Conversation]:
    text = source.text()
    if ecf_text.recognises(text):
        return ecf_text.read(source)
    header = records.find_header(text)  # spreadsheets save tab-separated tables as .txt
    is_table = header and len(header[2]) > 1 and all(re.fullmatch(r"[\w.]*", name) for name in header[2])
    return _delimited(source) if is_table else transcript.read(source)


READERS: dict[str, Callable[[Source], list[Conversation]]] = {
    ".json": semeval.read,
    ".csv": _delimited,
    ".tsv": _delimited,
    ".jsonl": _json_lines,
    ".txt": _text,
    ".srt": subtitles.read,
    ".vtt": subtitles.read,
}
_NO_CORPUS = re.compile(r"[.~]|readme|licen[sc]e", re.IGNORECASE)


class ReadOptions(TypedDict, total=False):
    """How to read corpus files. Every function that takes a corpus takes these too."""

    encoding: str
    pause: float  # seconds of silence that end a conversation
    format: str | None  # a layout's name, where it is not to be told from the file
    columns: Mapping[str, str]  # from a field of the plain table to the file's own name for it
    emotions: Mapping[str, str]  # from a label in the file to the one to use


def read_corpus(arguments: Places, **options: Unpack[ReadOptions]) -> list[Conversation]:
    """Read and merge files and folders, each given as `PATH` or `SPLIT=PATH`."""
    found = []
    for argument in listed(arguments):
        split, path = split_and_path(argument)
        for file in _files(path):
            source = Source(file, split, options.get("encoding", "utf-8"), options.get("pause", PAUSE))
            found += [replace(c, sources=(os.path.abspath(file),)) for c in _read(source)]
    return merge(found)


def split_and_path(argument: str) -> tuple[str | None, Path]:
    named = None if Path(argument).exists() else re.fullmatch(r"([\w-]+)=(.+)", argument)
    return (split_name(named[1]), Path(named[2]).expanduser()) if named else (None, Path(argument))


def _files(path: Path) -> list[Path]:
    if not path.exists():
        raise InputError(f"{path}: there is no such file or folder. Check the path.")
    if not path.is_dir():
        return [path]
    files = [f for f in sorted(path.iterdir()) if f.suffix.lower() in READERS and not _NO_CORPUS.match(f.name)]
    if not files:
        raise InputError(f"{path}: this folder holds no corpus file ({', '.join(READERS)}).")
    return files


def _read(source: Source) -> list[Conversation]:
    reader = READERS.get(source.path.suffix.lower())
    if reader is None:
        raise source.error("", f"this is not a known kind of corpus. Save it as one of: {', '.join(READERS)}.")
    conversations = reader(source)
    if not conversations:
        raise source.error("", "it holds no utterances.")
    for conversation in conversations:
        if problem := _problem(conversation):
            raise source.error(f"conversation {conversation.id}", problem)
    return conversations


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
