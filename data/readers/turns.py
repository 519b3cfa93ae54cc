"""What the readers of unlabelled talk produce, and how it becomes conversations."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from emocause.data.corpus import RECORDING, Conversation, Media, Utterance
from emocause.data.readers.source import Faults, Source, clean

SCENE_PAUSE = 10.0  # seconds of silence that end a scene


@dataclass
class Turn:
    place: str
    speaker: str = ""
    parts: list[str] = field(default_factory=list)  # its lines, or the cues that it was cut into
    start: float | None = None
    end: float | None = None

    @property
    def text(self) -> str:
        return " ".join(self.parts)


def utterances(source: Source, turns: Iterable[Turn]) -> list[Utterance]:
    """The turns that have words, numbered from 1. Those with times are cuts of the file's recording."""
    faults, recording = Faults(source), RECORDING + source.name
    found: list[Utterance] = []
    for turn in turns:
        with faults.at(turn.place):
            if text := clean(turn.text):
                media = Media() if turn.start is None else Media(recording, start=turn.start, end=turn.end)
                found.append(Utterance(str(len(found) + 1), clean(turn.speaker), text, media=media))
    faults.check()
    return found


def conversations(source: Source, groups: Iterable[Iterable[Turn]]) -> list[Conversation]:
    return numbered(source.unlabelled_split, source.name, [utterances(source, group) for group in groups])


def numbered(split: str, name: str, groups: Iterable[Sequence[Utterance]]) -> list[Conversation]:
    """Conversations that have no ids take their file's name."""
    filled = [tuple(group) for group in groups if group]
    if len(filled) == 1:
        return [Conversation(split, name, filled[0])]
    return [Conversation(split, f"{name}-{number}", group) for number, group in enumerate(filled, 1)]


def at_pauses(source: Source, spoken: Sequence[Utterance], usual_pause: float) -> list[list[Utterance]]:
    """Talk whose speakers are named is a meeting or a call, which no silence ends unless --pause says so."""
    pause = source.pause
    if pause is None:
        is_meeting = 2 * sum(bool(u.speaker) for u in spoken) > len(spoken)
        pause = math.inf if is_meeting else usual_pause
    groups: list[list[Utterance]] = []
    last_end: float | None = None
    for utterance in spoken:
        start = utterance.media.start
        if not groups or (start is not None and last_end is not None and start - last_end > pause):
            groups.append([])
        groups[-1].append(utterance)
        if utterance.media.end is not None:  # speakers may overlap, and a new file starts a new clock
            same_file = len(groups[-1]) > 1 and groups[-1][-2].media.file == utterance.media.file
            last_end = max(last_end or 0, utterance.media.end) if same_file else utterance.media.end
    return groups
