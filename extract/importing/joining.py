"""Which utterance each imported array belongs to."""

import logging
from collections import defaultdict
from collections.abc import Sequence, Set
from pathlib import PurePosixPath

import numpy as np

from emocause.data.corpus import Key, Utterance, only_meld_part, rows, split_in_name, split_name
from emocause.data.storage.index import Index
from emocause.extract.importing.feature_files import NamedArray
from emocause.extract.media.suffixes import is_recording
from emocause.runtime.errors import InputError

log = logging.getLogger("emocause")


def join(index: Index, arrays: Sequence[NamedArray]) -> dict[Key, np.ndarray]:
    """By name; or by position, for a single array that no utterance is named like."""
    names = _Names(index)
    if len(arrays) == 1 and not names.find(arrays[0]) and (arrays[0].values.ndim > 1 or not arrays[0].name):
        return _by_position(index, arrays[0])
    found: dict[Key, NamedArray] = {}
    unknown = []
    for array in arrays:
        if not array.name:
            raise InputError(f"{array.file} has no names, so it must hold every row and be given alone.")
        keys = names.find(array)
        if not keys:
            unknown.append(array)
        for key in keys:
            if key in found:
                raise InputError(
                    f'"{found[key].name}" in {found[key].file} and "{array.name}" in {array.file} '
                    f"are both {'/'.join(key)}. Keep one."
                )
            found[key] = array
    _check_match(names, len(arrays), found.keys(), unknown)
    return {key: array.values for key, array in found.items()}


def _by_position(index: Index, array: NamedArray) -> dict[Key, np.ndarray]:
    keys = [key for key, _ in rows(index.conversations)]
    count = len(array.values) if array.values.ndim else 1
    if count != len(keys):
        raise InputError(
            f"{array.file} has {count:,} rows and {index.path} has {len(keys):,} utterances. "
            "One array must have a row for each, in the index's order; else name each row split/conversation/utterance."
        )
    log.info("%s names no rows, so they are taken in the index's order.", array.file)
    return dict(zip(keys, array.values))


def _check_match(names: _Names, given: int, found: Set[Key], unknown: Sequence[NamedArray]) -> None:
    """A corpus may use only some of the clips that features exist for. But ids that are off by one must not pass."""
    if not unknown:
        return
    matched, splits_found = len(found), {split for split, _, _ in found}
    counts = f"{len(unknown):,} of {given:,} names match no utterance"
    misnumbered = [array for array in unknown if names.is_misnumbered(array.name, splits_found)]
    if misnumbered or (2 * len(unknown) > given and 2 * matched < names.count):
        example = (misnumbered or unknown)[0]
        raise InputError(
            f'{example.file}: {counts} (first: "{example.name}"), and {matched:,} of the index\'s {names.count:,} '
            f"utterances get a row. The index knows names such as {names.examples}."
        )
    log.info('%s, and are left out (first: "%s" in %s).', counts, unknown[0].name, unknown[0].file)


class _Names:
    """Each utterance under its key, and under the names of its own clip."""

    def __init__(self, index: Index) -> None:
        self._by_key = {"/".join(key): key for key, _ in rows(index.conversations)}
        self._by_clip: dict[str, list[Key]] = defaultdict(list)
        self._files: dict[str, set[str]] = defaultdict(set)  # the files that go by each name
        for key, utterance in rows(index.conversations):
            for name, file in _clip_names(utterance):
                self._by_clip[name].append(key)
                self._files[name].add(file)
        self._only_meld_part = only_meld_part(index.conversations)
        self._conversations = {f"{c.split}/{c.id}" for c in index.conversations}
        self._by_ids: dict[str, list[Key]] = defaultdict(list)  # by conversation/utterance
        for key in self._by_key.values():
            self._by_ids["/".join(key[1:])].append(key)
        self.count = len(self._by_key)
        self.examples = " and ".join(f'"{name}"' for name in [*self._by_key][:1] + [*self._by_clip][:2])

    def is_misnumbered(self, name: str, splits_found: Set[str]) -> bool:
        """Whether an unknown name is of a known conversation, or fits one of a split that got no row at all."""
        if _with_usual_split(name).rpartition("/")[0] in self._conversations:
            return True
        return any(key[0] not in splits_found for key in self._by_ids.get(name.partition("/")[2], ()))

    def find(self, array: NamedArray) -> list[Key]:
        """Several, where a corpus uses one clip twice."""
        for key in (array.name, _with_usual_split(array.name)):
            if key in self._by_key:
                return [self._by_key[key]]
        path = PurePosixPath(_without_suffix(array.name))
        # MELD's names repeat in each of its splits, so the file's or a folder's name says which is meant.
        places = (*path.parts[:-1][::-1], array.file.stem, array.file.parent.name)
        part = next(filter(None, map(split_in_name, places)), self._only_meld_part)
        for name in (str(path), f"{part}_{path.name}", path.name):
            if len(self._files.get(name, ())) > 1:
                first, second, *_ = sorted(self._files[name])
                raise InputError(
                    f'{array.file}: "{array.name}" could be {first} or {second}. Name it split/conversation/utterance.'
                )
            if name in self._by_clip:
                return self._by_clip[name]
        return []


def _with_usual_split(name: str) -> str:
    """The index knows `valid` as `dev`."""
    split, slash, rest = name.partition("/")
    return split_name(split) + slash + rest


def _clip_names(utterance: Utterance) -> list[tuple[str, str]]:
    """Each with the file that it stands for. A recording that is cut by time is no one utterance's."""
    media = utterance.media
    names = [(_without_suffix(name), name) for name in (media.meld, media.competition) if name]
    if media.file and media.start is None and media.end is None:
        path = _without_suffix(media.file)
        file = utterance.clip.path if utterance.clip else media.file
        names += [(name, file) for name in dict.fromkeys([PurePosixPath(path).name, path])]
    return names


def _without_suffix(name: str) -> str:
    name = name.replace("\\", "/")
    return name.rpartition(".")[0] if is_recording(name) else name
