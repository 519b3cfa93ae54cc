"""DailyDialog (Li et al., 2017): a conversation a line, with its numbered emotions in a file beside it."""

import re
from dataclasses import replace
from pathlib import Path

from emocause.data.corpus import NEUTRAL, Conversation, Utterance
from emocause.data.readers.emotions import emotion
from emocause.data.readers.source import Faults, Source, clean

_END = "__eou__"
_NAMES = dict(zip("0123456", (NEUTRAL, "anger", "disgust", "fear", "joy", "sadness", "surprise")))
_TEXTS = re.compile(r"dialogues(?:_text)?(_train|_validation|_test)?\.txt")
_LABELS = re.compile(r"dialogues_(?:emotion|act|topic)(?:_train|_validation|_test)?\.txt")


def is_companion(path: Path) -> bool:
    """The files of numbers, and the whole corpus where its three splits lie unpacked beside it."""
    if path.name == "dialogues_text.txt":
        return all((path.parent / s / f"dialogues_{s}.txt").is_file() for s in ("train", "validation", "test"))
    return bool(_LABELS.fullmatch(path.name))


def recognises(source: Source) -> bool:
    return _END in next(filter(None, source.lines), "")


def read(source: Source) -> list[Conversation]:
    lines = {number: line for number, line in enumerate(source.lines, 1) if line}
    labels = _labels(source, len(lines))
    faults, conversations = Faults(source), []
    for (number, line), numbers in zip(lines.items(), labels):
        with faults.at(f"line {number}"):
            if not line.endswith(_END):
                raise ValueError(f"expected utterances that each end in {_END}. Mend or remove it.")
            texts = [clean(text) for text in line.split(_END)[:-1]]
            if numbers and len(numbers) != len(texts):
                source.notes.append(f"line {number} is unlabelled: {len(numbers)} emotions for {len(texts)} utterances")
            if len(numbers) != len(texts):
                numbers = [""] * len(texts)
            utterances = tuple(
                Utterance(str(at), "", text, emotion(source, label, _NAMES))
                for at, (text, label) in enumerate(zip(texts, numbers), 1)
            )
            conversations.append(Conversation(source.labelled_split, f"{source.name}-{number}", utterances))
    faults.check()
    return conversations


def _labels(source: Source, count: int) -> list[list[str]]:
    published = _TEXTS.fullmatch(source.path.name)
    path = source.path.with_name(f"dialogues_emotion{published[1] or ''}.txt") if published else None
    if not path or not path.is_file():
        source.notes.append("it is unlabelled, with no dialogues_emotion file to match its name")
        return [[]] * count
    labels = [line.split() for line in replace(source, path=path).lines if line]
    if len(labels) != count:
        raise source.error("", f"it has {count:,} conversations and {path.name} has {len(labels):,}. Fetch both again.")
    return labels
