"""Giving each utterance its clip: a named file, a transcript's recording, or ECF's in any of three forms."""

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache
from pathlib import Path

from emocause.data.corpus import RECORDING, Clip, Conversation, Key, Utterance, only_meld_part, rows
from emocause.extract.media.folders import MediaFolders
from emocause.runtime.arguments import Places, listed
from emocause.runtime.errors import InputError
from emocause.runtime.files import file_digest

_FORMS = ("competition", "meld", "episode")  # in order of preference


def media_places(media: Places) -> tuple[str, ...]:
    for place in listed(media):
        if not os.path.exists(place):
            raise InputError(f"--media {place}: there is no such folder or file. Check the path.")
    return tuple(os.path.abspath(place) for place in listed(media))


def with_clips(
    conversations: Sequence[Conversation], places: tuple[str, ...], earlier: Sequence[Conversation] = ()
) -> list[Conversation]:
    """Look in each conversation's `media_places`. A row with no clip is absent; a clip with no digest is missing.

    `places` are those that were named just now, which must be of some use. A clip that was found `earlier` and is now
    out of reach keeps its digest, so its rows stay good when stores travel without their media.
    """
    folders = cache(MediaFolders)
    newly_placed = [c for c in conversations if places and c.media_places == places]
    recordings = _recordings(newly_placed, folders(places), [*earlier, *conversations])
    one_meld_part = only_meld_part(conversations) is not None
    groups = defaultdict(list)
    for conversation in conversations:
        groups[conversation.split, conversation.media_places].append(conversation)
    clips: dict[Key, Clip] = {}
    for (_, own_places), members in groups.items():
        clips |= _clips(members, folders(own_places), recordings, one_meld_part)
    if places:
        _check_places([(u, clips[key]) for key, u in rows(newly_placed) if key in clips], places)
    clips, memory = _identified(clips, earlier), _Memory(earlier)

    def with_clip(conversation: Conversation, utterance: Utterance) -> Utterance:
        clip = clips.get(conversation.key(utterance))
        if not (clip and clip.digest):
            clip = memory.clip(conversation, utterance) or clip
        return utterance if clip == utterance.clip else replace(utterance, clip=clip)

    return [replace(c, utterances=tuple(with_clip(c, u) for u in c.utterances)) for c in conversations]


class _Memory:
    """The clips that were found before, by what the corpus calls them: an utterance may have been renamed since."""

    def __init__(self, earlier: Sequence[Conversation]) -> None:
        found = [(c, u) for c in earlier for u in c.utterances if u.clip and u.clip.digest]
        self._by_name = {self._name(c, u): u.clip for c, u in found}
        self._by_key = {(c.key(u), u.media): (c.folder, u.clip) for c, u in found}

    def clip(self, conversation: Conversation, utterance: Utterance) -> Clip | None:
        folder, clip = self._by_key.get((conversation.key(utterance), utterance.media), ("", None))
        if clip and (folder == conversation.folder or not os.path.isdir(folder)):  # the same table, or one that moved
            return clip
        return self._by_name.get(self._name(conversation, utterance))

    @staticmethod
    def _name(conversation: Conversation, utterance: Utterance) -> tuple[object, ...]:
        return conversation.folder, conversation.media_places, _subtitle_file(conversation, utterance), utterance.media


def _subtitle_file(conversation: Conversation, utterance: Utterance) -> str:
    """The path of the subtitles that it is from, if it is. Only their name is known to an index of format 1."""
    if not utterance.media.file.startswith(RECORDING):
        return ""
    name = utterance.media.file.removeprefix(RECORDING)
    return next((source for source in conversation.sources if Path(source).stem == name), f"{name}.srt")


def _recordings(
    conversations: Sequence[Conversation], folders: MediaFolders, known: Sequence[Conversation]
) -> dict[str, str]:
    """By subtitle file. Each keeps the recording that it was given, and never takes another's."""
    subtitles = {_subtitle_file(c, u) for c in conversations for u in c.utterances} - {""}
    found = {file: u.clip.path for c in known for u in c.utterances if u.clip and (file := _subtitle_file(c, u))}
    found |= folders.recordings(subtitles)
    if lost := sorted(subtitles - found.keys()):
        name = Path(lost[0]).stem
        raise InputError(f'--media has no recording for the subtitles "{name}". Give it one named like {name}.mp4.')
    return found


def _check_places(clips: Sequence[tuple[Utterance, Clip]], places: tuple[str, ...]) -> None:
    if not any(os.path.isfile(clip.path) for _, clip in clips):
        forms = "dia1utt1.mp4, train_splits/dia0_utt0.mp4 or S01E01.mkv"
        example = next((clip.path for utterance, clip in clips if utterance.media.file), forms)
        raise InputError(f"--media {', '.join(places)} holds none of the corpus's media, such as {example}.")


def _clips(
    conversations: Sequence[Conversation], folders: MediaFolders, recordings: Mapping[str, str], one_meld_part: bool
) -> dict[Key, Clip]:
    """For one split. A form of which the split has no file at all was not given, so nothing is missing from it."""
    found = {
        form: {key: path for key, u in rows(conversations) if (path := folders.find(u.media, form, one_meld_part))}
        for form in _FORMS
    }
    clips = {}
    for conversation in conversations:
        for utterance in conversation.utterances:
            key, media = conversation.key(utterance), utterance.media
            forms = [form for form in _FORMS if found[form] and getattr(media, form)]
            forms = [form for form in forms if form != "episode" or media.end is not None]
            if subtitles := _subtitle_file(conversation, utterance):
                if subtitles in recordings:
                    clips[key] = Clip(recordings[subtitles], media.start, media.end)
            elif media.file:
                clips[key] = Clip(folders.named(media.file, conversation.folder), media.start, media.end)
            elif forms:
                form = next((form for form in forms if key in found[form]), forms[0])
                expected = os.path.join((folders.folders or folders.files)[0], getattr(media, form))
                cut = (media.start, media.end) if form == "episode" else (None, None)
                clips[key] = Clip(found[form].get(key, expected), *cut)
    return clips


def _identified(clips: Mapping[Key, Clip], earlier: Sequence[Conversation]) -> dict[Key, Clip]:
    """With their digests. A file is hashed again only if its size or time has changed."""
    known = {(u.clip.path, u.clip.stamp): u.clip.digest for _, u in rows(earlier) if u.clip}
    paths = list({clip.path for clip in clips.values()})
    with ThreadPoolExecutor(8) as pool:
        identities = dict(zip(paths, pool.map(lambda path: _identify(path, known), paths)))
    return {key: Clip(clip.path, clip.start, clip.end, *identities[clip.path]) for key, clip in clips.items()}


def _identify(path: str, known: Mapping[tuple[str, str], str]) -> tuple[str, str]:
    """A regular file's digest and stamp. Whatever else is wrong is reported when the clip is decoded."""
    if not os.path.isfile(path):
        return "", ""
    status = os.stat(path)
    stamp = f"{status.st_size}:{status.st_mtime_ns}"
    try:
        return known.get((path, stamp)) or file_digest(path), stamp
    except OSError:
        return "", ""
