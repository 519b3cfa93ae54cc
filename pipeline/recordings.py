"""Reading a corpus of which some files are recordings with no transcript."""

import os
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Unpack

from emocause.data.corpus import Clip, Conversation
from emocause.data.merge import merge
from emocause.data.readers import ReadOptions, folders, read_corpus, split_and_path, summary
from emocause.extract.media.suffixes import is_recording
from emocause.extract.transcription import transcript_of, vtt
from emocause.runtime.arguments import USUAL_ENCODING, Places, listed
from emocause.runtime.files import file_digest


def recordings_in(argument: str) -> list[Path]:
    """The recording that it names, or those of a folder with no other corpus, whose clips they would be."""
    _, path = split_and_path(argument)
    if not path.is_dir():
        return [path] if is_recording(path) else []
    found = folders.listing(path)
    if not all(file.suffix == ".vtt" and vtt.recording_digest(file) for file in found.files):
        return []
    left_out = (file for files in found.left_out.values() for file in files)
    return sorted(file for file in left_out if is_recording(file) and file.is_file() and not file.name.startswith("."))


def read_or_transcribe(
    arguments: Places, transcripts: Path, device: str, precision: str, **reading: Unpack[ReadOptions]
) -> list[Conversation]:
    """`transcripts` is the folder that keeps what is transcribed."""
    recordings = {argument: recordings_in(argument) for argument in listed(arguments)}
    written = [argument for argument, own in recordings.items() if not own]
    conversations = read_corpus(written, **reading)  # first, since a fault in these shows in a moment
    if len(written) == len(recordings):
        return conversations
    # --encoding is for the written files, if there are any; else for a transcript that an editor saved its own way.
    encoding = USUAL_ENCODING if written else reading.get("encoding", USUAL_ENCODING)
    options = ReadOptions(pause=reading.get("pause"), encoding=encoding)
    transcribed = partial(transcript_of, folder=transcripts, device=device, precision=precision)
    for argument, own in recordings.items():
        split, path = split_and_path(argument)
        heard = {_transcript_beside(file) or transcribed(file): file for file in own}
        for transcript in dict.fromkeys([*heard, *(_transcripts_in(path) if own else ())]):
            found = read_corpus(f"{split}={transcript}" if split else transcript, **options)
            conversations += [_cut_from(heard[transcript], c) if transcript in heard else c for c in found]
    return merge(conversations)


def _transcripts_in(folder: Path) -> list[Path]:
    """Those whose recordings are gone are among them. Says what else the folder holds."""
    found = folders.listing(folder) if folder.is_dir() else folders.Listing()
    others = {reason: [file for file in files if not is_recording(file)] for reason, files in found.left_out.items()}
    summary.log_left_out(folder, {reason: files for reason, files in others.items() if files})
    return found.files


def _transcript_beside(recording: Path) -> Path | None:
    path = recording.with_suffix(".vtt")
    is_its_own = path.is_file() and recording.is_file() and vtt.recording_digest(path) == file_digest(recording)
    return path if is_its_own else None


def _cut_from(recording: Path, conversation: Conversation) -> Conversation:
    path = os.path.abspath(recording)
    utterances = (replace(u, clip=Clip(path, u.media.start, u.media.end)) for u in conversation.utterances)
    return replace(conversation, utterances=tuple(utterances))
