"""Which of a table's columns are which fields of the plain table."""

import itertools
import re
from collections import Counter
from collections.abc import Mapping, Sequence

_GROUPS = "conversation dialogue dialog conv convo ticket thread chat session call case interaction meeting interview"
_USUAL_NAMES = {  # the likelier first, without spaces, underscores and hyphens
    "split": "split",
    "conversation": " ".join(
        ["conversation", *(group + end for group in _GROUPS.split() for end in ("id", "no", "number")), "ticket"]
    ),
    "utterance": "utteranceid utteranceidx utterance",
    "speaker": "speaker speakername speakerlabel author authorname sender sendername from username user participant "
    "character role who speakerid speakeridx authorid senderid createdby updatername name person party "
    "authortype sendertype direction",
    "text": "text message messagetext messagebody body content utterancetext transcript transcription sentence comment "
    "msg commentbody commenttext plainbody",
    "emotion": "emotion emotionlabel",
    "causes": "causes cause",
    "spans": "spans span",
    "media": "media",
    "start": "start starttime startms starttimems",
    "end": "end endtime stoptime endms endtimems",
}
FIELDS = tuple(_USUAL_NAMES)
_GROUP_NAME = re.compile(rf"(?:{_GROUPS.replace(' ', '|')}|order|issue|room|channel|scene|episode|group|file)")
_ID_NAME = re.compile(r".*(?:id|key|ref|reference|no|nr|num|number)")
_PERSON_NAME = re.compile(r"speaker|user|author|sender|agent|recipient|reply|parent")
_PARTY_NAME = re.compile(r"(?:customer|client|contact|requester|visitor|user)(?:id|name|email)?|subject|email|phone")
_ID_VALUE = re.compile(r"(?!\d{1,4}-\d\d?-\d{1,4}$)[a-zA-Z#_-]{0,40}\d[\w-]{0,60}")


def bare(name: str) -> str:
    return re.sub(r"[\s_.-]+", "", name.lower().replace("#", "no"))


def fields(header: Sequence[str], chosen: Mapping[str, str]) -> list[str]:
    """The header with fields in the place of their usual or `chosen` names. A field chosen as "" has no column."""
    names = [bare(name) for name in header]
    taken = {bare(name): field for field, name in chosen.items() if name and bare(name) in names}
    for field, usual in _USUAL_NAMES.items():
        if field in taken.values() or chosen.get(field) == "":
            continue
        if found := next((name for name in usual.split() if name in names and name not in taken), None):
            taken[found] = field
    # MELD and others keep the words under "Utterance". Only beside a text, or bare clips, is it an id.
    only_clips = "media" in taken.values() and taken.get("utterance") == "utterance"
    if "text" not in taken.values() and "utterance" in names and not only_clips and "utterance" not in chosen:
        taken["utterance"] = "text"
    return [taken.get(name, f"{name} (unused)" if name in FIELDS else name) for name in names]


def is_header(columns: Sequence[str]) -> bool:
    return "text" in columns or "media" in columns


def is_id(value: str) -> bool:
    return bool(_ID_VALUE.fullmatch(value.removesuffix(".0")))


def looks_like_conversation_id(name: str, values: Sequence[str], speakers: Sequence[str]) -> bool:
    """By its name, or by values like ids that each hold for one stretch of rows. `speakers` are of the same rows."""
    distinct = set(values) - {""}
    if len(distinct) > 1 and _PARTY_NAME.fullmatch(name):  # one customer's value, on the agent's rows too
        voices = Counter(value for value, _ in set(zip(values, speakers)) if value)
        if 2 * sum(count > 1 for count in voices.values()) >= len(voices):
            return True
    if len(distinct) < 2 or _PERSON_NAME.match(name):
        return False
    if _GROUP_NAME.fullmatch(re.sub(r"(?:name|title|path)$", "", name)) or (
        _GROUP_NAME.search(name) and _ID_NAME.fullmatch(name)
    ):
        return True
    repeats = len(distinct) < sum(map(bool, values))
    if repeats and _ID_NAME.fullmatch(name) and all(" " not in value for value in distinct):
        return True
    stretches = sum(1 for _ in itertools.groupby(filter(None, values)))
    return stretches == len(distinct) <= len(values) / 1.5 and all(map(is_id, distinct))
