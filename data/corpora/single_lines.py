"""Corpora of single lines with one emotion each, under ECF's names for the emotions.

GoEmotions is by Demszky et al. (2020; Apache-2.0), and XED by Öhman et al. (2020; CC BY 4.0).
"""

import csv
import random
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from emocause.data.corpora.download import Pinned, download, on_github
from emocause.data.corpus import NEUTRAL, Conversation, Utterance

type Line = tuple[str, str]
"""Its text and its emotion."""

_GOEMOTIONS = on_github(
    "google-research/google-research", "2adf640a14f11025ae5a9d0ec493b78530d276d3", "goemotions/data"
)
_XED = on_github("Helsinki-NLP/XED", "76666d251f147cf518071bef4f8415dab6b96115", "AnnotatedData")
FILES = {
    "train.tsv": Pinned(_GOEMOTIONS, "1c254a142be5c00e80d819b9ae1bbd36d94b2eeb8f4b1271846508d57e57d9c5"),
    "en-annotated.tsv": Pinned(_XED, "26ac0254fbdb8b09cf2b00d44041d9084ece31bd200ae7c0e0662fbd8b037d98"),
    "neu_en.txt": Pinned(_XED, "6e8b38af83b80fb64ec1139007973b1f09ec16d48549e82de22423cdba259f08"),
}
# By their numbers. Labels with no clear counterpart, such as approval, confusion and trust, are left out.
_GOEMOTIONS_LABELS = {
    "anger": (2, 3),  # anger, annoyance
    "disgust": (11,),
    "fear": (14, 19),  # fear, nervousness
    "joy": (0, 1, 13, 15, 17, 18, 21, 23),  # admiration, amusement, excitement, gratitude, joy, love, pride, relief
    "sadness": (9, 16, 24, 25),  # disappointment, grief, remorse, sadness
    "surprise": (26,),
    NEUTRAL: (7, 27),  # curiosity, neutral
}
_XED_LABELS = {"1": "anger", "3": "disgust", "4": "fear", "5": "joy", "6": "sadness", "7": "surprise"}
_CONVERSATION_SIZES = (1, 1, 1, 2, 3, 4, 6)


def goemotions(folder: Path, mirror: str | None = None) -> list[Line]:
    """The Reddit comments of its train split whose labels all come to one emotion."""
    names = {str(number): emotion for emotion, numbers in _GOEMOTIONS_LABELS.items() for number in numbers}
    lines = []
    for text, labels, _ in _table("train.tsv", folder, mirror):
        emotion, *others = {names.get(label, "") for label in labels.split(",")}
        if emotion and not others:
            lines.append((_without_masks(text), emotion))
    return lines


def xed(folder: Path, mirror: str | None = None) -> list[Line]:
    """Film subtitles with one label. Those of a word or two say too little without their film."""
    felt = [
        (text, _XED_LABELS[label]) for text, label in _table("en-annotated.tsv", folder, mirror) if label in _XED_LABELS
    ]
    neutral = [(text, NEUTRAL) for *_, text in _table("neu_en.txt", folder, mirror)]
    return [(_without_masks(text), emotion) for text, emotion in felt + neutral if len(text.split()) > 2]


def written_for_the_project(name: str) -> list[Line]:
    """Model-written and model-labelled: plain "statements", or "idioms" that do not mean what their words suggest."""
    with Path(__file__).with_name(f"{name}.csv").open(encoding="utf-8", newline="") as file:
        return [(row["text"], row["emotion"]) for row in csv.DictReader(file)]


def capped(lines: Iterable[Line], most: int, rng: random.Random) -> list[Line]:
    """At most so many of each emotion."""
    by_emotion = defaultdict(list)
    for line in lines:
        by_emotion[line[1]].append(line)
    return [line for some in by_emotion.values() for line in rng.sample(some, min(most, len(some)))]


def as_conversations(lines: Sequence[Line], split: str, rng: random.Random) -> list[Conversation]:
    """Alone or strung together at random, so that a line is known for what it is in any company."""
    left = rng.sample(lines, len(lines))
    conversations: list[Conversation] = []
    while left:
        taken = [left.pop() for _ in range(min(len(left), rng.choice(_CONVERSATION_SIZES)))]
        utterances = (Utterance(str(at + 1), "AB"[at % 2], text, emotion) for at, (text, emotion) in enumerate(taken))
        conversations.append(Conversation(split, f"{split}-{len(conversations) + 1}", tuple(utterances)))
    return conversations


def _table(name: str, folder: Path, mirror: str | None) -> list[list[str]]:
    text = download(name, FILES[name], folder / name, mirror).read_text("utf-8")
    return [line.rstrip().split("\t") for line in text.split("\n") if line]


def _without_masks(text: str) -> str:
    """Both corpora hide names behind marks such as [NAME]."""
    return " ".join(re.sub(r"\[[A-Z]+\]", "Jo", text).split())
