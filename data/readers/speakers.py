"""Deciding which of the labels in a file are speakers.

The evidence is how the file uses a label: whether it comes back, and whether all its lines have one. The word lists
only settle what is left, since `Listen:` and `Leo:` may each stand once.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from emocause.data.readers.speech import ends_sentence

MAX_NAME = 80  # characters. Zoom's names carry pronouns and employers.
MOST = 0.8
_NEARLY_ALL = 0.9
_LABEL = re.compile(rf"([^:：]{{1,{MAX_NAME}}}?) ?(?::(?!//|\\|[)(DP](?!\w)|(?<=\d:)\d)|：)\s*(.*)")
_NOT_IN_A_NAME = re.compile(r"""[!?…=<>{}]|^["“]|\d:\d\d|\b(?:19|20)\d\d,|, (?:19|20)\d\d\b|\d[./]\d\d?[./]\d|,$""")
_FIELDS = re.compile(
    r"(?:\w+ )?(?:date|time|location|place|venue|title|topic|duration|length|file|filename|source|language|project"
    r"|participants|attendees|speakers|keywords|summary|agenda|setting|id)(?: (?:of|and) \w+| name)?"
    r"|subject|present|recording|transcript|transcriber|interview|meeting|episode|study|version|tags|\w+ed (?:by|on)"
)
_LEAD_INS = re.compile(
    r"listen|look|note|notes|nb|ps|p\.s\.|remember|warning|caution|important|update|edit|example|tip|hint|first|second"
    r"|third|finally|also|plus|so|and|but|well|okay|ok|yes|no|wait|again|now|anyway|honestly|seriously|translation"
    r"|problem|result|reason|question|answer|quote|correction|reminder|fact|action items?|(?:good|bad) news"
    r"|(?:step|rule|number|chapter|part|option) \w+"
)
_CLAUSE = re.compile(r"\b(?:i|you|we|they|he|she|it|is|are|was|were|am|have|has|had|said|says|told|asked)\b")
_SMALL_WORDS = re.compile(
    r"\b(?:this|that|these|what|why|how|here|there|me|us|be|at|to|by|until|till|about|around|before|after|for|if|so|but"
    r"|not|thing|let|just)\b|^and\b"
)


def split_label(line: str) -> tuple[str, str]:
    """("Ana", "Hello") from "Ana: Hello", and ("", line) where nothing that could be a name stands before a colon."""
    match = _LABEL.fullmatch(line)
    name = bare_name(match[1]) if match else ""
    return (name, match[2]) if match and could_be_name(name) else ("", line)


def bare_name(name: str) -> str:
    name = " ".join(name.split())
    return name[1:-1].strip() if name[:1] + name[-1:] in ("[]", "<>", "()") else name


def could_be_name(name: str) -> bool:
    balanced = name.count("(") == name.count(")") and name.count("[") == name.count("]")
    return 0 < len(name) <= MAX_NAME and name.count(" ") < 10 and balanced and not _NOT_IN_A_NAME.search(name)


def is_field(label: str) -> bool:
    """As in the lines above a transcript, such as "Date: 3 March"."""
    return bool(_FIELDS.fullmatch(label.lower()))


def is_lead_in(label: str) -> bool:
    """Such as "Listen" or "I told you", which nobody is called."""
    return bool(_LEAD_INS.fullmatch(label.lower())) or _has_words(label, _CLAUSE)


def is_phrase(label: str) -> bool:
    """Whether a label reads as the start of a sentence."""
    return is_lead_in(label) or is_field(label) or _has_words(label, _SMALL_WORDS)


def _has_words(label: str, pattern: re.Pattern[str]) -> bool:
    """With capitals they may be names, as in "Li He"."""
    words = re.sub(r"\(.*\)", "", label).split()
    if len(words) < 2 or not any(word.islower() for word in words):
        return False
    return bool(pattern.search(" ".join([words[0].lower(), *words[1:]])))


def is_capitalised(label: str) -> bool:
    """Its first and last words are not in lower case, as in "Ana de la Roca" and in scripts that have no case."""
    words = re.sub(r"\(.*\)", "", label).split()
    return bool(words) and not words[0].islower() and not words[-1].islower()


def regulars(labels: Iterable[str]) -> set[str]:
    """The labels that come back. One that opens many of the turns is a speaker whatever it says, as "Question" is."""
    counts = Counter(filter(None, labels))
    often = max(2 if len(counts) == 2 else 3, counts.total() / 5)
    found = {label for label, count in counts.items() if count >= (often if is_phrase(label) else 2)}
    fields = {label for label in found if is_field(label) and label.lower() != "subject"}  # as an interview has one
    return {label for label in found - fields if not _has_words(label, _CLAUSE)}


def is_bare_name(line: str) -> bool:
    ends_in_initial = bool(re.search(r" (?:[A-Z]|Jr|Sr)\.$", line[-5:])) and line.istitle()
    is_sentence = ends_sentence(line) and not ends_in_initial
    return could_be_name(line) and ":" not in line and not is_sentence and not is_phrase(line)


def are_names(lines: Sequence[str]) -> bool:
    """Whether lines that stand in the same place, such as first in each cue, are names with nothing to mark them."""
    names = [line for line in lines if is_bare_name(line)]
    if len(names) < max(2, MOST * len(lines)):
        return False
    # Speakers take several turns each, while speech repeats a line only now and then.
    are_full_names = all(map(str.istitle, lines)) and 2 * sum(" " in name for name in lines) > len(lines)
    return len(set(names)) <= 0.75 * len(names) or are_full_names


def open_with_names(lines: Sequence[str]) -> bool:
    """Whether the same few words open all the lines, as names with nothing after them to mark them would."""
    counts = Counter(word for line in lines for word in line.split(None, 1)[:1])
    names = [word for word, count in counts.items() if count > 2 and word[0].isupper() and not _is_common(word)]
    return len(names) > 1 and sum(counts[name] for name in names) >= _NEARLY_ALL * len(lines)


def _is_common(word: str) -> bool:
    lowered = word.lower().strip(".,!?")
    return lowered in ("the", "a", "then") or any(
        words.fullmatch(lowered.partition("'")[0]) for words in (_CLAUSE, _SMALL_WORDS, _LEAD_INS)
    )
