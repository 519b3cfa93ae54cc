"""The JSON of SemEval-2024 Task 3: gold files of both subtasks, unlabelled files and predictions."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from emocause.data.corpus import Conversation, Media, Pair, Utterance
from emocause.data.readers.emotions import emotion, has_causes
from emocause.data.readers.source import Faults, Source, clean
from emocause.data.readers.values import NO_SPAN, identifier, leading_id, nearest_span, official_span, seconds

PAIRS = "emotion-cause_pairs"
PROBABILITIES = "pair_probabilities"


def recognises(source: Source) -> bool:
    items = source.document if isinstance(source.document, list) else []
    return any(isinstance(item, dict) and "conversation_ID" in item and "text" not in item for item in items[:10])


def read(source: Source) -> list[Conversation]:
    parsed = parse(source, source.document)
    for conversation in parsed:
        if not conversation.utterances:
            raise source.error(f"conversation {conversation.id}", 'it needs a "conversation" list of utterances.')
    missed = [pair for c in parsed for pair in c.spans or () if pair.approximate]
    if missed:
        found = sum(pair.span != NO_SPAN for pair in missed)
        source.notes.append(
            f"the official rule does not find {len(missed):,} of its spans, and scores them as empty; "
            f"training has the words of {found:,} of those"
        )
    return [replace(c, pairs=_emotional(c.pairs), spans=_emotional(c.spans)) for c in parsed]


def _emotional(pairs: tuple[Pair, ...] | None) -> tuple[Pair, ...] | None:
    """--emotion may have made some of them neutral or unlabelled."""
    return pairs and tuple(pair for pair in pairs if has_causes(pair.emotion or None))


def parse(source: Source, items: Any, texts: Mapping[str, Mapping[str, str]] | None = None) -> list[Conversation]:
    """`texts` gives each conversation's utterances by id, for predictions that do not repeat them."""
    if not isinstance(items, list):
        raise source.error("", 'expected a JSON list of objects with "conversation_ID".')
    faults = Faults(source)
    found: dict[str, tuple[tuple[Utterance, ...], tuple[Pair, ...] | None]] = {}
    for number, item in enumerate(items, 1):
        place = f"item {number}"
        try:
            name = _id(item, "conversation_ID")
            place = f"conversation {name}"
            if name in found:
                raise ValueError("this id is used twice. Give each conversation its own.")
            utterances = tuple(_utterance(source, line) for line in _list(item, "conversation"))
            known = {u.id: u.text for u in utterances} or (texts or {}).get(name, {})
            pairs = tuple(_pair(source, pair, known) for pair in _list(item, PAIRS))
            chances = _list(item, PROBABILITIES)
            if len(chances) == len(pairs) and all(isinstance(chance, float | int) for chance in chances):
                pairs = tuple(replace(pair, probability=chance) for pair, chance in zip(pairs, chances))
            found[name] = utterances, pairs if item.get(PAIRS) is not None else None
        except ValueError as error:
            faults.add(place, str(error))
    faults.check()
    kinds = {pair.span is not None for _, pairs in found.values() for pair in pairs or ()}
    if len(kinds) > 1:
        raise source.error("", "some causes have spans and some do not. Keep one subtask to a file.")
    spans = kinds == {True}
    return [
        Conversation(source.labelled_split, name, utterances, *((None, pairs) if spans else (pairs, None)))
        for name, (utterances, pairs) in found.items()
    ]


def _id(item: Any, key: str) -> str:
    name = identifier(item.get(key)) if isinstance(item, dict) else ""
    if not name:
        raise ValueError(f'expected an object with "{key}".')
    return name


def _list(item: dict[str, Any], key: str) -> list[Any]:
    if not isinstance(item.get(key), list | None):
        raise ValueError(f'"{key}" must be a list.')
    return item.get(key) or []


def _utterance(source: Source, item: Any) -> Utterance:
    name = _id(item, "utterance_ID")
    video = _list(item, "video_source") or [None] * 3
    if len(video) != 3:
        raise ValueError(f'"video_source" of utterance {name} must be [episode, start, end].')
    media = Media(
        competition=clean(item.get("video_name")),
        meld=clean(item.get("meld_name")),
        episode=clean(video[0]),
        start=seconds(video[1]),
        end=seconds(video[2]),
    )
    label = emotion(source, item.get("emotion"))
    return Utterance(name, clean(item.get("speaker")), clean(item.get("text")), label, media)


def _pair(source: Source, item: Any, texts: Mapping[str, str]) -> Pair:
    if not (isinstance(item, list) and len(item) == 2):
        raise ValueError(f'{str(item)[:80]} is not a pair. Write two strings, as in ["3_joy", "2"].')
    utterance, label = _split_id(clean(item[0]), texts)
    cause, words = _split_id(identifier(item[1]), texts)
    if not label:
        raise ValueError(f'"{item[0]}" names no emotion. Write it as in "3_joy".')
    span, approximate = None, False
    if words is not None:
        positions = re.fullmatch(r"(\d{1,9})_(\d{1,9})", words)
        span = (int(positions[1]), int(positions[2])) if positions else official_span(words, texts.get(cause, ""))
        if span == NO_SPAN and not positions:
            span, approximate = nearest_span(words, texts.get(cause, "")), True
        if span[0] > span[1]:
            raise ValueError(f'the span "{item[1]}" ends before it starts. Write utterance_start_end.')
    return Pair(utterance, emotion(source, label) or "", cause, span, approximate=approximate)


def _split_id(text: str, known: Mapping[str, str]) -> tuple[str, str | None]:
    """Cut "3_joy" after the utterance id, which in a user's corpus may itself hold underscores."""
    name = leading_id(text, known)
    if name is not None:
        return name, text[len(name) + 1 :] if name != text else None
    name, underscore, rest = text.partition("_")
    return re.sub(r"^U(?=\d)", "", name.strip()), rest if underscore else None
