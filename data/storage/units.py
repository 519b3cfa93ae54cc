"""The corpus cut into what an encoder takes at once, and what each row depends on."""

from collections.abc import Iterable
from dataclasses import dataclass

from emocause.data import spelling
from emocause.data.corpus import HELD_OUT, Conversation, Key, Utterance, windows
from emocause.data.storage import format_1
from emocause.data.storage.preprocessing import TextSettings
from emocause.data.storage.recipe import IMPORTED, Context, Recipe
from emocause.runtime.files import digest


@dataclass(frozen=True)
class Unit:
    """An encoder sees the utterances `seen`, and gives rows for those at `owned`."""

    conversation: Conversation
    seen: range
    owned: range
    fingerprint: str  # a hash of all the input that its rows depend on
    for_training: bool  # whether its rows need what only training reads

    @property
    def utterances(self) -> tuple[Utterance, ...]:
        return self.conversation.utterances[self.owned.start : self.owned.stop]

    @property
    def context(self) -> tuple[Utterance, ...]:
        return self.conversation.utterances[self.seen.start : self.seen.stop]

    @property
    def text_cost(self) -> int:
        """Characters to encode, with a few more for each utterance's speaker or special tokens."""
        return sum(len(u.text) + 8 for u in self.context)

    @property
    def keys(self) -> list[Key]:
        return [self.conversation.key(utterance) for utterance in self.utterances]


def units(conversations: Iterable[Conversation], recipe: Recipe, for_training: bool = True) -> list[Unit]:
    """The corpus as the recipe's encoder sees it. Needs no tokenizer, so the trainer can check for stale rows."""
    settings = recipe.preprocessing
    rules = spelling.rules_digest(settings.spelling if isinstance(settings, TextSettings) else spelling.ECF)
    found = []
    for conversation in conversations:
        may_be_trained_on = for_training and conversation.split not in HELD_OUT
        for seen, owned in _ranges(len(conversation.utterances), recipe.context):
            fingerprint = _fingerprint(conversation.utterances[seen.start : seen.stop], recipe, rules)
            found.append(Unit(conversation, seen, owned, fingerprint, may_be_trained_on))
    return found


def _ranges(length: int, context: Context) -> list[tuple[range, range]]:
    if context == "conversation":
        return windows(length, core=32, before=6, after=2)
    before = 1 if context == "previous" else 0
    return [(range(max(0, at - before), at + 1), range(at, at + 1)) for at in range(length)]


def _fingerprint(context: tuple[Utterance, ...], recipe: Recipe, spelling_rules: str) -> str:
    first = context[0]
    if recipe.of_clips:
        return digest(first.clip and (first.clip.digest, first.clip.start, first.clip.end))
    if recipe.kind == IMPORTED:
        return digest(first.text, first.media)
    if recipe.context == "utterance":
        return digest(first.text)
    lines = [(u.id, u.speaker, u.text) for u in context]
    if recipe.context == "conversation" and spelling_rules != format_1.SPELLING_RULES:
        return digest(lines, spelling_rules)
    return digest(lines)


def fingerprints(conversations: Iterable[Conversation], recipe: Recipe) -> dict[Key, str]:
    """For every row, in the corpus's order."""
    return {key: unit.fingerprint for unit in units(conversations, recipe) for key in unit.keys}
