"""Bringing the index up to date with the corpus files and media that a run names."""

import logging
import os
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from emocause.data.corpus import Conversation, describe_size, rows, splits
from emocause.data.merge import merge
from emocause.data.storage.index import Index, is_index, read_index
from emocause.extract.media.locate import media_places, with_clips
from emocause.runtime.arguments import Places
from emocause.runtime.errors import InputError

log = logging.getLogger("emocause")


def updated_index(path: Path, given: Sequence[Conversation], media: Places = (), replace_splits: bool = False) -> Index:
    """The index at `path` with the `given` conversations in it. Writes nothing.

    A file replaces the conversations that came from it, and leaves the others, unless `replace_splits` drops those
    of the same splits. `media` applies to the given conversations, or to all of them when none is given.
    """
    if not is_index(path) or path.is_dir():
        raise InputError(f"{path} cannot be the index. Give -o a file name that ends in .h5.")
    if not given and not path.exists():
        raise InputError(f"{path} does not exist yet. Name a corpus, as in: extract-features talks.csv")
    places = media_places(media)
    index = read_index(path) if path.exists() else Index(path, ())
    earlier = index.conversations
    if given:
        given = _with_places(given, places, earlier)
        conversations = _in_order(_combined(earlier, given, replace_splits, path), earlier)
    else:
        conversations = [replace(c, media_places=places or c.media_places) for c in earlier]
    return replace(index, conversations=tuple(with_clips(conversations, places, earlier)))


def _with_places(
    given: Sequence[Conversation], places: tuple[str, ...], earlier: Sequence[Conversation]
) -> list[Conversation]:
    """With no --media, a conversation keeps its file's, else its split's, else all that the index knows."""
    by_file = {source: c.media_places for c in earlier for source in c.sources}
    by_split = {c.split: c.media_places for c in earlier if c.media_places}
    every = tuple(dict.fromkeys(place for c in earlier for place in c.media_places))
    return [replace(c, media_places=places or by_file.get(c.sources[0]) or by_split.get(c.split, every)) for c in given]


def _combined(
    earlier: Sequence[Conversation], given: Sequence[Conversation], replace_splits: bool, path: Path
) -> list[Conversation]:
    real = cache(os.path.realpath)
    named = {real(source) for c in given for source in c.sources}
    replaced = splits(given) if replace_splits else []
    kept = []
    for conversation in earlier:
        others = tuple(source for source in conversation.sources if real(source) not in named)
        if conversation.split not in replaced and (others or not conversation.sources):
            kept.append(_as_from(others, conversation))
    try:
        combined = merge([*kept, *given])
    except InputError as error:
        advice = f"{path} is unchanged. --replace drops what it holds of the splits that you name."
        raise InputError(f"{error} If you have edited both, name both. {advice}") from None
    keys = {(c.split, c.id) for c in combined}
    if gone := [c for c in earlier if (c.split, c.id) not in keys]:
        log.info('%d conversations leave the index, as "%s" of split "%s" does.', len(gone), gone[0].id, gone[0].split)
    return combined


def _as_from(sources: tuple[str, ...], conversation: Conversation) -> Conversation:
    """What is left of it when only these of its files count."""
    with_labels = tuple(source for source in conversation.label_sources if source in sources)
    if conversation.label_sources and not with_labels:
        conversation = conversation.without_labels()
    return replace(conversation, sources=sources, label_sources=with_labels)


def _in_order(conversations: Sequence[Conversation], earlier: Sequence[Conversation]) -> list[Conversation]:
    """Splits and files keep their places, so reading a file again moves nothing."""
    every = [*earlier, *conversations]
    split_order = {split: at for at, split in enumerate(splits(every))}
    file_order = {first: at for at, first in enumerate(dict.fromkeys(frozenset(c.sources) for c in every))}
    return sorted(conversations, key=lambda c: (split_order[c.split], file_order[frozenset(c.sources)]))


def log_coverage(index: Index) -> None:
    for split in splits(index.conversations):
        members = [c for c in index.conversations if c.split == split]
        clips = [u.clip for _, u in rows(members)]
        found, absent = sum(bool(clip and clip.digest) for clip in clips), clips.count(None)
        media = f"media for {found:,}, missing for {len(clips) - found - absent:,}, absent for {absent:,}"
        log.info("%s: %s; %s", split, describe_size(members), "no media" if absent == len(clips) else media)
