"""Bringing the index up to date with the corpus files and media that a run names."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path

from emocause.data.corpus import RECORDING, Conversation, rows, splits
from emocause.data.merge import check_splits_apart
from emocause.data.storage.index import Index, is_index, read_index
from emocause.extract.media.locate import Library, locate
from emocause.runtime.arguments import Places, listed
from emocause.runtime.errors import InputError

log = logging.getLogger("emocause")


def updated_index(path: Path, given: Sequence[Conversation], media: Places) -> Index:
    """The index at `path`, with the splits in `given` added or replaced. Writes nothing.

    `media` applies to the given splits, or to all of them when none is given.
    """
    if not is_index(path) or path.is_dir():
        raise InputError(f"{path} cannot be the index. Give -o a file name that ends in .h5.")
    if not given and not path.exists():
        raise InputError(f"{path} does not exist yet. Name a corpus, as in: extract-features talks.csv")
    for place in listed(media):
        if not os.path.exists(place):
            raise InputError(f"--media {place}: there is no such folder or file. Check the path.")
    earlier = read_index(path) if path.exists() else Index(path, ())
    named = splits(given)
    kept = [c for c in earlier.conversations if c.split not in named]
    if kept and given:
        try:
            check_splits_apart((path, c) for c in (*kept, *given))
        except InputError as error:
            advice = f"To drop a split, delete {path} and name the corpus again; the stores keep their work."
            raise InputError(f"{error} {advice}") from None
    ids = {(c.split, c.id) for c in given}
    if dropped := [c for c in earlier.conversations if c.split in named and (c.split, c.id) not in ids]:
        log.warning('Split "%s" is replaced, and %d earlier conversations leave it.', dropped[0].split, len(dropped))
    order = splits([*earlier.conversations, *given])
    conversations = sorted([*kept, *given], key=lambda c: order.index(c.split))

    places = tuple(os.path.abspath(place) for place in listed(media))
    folders = {split: earlier.media.get(split, ()) for split in order}
    remembered = tuple(dict.fromkeys(sum(earlier.media.values(), ())))
    for split in named or order:
        folders[split] = places or folders[split] or remembered
    recordings = _recordings([c for c in conversations if c.split in (named or order)], places, earlier)
    located = locate(conversations, folders, recordings, earlier.conversations)
    if places:
        _check_places([c for c in located if c.split in (named or order)], places)
    return Index(path, tuple(located), folders)


def _recordings(conversations: Sequence[Conversation], places: Sequence[str], earlier: Index) -> dict[str, str]:
    """A subtitle file keeps the recording that it was given, and never takes another's."""
    subtitles = {u.media.file for _, u in rows(conversations) if u.media.file.startswith(RECORDING)}
    known = {u.media.file: u.clip.path for _, u in rows(earlier.conversations) if u.clip}
    found = {name: path for name, path in known.items() if name.startswith(RECORDING)}
    found |= Library(places).recordings(subtitles)
    if places and (lost := sorted(subtitles - found.keys())):
        name = lost[0].removeprefix(RECORDING)
        raise InputError(f'--media has no recording for the subtitles "{name}". Give it one named like {name}.mp4.')
    return found


def _check_places(conversations: Sequence[Conversation], places: tuple[str, ...]) -> None:
    """A table's own paths need no --media. A clip that is only remembered from elsewhere does not count."""
    clips = [(u.clip.path, bool(u.media.file)) for _, u in rows(conversations) if u.clip]
    if not any((named or path.startswith(places)) and os.path.isfile(path) for path, named in clips):
        forms = "dia1utt1.mp4, train_splits/dia0_utt0.mp4 or S01E01.mkv"
        example = next((path for path, named in clips if named), forms)
        raise InputError(f"--media {', '.join(places)} holds none of the corpus's media, such as {example}.")


def log_coverage(index: Index) -> None:
    for split in splits(index.conversations):
        members = [c for c in index.conversations if c.split == split]
        clips = [u.clip for _, u in rows(members)]
        found = sum(bool(clip and clip.digest) for clip in clips)
        absent = clips.count(None)
        coverage = f"media for {found:,}, missing for {len(clips) - found - absent:,}, absent for {absent:,}"
        log.info(
            "%s: %s conversations, %s utterances; %s",
            *(
                split,
                f"{len(members):,}",
                f"{len(clips):,}",
                "no media" if absent == len(clips) else coverage,
            ),
        )
