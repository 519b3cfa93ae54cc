"""One line of Whisper's timed tokens to timed words."""

import re
from collections.abc import Iterable
from dataclasses import replace

from emocause.extract.pretrained.tokenizer import Spelling
from emocause.extract.transcription.sentences import Word

_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]")  # Thai to Chinese


def words_of(tokens: Iterable[tuple[int, float]], start: float, spell: Spelling) -> list[Word]:
    """A token's time is its end. Punctuation's is the end of the pause, at which the next word starts."""
    words: list[Word] = []
    for text, end in _pieces(tokens, spell):
        is_spoken = any(character.isalnum() for character in text)
        if not words or text.startswith(" ") or _UNSPACED.match(text):
            words.append(Word(text, min(start, end), end, opens_line=not words))
        else:
            words[-1] = replace(words[-1], text=words[-1].text + text, end=end if is_spoken else words[-1].end)
        start = end
    return words


def _pieces(tokens: Iterable[tuple[int, float]], spell: Spelling) -> list[tuple[str, float]]:
    """Tokens as text. They are made of bytes, so one character can take several."""
    pieces, pending = [], []
    for token, time in tokens:
        pending.append(token)
        text = spell(pending)
        if not text.endswith("\ufffd"):
            pieces.append((text.replace("\ufffd", ""), time))
            pending = []
    return pieces
