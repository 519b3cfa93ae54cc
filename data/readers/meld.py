"""The tables that MELD's authors publish: MELD's own, its dyadic ones, and EmoryNLP's."""

import re
from dataclasses import replace
from typing import Any

from emocause.data.corpus import Media, episode_name, split_in_name
from emocause.data.readers.columns import bare
from emocause.data.readers.records import Table
from emocause.data.readers.source import Source, clean
from emocause.data.readers.values import identifier

_QUOTED_NAME = re.compile(r"""'([^']*)'|"([^"]*)\"""")


def recognises(table: Table) -> bool:
    names = {bare(name) for name in table.written.values()}
    if bare(table.written.get("text", "")) != "utterance" or "utteranceid" not in names:
        return False
    return "dialogueid" in names or {"sceneid", "season", "episode"} <= names


def in_plain_columns(cells: dict[str, Any]) -> dict[str, Any]:
    """EmoryNLP numbers its scenes anew in each episode, and writes its speakers as Python lists."""
    if "conversation" in cells:
        return cells
    speaker = clean(cells.get("speaker"))
    if speaker.startswith("["):
        speaker = ", ".join(single or double for single, double in _QUOTED_NAME.findall(speaker))
    return cells | {"conversation": f"{_episode(cells)}-{identifier(cells.get('sceneid'))}", "speaker": speaker}


def with_clip_names(source: Source, cells: dict[str, Any], media: Media) -> Media:
    """The dyadic tables number their dialogues anew, while the clips keep the old numbers."""
    if "sceneid" in cells:
        return replace(media, episode=_episode(cells))
    dialogue = identifier(cells.get("olddialogueid", cells.get("conversation")))
    utterance = identifier(cells.get("oldutteranceid", cells.get("utterance")))
    part = split_in_name(source.path.stem) or source.labelled_split
    return replace(media, meld=f"{part}_dia{dialogue}_utt{utterance}", episode=_episode(cells))


def _episode(cells: dict[str, Any]) -> str:
    season, episode = identifier(cells.get("season")), identifier(cells.get("episode"))
    return episode_name(season, episode) if season.isdecimal() and episode.isdecimal() else ""
