"""Finding each utterance's recording: a named file, or ECF's clips in any of the three forms that users have."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from emocause.data.corpus import RECORDING, Clip, Conversation, Key, Media, Utterance, episode_name, rows, split_in_name
from emocause.runtime.errors import InputError
from emocause.runtime.files import file_digest

_EPISODE = re.compile(r"(?<![a-z0-9])s?(\d{1,2})[ ._-]?[ex](\d{1,2})(?!\d)", re.IGNORECASE)
_VIDEO_SUFFIXES = {".mp4", ".mkv", ".avi", ".mov", ".m4v", ".webm", ".ts", ".mpg", ".mpeg", ".wmv", ".flv"}
_MEDIA_SUFFIXES = _VIDEO_SUFFIXES | {".wav", ".flac", ".mp3", ".ogg", ".opus", ".m4a"}
_FORMS = ("competition", "meld", "episode")  # in order of preference


class Library:
    """What lies under the --media folders."""

    def __init__(self, places: Sequence[str]) -> None:
        self.folders = [place for place in places if os.path.isdir(place)]
        self.files = [place for place in places if os.path.isfile(place)]

    @cached_property
    def _names(self) -> dict[str, list[str]]:
        """Every media file under the ECF names that it could answer to."""
        names = defaultdict(list)
        for path in sorted({*map(Path, self.files), *self._walk()}, key=_video_first):
            stem = path.stem.lower()
            if re.fullmatch(r"dia\d+_utt\d+", stem):  # MELD's names repeat, so the folder says which it is
                part = next(filter(None, (split_in_name(folder.name) for folder in list(path.parents)[:2])), "")
                stem = f"{part}_{stem}"
            elif match := _EPISODE.search(stem):
                stem = episode_name(match[1], match[2]).lower()
            names[stem].append(str(path))
        return names

    def _walk(self) -> Iterator[Path]:
        visited = set()
        for top in self.folders:
            for folder, below, files in os.walk(top, followlinks=True):
                if os.path.realpath(folder) in visited:
                    below.clear()
                    continue
                visited.add(os.path.realpath(folder))
                paths = (Path(folder, name) for name in files if not name.startswith("."))
                yield from (path for path in paths if path.suffix.lower() in _MEDIA_SUFFIXES)

    def named(self, file: str, table_folder: str) -> str:
        """The first candidate that exists, else the first. A table written on Windows has backslashes."""
        spellings = dict.fromkeys([file, file.replace("\\", "/")])
        paths = [os.path.join(folder, name) for folder in (table_folder, *self.folders) for name in spellings]
        paths += [path for path in self.files if os.path.basename(path) == file]
        return os.path.abspath(next(filter(os.path.isfile, paths), paths[0]))

    def recordings(self, subtitles: Collection[str]) -> dict[str, str]:
        """For each subtitle file, the recording of the same name. One of each go together whatever their names."""
        if len(subtitles) == len(self.files) == 1:
            return dict.fromkeys(subtitles, self.files[0])
        found: dict[str, str] = {}
        for path in (
            sorted({*map(Path, self.files), *self._walk()}, key=_video_first, reverse=True) if subtitles else ()
        ):
            found |= {name: str(path) for name in subtitles if f"{name}.".startswith(f"{RECORDING}{path.stem}.")}
        return found

    def find(self, media: Media, form: str, one_meld_part: bool) -> str | None:
        name = getattr(media, form).lower().removesuffix(".mp4")
        paths = self._names.get(name) if name else None
        if name and not paths and form == "meld" and one_meld_part:
            paths = self._names.get(name[name.find("_") :])
        if not paths:
            return None
        rivals = [path for path in paths[1:] if _video_first(Path(path))[0] == _video_first(Path(paths[0]))[0]]
        if rivals and os.path.getsize(rivals[0]) != os.path.getsize(paths[0]):
            raise InputError(f"Both {paths[0]} and {rivals[0]} could be {name}. Point --media at one of them.")
        return paths[0]


def _video_first(path: Path) -> tuple[bool, Path]:
    return path.suffix.lower() not in _VIDEO_SUFFIXES, path


def locate(
    conversations: Sequence[Conversation],
    media: Mapping[str, Sequence[str]],
    recordings: Mapping[str, str],
    earlier: Sequence[Conversation],
) -> list[Conversation]:
    """Give each utterance its clip. One with no clip is absent; a clip with no digest is missing.

    A clip that was found `earlier` and is now out of reach keeps its digest, so its rows stay good when
    stores travel without their media.
    """
    libraries = {places: Library(places) for places in {tuple(places) for places in media.values()} | {()}}
    one_meld_part = len({u.media.meld.split("_")[0] for _, u in rows(conversations)} - {""}) == 1
    by_split = defaultdict(list)
    for conversation in conversations:
        by_split[conversation.split].append(conversation)
    clips: dict[Key, Clip] = {}
    for split, members in by_split.items():
        clips |= _clips(members, libraries[tuple(media.get(split, ()))], recordings, one_meld_part)

    tables = {(c.split, c.id): c.folder for c in conversations}
    same_table = (c for c in earlier if tables.get((c.split, c.id)) == c.folder or not os.path.isdir(c.folder))
    before = {key: u for key, u in rows(same_table) if u.clip and u.clip.digest}
    known = {(u.clip.path, u.clip.stamp): u.clip.digest for _, u in rows(earlier) if u.clip}
    paths = list({clip.path for clip in clips.values()})
    with ThreadPoolExecutor(8) as pool:
        identities = dict(zip(paths, pool.map(lambda path: _identify(path, known), paths)))

    def with_clip(key: Key, utterance: Utterance) -> Utterance:
        clip = clips.get(key)
        if clip:
            clip = Clip(clip.path, clip.start, clip.end, *identities[clip.path])
        if not (clip and clip.digest) and key in before and before[key].media == utterance.media:
            clip = before[key].clip
        return utterance if clip == utterance.clip else replace(utterance, clip=clip)

    return [replace(c, utterances=tuple(with_clip(c.key(u), u) for u in c.utterances)) for c in conversations]


def _clips(
    conversations: Sequence[Conversation], library: Library, recordings: Mapping[str, str], one_meld_part: bool
) -> dict[Key, Clip]:
    """For one split. A form of which the split has no file at all was not given, so nothing is missing from it."""
    found = {
        form: {key: path for key, u in rows(conversations) if (path := library.find(u.media, form, one_meld_part))}
        for form in _FORMS
    }
    clips = {}
    for conversation in conversations:
        for utterance in conversation.utterances:
            key, media = conversation.key(utterance), utterance.media
            forms = [form for form in _FORMS if found[form] and getattr(media, form)]
            forms = [form for form in forms if form != "episode" or media.end is not None]
            if media.file.startswith(RECORDING):
                if media.file in recordings:
                    clips[key] = Clip(recordings[media.file], media.start, media.end)
            elif media.file:
                clips[key] = Clip(library.named(media.file, conversation.folder), media.start, media.end)
            elif forms:
                form = next((form for form in forms if key in found[form]), forms[0])
                expected = os.path.join((library.folders or library.files)[0], getattr(media, form))
                cut = (media.start, media.end) if form == "episode" else (None, None)
                clips[key] = Clip(found[form].get(key, expected), *cut)
    return clips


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
