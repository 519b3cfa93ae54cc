"""One spelling for every transcript: ECF's, since that is what models are trained on.

ECF writes contractions out, drops other endings in 's, sets punctuation apart and writes a hyphen as
"...". So `I don't know!` and `I do not know !` give the same tokens.
"""

import re
from dataclasses import dataclass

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
_CLOSING = frozenset([".", ",", "!", "?", ";", ":", ")", "]", "..."])


@dataclass(frozen=True, slots=True)
class Token:
    text: str
    word: int  # which white-space-separated word of the original it came from

    @property
    def is_punctuation(self) -> bool:
        return not any(character.isalnum() for character in self.text)


def tokens(text: str) -> list[Token]:
    found: list[Token] = []
    for position, word in enumerate(text.translate(_QUOTES).split()):
        for piece in [word] if word.isalpha() and word.lower() != "cannot" else _pieces(word):
            if piece in (".", "...") and found and found[-1].text in (".", "..."):
                found[-1] = Token("...", found[-1].word)
            else:
                found.append(Token(piece, position))
    return found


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


def written(words: list[str]) -> list[str]:
    """Each token with the space that ordinary writing puts before it."""
    return [word if word in _CLOSING else f" {word}" for word in words]


def calm(words: list[str]) -> list[str]:
    """The second spelling: as a transcriber who never writes "!" would have it."""
    return ["." if word == "!" else word for word in words]


def trimmed_span(text: str) -> tuple[int, int]:
    """The whole utterance, less the words at either end that are only punctuation."""
    kept = [token.word for token in tokens(text) if not token.is_punctuation]
    return (kept[0], kept[-1] + 1) if kept else (0, len(text.split()))
