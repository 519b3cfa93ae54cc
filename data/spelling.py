"""Cutting an utterance into tokens, in one spelling for every English transcript: ECF's.

ECF writes contractions out, drops other endings in 's, sets punctuation apart and writes a hyphen as
"...". So `I don't know!` and `I do not know !` give the same tokens. Other languages keep their spelling.
"""

import re
from dataclasses import dataclass
from typing import Any

from emocause.runtime.files import digest

ECF, AS_GIVEN = "ecf", "as given"
EMOJI_NAMED = "ecf, emoji named"  # an encoder of bytes cannot tell 😨 from 😊, but it knows "(fearful face)"
SPELLINGS = (ECF, EMOJI_NAMED, AS_GIVEN)

_MARKS = r'.,!?;:"$&()\[\]'
_PIECE = re.compile(rf"\.\.+|[-–—…]+|[{_MARKS}]|[^-–—…{_MARKS}]+")
_QUOTES = str.maketrans("’‘`´“”", "''''\"\"")
_REWRITES = [
    (re.compile(pattern, re.IGNORECASE), replacement)
    for pattern, replacement in (
        (r"^(\w{2,}in)'$", r"\1g"),
        (r"^'+|'+$", ""),
        (r"^(w)on't$", r"\1ill not"),
        (r"^(can)(?:'t|not)$", r"\1 not"),
        (r"^(y)'know$", r"\1ou know"),
        (r"^(c)'mon$", r"\1ome on"),
        (r"^(it|that|he|she|here|there|where)'s$", r"\1 is"),
        (r"n't\b", " not"),
        (r"'re\b", " are"),
        (r"'m\b", " am"),
        (r"'ll\b", " will"),
        (r"'ve\b", " have"),
        (r"'d\b", " would"),
        (r"'s$", ""),
    )
]
_OUTER_MARKS = re.compile(rf"[{_MARKS}¿¡«»“”…]|[^{_MARKS}¿¡«»“”…](?:.*[^{_MARKS}¿¡«»“”…])?")
_CLOSING = frozenset([".", ",", "!", "?", ";", ":", ")", "]", "..."])


@dataclass(frozen=True, slots=True)
class Token:
    text: str
    word: int  # which white-space-separated word of the original it came from

    @property
    def is_punctuation(self) -> bool:
        return not any(character.isalnum() for character in self.text)


def tokens(text: str, spelling: str = ECF) -> list[Token]:
    if spelling == AS_GIVEN:
        return [Token(piece, at) for at, word in enumerate(text.split()) for piece in _OUTER_MARKS.findall(word)]
    found: list[Token] = []
    words = list(enumerate(text.translate(_QUOTES).split()))
    if spelling == EMOJI_NAMED and not text.isascii():
        words = [(position, part) for position, word in words for part in _with_emoji_named(word).split()]
    for position, word in words:
        for piece in [word] if word.isalpha() and word.lower() != "cannot" else _pieces(word):
            if piece in (".", "...") and found and found[-1].text in (".", "..."):
                found[-1] = Token("...", found[-1].word)
            else:
                found.append(Token(piece, position))
    return found


def _with_emoji_named(word: str) -> str:
    """One that is repeated is named once."""
    import emoji

    def name(_: str, about: dict[str, Any]) -> str:
        return f" ({re.sub(r'_?[a-z-]+_skin_tone', '', about['en'].strip(':')).replace('_', ' ')}) "

    return re.sub(r"( \([^()]+\) )\1+", r"\1", emoji.replace_emoji(word, name))


def _pieces(word: str) -> list[str]:
    pieces = []
    for piece in _PIECE.findall(word):
        if piece[0] in "-–—…" or piece.startswith(".."):
            piece = "..."
        elif "'" in piece or piece.lower() == "cannot":
            for pattern, replacement in _REWRITES:
                piece = pattern.sub(replacement, piece)
        pieces += piece.split()
    return pieces


def written(found: list[Token], spelling: str = ECF) -> list[str]:
    """Each token with the space that ordinary writing, or else the original, puts before it."""
    if spelling != AS_GIVEN:
        return [token.text if token.text in _CLOSING else f" {token.text}" for token in found]
    joined = [at > 0 and token.word == found[at - 1].word for at, token in enumerate(found)]
    return [token.text if is_joined else f" {token.text}" for token, is_joined in zip(found, joined)]


def without_exclamations(found: list[Token]) -> list[Token]:
    """As a transcriber who never writes "!" would have it."""
    return [Token(".", token.word) if token.text == "!" else token for token in found]


def rules_digest(spelling: str = ECF) -> str:
    """Changes whenever the rules do: it covers their tables, and what they make of a sentence that meets each rule."""
    sentence = "'Cause y'know, it’s Ana's—I can't/won't.. . go (nothin' \"well-known\") … CANNOT $1.50! ¿Sí?"
    if spelling == EMOJI_NAMED:
        return digest(rules_digest(), written(tokens("no😭😭 👍🏽", spelling), spelling))
    tables = [(pattern.pattern, new) for pattern, new in _REWRITES], _PIECE.pattern, _QUOTES, sorted(_CLOSING)
    return digest(tables, [(tokens(sentence, s), written(tokens(sentence, s), s)) for s in (ECF, AS_GIVEN)])


def trimmed_span(text: str) -> tuple[int, int]:
    """The whole utterance, less the words at either end that are only punctuation."""
    kept = [token.word for token in tokens(text) if not token.is_punctuation]
    return (kept[0], kept[-1] + 1) if kept else (0, len(text.split()))
