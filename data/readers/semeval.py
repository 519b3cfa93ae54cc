"""The JSON of SemEval-2024 Task 3: gold files of both subtasks, unlabelled files and predictions."""

import logging
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from emocause.data.corpus import Conversation, Media, Pair, Utterance
from emocause.data.readers.source import Source, clean, find_span, identifier, label, seconds

log = logging.getLogger("emocause")
PAIRS = "emotion-cause_pairs"
PROBABILITIES = "pair_probabilities"


def read(source: Source) -> list[Conversation]:
    parsed = parse(source, source.json(source.text()))
    for conversation in parsed:
        if not conversation.utterances:
            raise source.error(f"conversation {conversation.id}", 'it needs a "conversation" list of utterances.')
    if lost := sum(pair.span == (0, 0) for c in parsed for pair in c.spans or ()):
        log.warning(
            "%s: %d spans are not whole words of their utterance, and count as empty, by the official rule.",
            *(source.path, lost),
        )
    return parsed


def parse(source: Source, items: Any, texts: Mapping[str, Mapping[str, str]] | None = None) -> list[Conversation]:
    """`texts` gives each conversation's utterances by id, for predictions that do not repeat them."""
    if not isinstance(items, list):
        raise source.error("", 'expected a JSON list of objects with "conversation_ID".')
    found: dict[str, tuple[tuple[Utterance, ...], tuple[Pair, ...] | None]] = {}
    for number, item in enumerate(items, 1):
        place = f"item {number}"
        try:
            name = _id(item, "conversation_ID")
            place = f"conversation {name}"
            if name in found:
                raise ValueError("this id is used twice. Give each conversation its own.")
            utterances = tuple(map(_utterance, _list(item, "conversation")))
            known = {u.id: u.text for u in utterances} or (texts or {}).get(name, {})
            pairs = tuple(_pair(pair, known) for pair in _list(item, PAIRS))
            chances = _list(item, PROBABILITIES)
            if len(chances) == len(pairs) and all(isinstance(chance, float | int) for chance in chances):
                pairs = tuple(replace(pair, probability=chance) for pair, chance in zip(pairs, chances))
            found[name] = utterances, pairs if item.get(PAIRS) is not None else None
        except ValueError as error:
            raise source.error(place, str(error)) from None
    kinds = {pair.span is not None for _, pairs in found.values() for pair in pairs or ()}
    if len(kinds) > 1:
        raise source.error("", "some causes have spans and some do not. Keep one subtask to a file.")
    spans = kinds == {True}
    return [
        Conversation(source.default_split, name, utterances, *((None, pairs) if spans else (pairs, None)))
        for name, (utterances, pairs) in found.items()
    ]


def _id(item: Any, key: str) -> str:
    if not isinstance(item, dict) or not identifier(item.get(key)):
        raise ValueError(f'expected an object with "{key}".')
    return identifier(item[key])


def _list(item: dict[str, Any], key: str) -> list[Any]:
    if not isinstance(item.get(key), list | None):
        raise ValueError(f'"{key}" must be a list.')
    return item.get(key) or []


def _utterance(item: Any) -> Utterance:
    name = _id(item, "utterance_ID")
    source = _list(item, "video_source") or [None] * 3
    if len(source) != 3:
        raise ValueError(f'"video_source" of utterance {name} must be [episode, start, end].')
    media = Media(
        competition=clean(item.get("video_name")),
        meld=clean(item.get("meld_name")),
        episode=clean(source[0]),
        start=seconds(source[1]),
        end=seconds(source[2]),
    )
    return Utterance(name, clean(item.get("speaker")), clean(item.get("text")), label(item.get("emotion")), media)


def _pair(item: Any, texts: Mapping[str, str]) -> Pair:
    if not (isinstance(item, list) and len(item) == 2):
        raise ValueError(f'{str(item)[:80]} is not a pair. Write two strings, as in ["3_joy", "2"].')
    utterance, emotion = _split_id(clean(item[0]), texts)
    cause, words = _split_id(identifier(item[1]), texts)
    if not emotion:
        raise ValueError(f'"{item[0]}" names no emotion. Write it as in "3_joy".')
    span, approximate = None, False
    if words is not None:
        positions = re.fullmatch(r"(\d{1,9})_(\d{1,9})", words)
        span = (int(positions[1]), int(positions[2])) if positions else find_span(words, texts.get(cause, ""))
        if span == (0, 0) and not positions:
            span, approximate = find_span(words, texts.get(cause, ""), attached_punctuation=True), True
        if span[0] > span[1]:
            raise ValueError(f'the span "{item[1]}" ends before it starts. Write utterance_start_end.')
    return Pair(utterance, emotion.strip().lower(), cause, span, approximate=approximate)


def _split_id(text: str, known: Mapping[str, str]) -> tuple[str, str | None]:
    """Cut "3_joy" after the utterance id, which in a user's corpus may itself hold underscores."""
    ends = [match.start() for match in re.finditer("_|$", text)]
    end = next((end for end in reversed(ends) if text[:end] in known), None)
    name = text[:end] if end is not None else re.sub(r"^U(?=\d)", "", text[: ends[0]].strip())
    end = ends[0] if end is None else end
    return name, text[end + 1 :] if end < len(text) else None
