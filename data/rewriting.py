"""A conversation as another transcriber, a chat or speech recognition would have it. The labels stay true."""

import random
import re
import unicodedata
from collections.abc import Callable
from dataclasses import replace

from emocause.data.corpus import Conversation, Utterance


def _dry(utterance: Utterance) -> Utterance:
    return replace(utterance, text=utterance.text.replace("!", "."))


def _chat(utterance: Utterance) -> Utterance:
    return replace(utterance, text=re.sub(r" ?[.,]+(?= |$)", "", utterance.text.lower()).strip() or utterance.text)


def _nameless(utterance: Utterance) -> Utterance:
    return replace(utterance, speaker="")


def _recognised(utterance: Utterance) -> Utterance:
    kept = (c if c in "'’" or not unicodedata.category(c).startswith("P") else " " for c in utterance.text.lower())
    return replace(utterance, speaker="", text=" ".join("".join(kept).split()) or utterance.text)


STYLES: dict[str, Callable[[Utterance], Utterance]] = {
    "dry": _dry,  # no "!"
    "chat": _chat,  # lower case, and no commas or full stops
    "nameless": _nameless,
    "recognised": _recognised,  # no punctuation, capitals or speakers
}
_HOW_OFTEN = {"dry": 15, "chat": 8, "nameless": 7, "recognised": 20}


def rewritten(conversation: Conversation, style: str | None) -> Conversation:
    """Spans count words, which rewriting may move, so only the pairs are kept."""
    if style is None:
        return conversation
    utterances = tuple(map(STYLES[style], conversation.utterances))
    return replace(conversation, utterances=utterances, pairs=conversation.causes, spans=None)


def random_style(rng: random.Random, share: float) -> str | None:
    """A style for `share` of the calls, and otherwise None."""
    return rng.choices(list(_HOW_OFTEN), list(_HOW_OFTEN.values()))[0] if rng.random() < share else None
