"""What a text model reads for a unit, and which of its characters belong to which word."""

from dataclasses import dataclass

import numpy as np

from emocause.data import spelling
from emocause.data.corpus import UNKNOWN_SPEAKER, speaker_numbers
from emocause.data.storage.preprocessing import TextSettings
from emocause.data.storage.recipe import Recipe
from emocause.data.storage.units import Unit

# Speakers are renamed as they appear, so that no feature depends on knowing who they are.
_ALIASES = ("Alex", "Sam", "Jordan", "Taylor", "Chris", "Pat", "Robin", "Casey", "Lee", "Morgan", "Jamie", "Kim")
_UNKNOWN = "Someone"
NO_WORD = -1  # a speaker's name, or an utterance that is only context


@dataclass(frozen=True)
class Script:
    text: str
    word_ending_at: np.ndarray | None  # [characters + 1]; None if every token, special ones too, is one "word"
    word_counts: list[int]  # of each utterance that it gives a row for
    pooled: list[bool]  # for each word, whether it counts in its utterance's mean


def alone(text: str) -> Script:
    """The mean takes in the special tokens, as the papers' code and sentence-transformers do."""
    return Script(text, None, [1], [True])


def in_context(unit: Unit, recipe: Recipe, exclamations: bool = True) -> Script:
    """The unit as `Name: text` lines."""
    settings = recipe.settings(TextSettings)
    pieces: list[str] = []
    words: list[int] = []  # of each piece
    word_counts: list[int] = []
    pooled: list[bool] = []
    for at, utterance, name in zip(unit.seen, unit.context, _names(unit, settings)):
        tokens = spelling.tokens(utterance.text, settings.spelling)
        if not exclamations:
            tokens = spelling.without_exclamations(tokens)
        pieces.append(f"\n{name}:" if pieces else f"{name}:")
        words.append(NO_WORD)
        pieces += spelling.written(tokens, settings.spelling)
        if at in unit.owned:
            words += range(len(pooled), len(pooled) + len(tokens))
            word_counts.append(len(tokens))
            pooled += _pooled(tokens, recipe)
        else:
            words += [NO_WORD] * len(tokens)
    word_ending_at = np.repeat([NO_WORD, *words], [1, *map(len, pieces)])
    return Script("".join(pieces), word_ending_at, word_counts, pooled)


def _names(unit: Unit, settings: TextSettings) -> list[str]:
    speakers = [utterance.speaker for utterance in unit.context]
    if settings.speakers == "aliases, else alternating":
        speakers = [speaker or f"\0{at % 2}" for at, speaker in enumerate(speakers)]
    names = []
    for number in speaker_numbers(speakers):
        rounds, alias = divmod(number, len(_ALIASES))
        names.append(_UNKNOWN if number == UNKNOWN_SPEAKER else f"{_ALIASES[alias]}{rounds or ''}")
    return names


def _pooled(tokens: list[spelling.Token], recipe: Recipe) -> list[bool]:
    """RoBERTa turns some full stops into attention sinks, and which ones can hang on a rounding error."""
    keeps_full_stops = recipe.pooling == "mean" or len(tokens) == 1
    return [keeps_full_stops or token.text != "." for token in tokens]
