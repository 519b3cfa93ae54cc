"""The recordings under the --media folders, by the names that a corpus may know them by."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from pathlib import Path

from emocause.data.corpus import Media, episode_name, split_in_name
from emocause.extract.media.suffixes import VIDEO_SUFFIXES, is_recording
from emocause.runtime.errors import InputError

_EPISODE = re.compile(r"(?<![a-z0-9])s?(\d{1,2})[ ._-]?[ex](\d{1,2})(?!\d)", re.IGNORECASE)


class MediaFolders:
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
                yield from (path for path in paths if is_recording(path))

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
        by_stem = defaultdict(list)
        for path in sorted({*map(Path, self.files), *self._walk()}, key=_video_first) if subtitles else ():
            by_stem[path.stem].append(path)
        found = {}
        for file in map(Path, subtitles):
            words = file.stem.split(".")  # film.en.srt goes with film.mp4
            stems = (".".join(words[:count]) for count in range(len(words), 0, -1))
            if namesakes := next(filter(None, map(by_stem.get, stems)), None):
                found[str(file)] = str(_nearest(file, namesakes))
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


def _nearest(subtitles: Path, namesakes: Sequence[Path]) -> Path:
    """The one in the same folder, or else in a folder of the same name."""
    beside = [path for path in namesakes if path.parent == subtitles.parent]
    alike = [path for path in namesakes if path.parent.name == subtitles.parent.name]
    first, *others = beside or alike or namesakes
    if rival := next((path for path in others if path.parent != first.parent), None):
        raise InputError(f"Both {first} and {rival} could be the recording of {subtitles}. Point --media at one.")
    return first


def _video_first(path: Path) -> tuple[bool, Path]:
    return path.suffix.lower() not in VIDEO_SUFFIXES, path
