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
_CLAUSE = re.compile(
    r"\b(?:i|you|we|they|he|she|it|is|are|was|were|be|am|have|has|had|said|says|told|asked|this|that|these|what|why|how"
    r"|here|there|me|us|at|to|by|until|till|about|around|before|after|for|if|so|but|not|thing|let|just)\b|^and\b"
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


def is_phrase(label: str) -> bool:
    """Whether a label reads as the start of a sentence."""
    words = re.sub(r"\(.*\)", "", label).strip()
    if _LEAD_INS.fullmatch(words.lower()) or is_field(words):
        return True
    has_lower_case_word = any(word.islower() for word in words.split())
    return " " in words and has_lower_case_word and bool(_CLAUSE.search(words[:1].lower() + words[1:]))


def regulars(labels: Iterable[str]) -> set[str]:
    """The labels that come back. One that opens many of the turns is a speaker whatever it says, as "Question" is."""
    counts = Counter(filter(None, labels))
    often = max(2 if len(counts) == 2 else 3, counts.total() / 5)
    return {label for label, count in counts.items() if count >= (often if is_phrase(label) else 2)}


def are_names(lines: Sequence[str]) -> bool:
    """Whether lines that stand in the same place, such as first in each cue, are names with nothing to mark them."""
    names = [line for line in lines if is_bare_name(line)]
    comes_back = len(set(names)) < len(names)
    all_titles = len(names) == len(lines) and all(name.istitle() for name in names)
    return len(names) >= max(2, MOST * len(lines)) and (all_titles or (comes_back and _few(names)))


def is_bare_name(line: str) -> bool:
    return could_be_name(line) and ":" not in line and not ends_sentence(line) and not is_phrase(line)


def _few(names: Sequence[str]) -> bool:
    """Speakers take many turns each, while unpunctuated speech repeats a line only now and then."""
    return len(set(names)) <= 0.75 * len(names) and not any(name.islower() and " " in name for name in names[:1])
