"""RECCON's original annotation (Poria et al., 2021), of DailyDialog and of IEMOCAP, with ECF's names for emotions."""

from typing import Any

from emocause.data.corpus import Conversation, Pair, Utterance
from emocause.data.readers.emotions import emotion, has_causes
from emocause.data.readers.source import Faults, Source, clean
from emocause.data.readers.values import NO_SPAN, identifier, nearest_span, objects, official_span

_NAMES = {
    **dict.fromkeys(("happiness", "happy", "happines", "excited"), "joy"),
    **dict.fromkeys(("angry", "frustrated"), "anger"),
    "sad": "sadness",
    "surprised": "surprise",
}
_CAUSES, _SPANS = "expanded emotion cause evidence", "expanded emotion cause span"
_OUTSIDE = "b"  # a cause that is not in the text


def recognises(source: Source) -> bool:
    match list(source.document.values())[:1] if isinstance(source.document, dict) else None:
        case [[[{"turn": _, "utterance": _}, *_], *_]]:
            return True
    return False


def read(source: Source) -> list[Conversation]:
    if not isinstance(source.document, dict):
        raise source.error("", "expected a JSON object of conversations by id, as RECCON publishes it.")
    faults, conversations = Faults(source), []
    for name, wrapped in source.document.items():
        with faults.at(f"conversation {name}"):
            turns = wrapped[0] if isinstance(wrapped, list) and len(wrapped) == 1 else None
            conversations.append(_conversation(source, clean(name), objects({"turns": turns}, "turns")))
    faults.check()
    return conversations


def _conversation(source: Source, name: str, turns: list[dict[str, Any]]) -> Conversation:
    utterances = tuple(
        Utterance(
            identifier(turn.get("turn")) or str(number),
            clean(turn.get("speaker")),
            clean(turn.get("utterance")),
            emotion(source, turn.get("emotion"), _NAMES),
        )
        for number, turn in enumerate(turns, 1)
    )
    texts = {u.id: u.text for u in utterances}
    pairs, spans = [], []
    for turn, utterance in zip(turns, utterances):
        causes, selections = turn.get(_CAUSES, []), turn.get(_SPANS, [])
        if not isinstance(causes, list) or not isinstance(selections, list) or len(causes) != len(selections):
            raise ValueError(f'turn {utterance.id} needs one "{_SPANS}" for each "{_CAUSES}".')
        for cause, words in zip(map(identifier, causes), map(clean, selections)):
            if cause == _OUTSIDE or not has_causes(utterance.emotion):
                continue
            pairs.append(Pair(utterance.id, utterance.emotion or "", cause))
            if (span := _span(words, texts.get(cause, ""))) != NO_SPAN:
                spans.append(Pair(utterance.id, utterance.emotion or "", cause, span))
    unique_pairs, unique_spans = tuple(dict.fromkeys(pairs)), tuple(dict.fromkeys(spans))
    return Conversation(source.labelled_split, name, utterances, unique_pairs, unique_spans)


def _span(words: str, text: str) -> tuple[int, int]:
    """The annotators selected characters, and some stopped inside a word."""
    span = official_span(words, text)
    return span if span != NO_SPAN else nearest_span(words, text)
