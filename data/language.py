"""Refusing text that an English model would label without understanding it."""

import unicodedata
from collections import defaultdict
from collections.abc import Sequence

from emocause.data.corpus import Conversation
from emocause.data.readers.source import refuse_all
from emocause.runtime.errors import printable

_MAX_CHARACTERS = 200_000  # of a file, taken from all over it
_LAST_LATIN = "\u024f"
_MIN_OTHER = 80  # per cent of the text
# Slang and names pass for other languages in short texts: up to 30 letters, in the training lines of three corpora.
_MIN_PLAIN_LETTERS = 40
_MIN_ACCENTED_LETTERS = 20
_MIN_PLAIN_SCORE = 400  # CLD2 gives a sentence of a language 500 or more, and a string of abbreviations about 200


def refuse_other_languages(conversations: Sequence[Conversation]) -> None:
    """Raise InputError for each file that is plainly not English. In doubt, it is English."""
    texts: dict[str, list[str]] = defaultdict(list)
    for conversation in conversations:
        name = conversation.sources[0] if conversation.sources else "The conversation"
        texts[name] += [utterance.text for utterance in conversation.utterances]
    refusals = []
    for name, lines in texts.items():
        if language := _other_language(lines):
            refusals.append(
                printable(
                    f"{name}: this looks like {language}, and the ready model knows only English. Translate it, or "
                    "train on your own labels with a multilingual encoder "
                    "(extract-features --encoder FacebookAI/xlm-roberta-base) and give predict-pairs that --model."
                )
            )
    refuse_all(refusals)


def _other_language(lines: Sequence[str]) -> str | None:
    import pycld2

    step = 1 + sum(map(len, lines)) // _MAX_CHARACTERS
    # CLD2 rejects some code points, and takes ｗｉｄｅ letters for Chinese.
    plain = unicodedata.normalize("NFKC", " ".join(lines[::step]))
    text = "".join(c if c.isprintable() else " " for c in plain)
    letters = [c for c in text if c.isalpha()]
    is_latin = 2 * sum(c <= _LAST_LATIN for c in letters) >= len(letters)
    is_plain = all(map(str.isascii, letters)) and "¡" not in text and "¿" not in text
    enough = _MIN_PLAIN_LETTERS if is_plain else _MIN_ACCENTED_LETTERS
    if len(set(letters)) < 2 or (is_latin and len(letters) < enough):  # ಠ_ಠ is not Kannada
        return None
    reliable, _, found = pycld2.detect(text, isPlainText=True, bestEffort=not is_latin)
    sure = [(name, code, share) for name, code, share, score in found if not is_plain or score >= _MIN_PLAIN_SCORE]
    others = [(name, share) for name, code, share in sure if code not in ("en", "un", "sco") and "xx" not in code]
    if reliable and sum(share for _, share in others) >= _MIN_OTHER:
        return others[0][0].replace("ChineseT", "Chinese").replace("_", " ").title()
    return None
