"""IEMOCAP's transcriptions (Busso et al., 2008), with the emotions from the EmoEvaluation folder beside theirs."""

import re
from dataclasses import replace
from pathlib import Path

from emocause.data.corpus import RECORDING, Conversation, Media, Utterance
from emocause.data.readers.emotions import emotion
from emocause.data.readers.source import Faults, Source, clean
from emocause.data.readers.speech import without_sounds
from emocause.data.readers.values import seconds

_LABELS = "EmoEvaluation"
_TURN = re.compile(r"(Ses\w{1,60}_([FM])[\dX]{3,4}) \[([\d.]{1,12})-([\d.]{1,12})\]:(.*)")
_UNTIMED = re.compile(r"(?:Ses\w{1,60}_)?([FM])(?:[\dX]{3,4})?:(.*)")  # a word put in while the other speaks
_LABEL = re.compile(r"\[[\d. -]{1,40}\]\s+(Ses\w+)\s+(\w+)")
_NAMES = {"sad": "sadness", "oth": ""}


def is_companion(folder: Path) -> bool:
    return folder.name == _LABELS and folder.with_name("transcriptions").is_dir()


def recognises(source: Source) -> bool:
    return any(_TURN.match(line.strip()) for line in source.lines[:5])


def read(source: Source) -> list[Conversation]:
    labels, faults = _labels(source), Faults(source)
    utterances = []
    for number, line in enumerate(map(str.strip, source.lines), 1):
        with faults.at(f"line {number}"):
            if turn := _TURN.match(line):
                media = Media(RECORDING + source.name, start=seconds(turn[3]), end=seconds(turn[4]))
                label = emotion(source, labels.get(turn[1]), _NAMES)
                utterances.append(Utterance(str(number), turn[2], clean(without_sounds(turn[5])), label, media))
            elif turn := _UNTIMED.match(line):
                utterances.append(Utterance(str(number), turn[1], clean(without_sounds(turn[2]))))
            elif line:
                raise ValueError('expected a line like "Ses01F_impro01_F000 [006.2901-008.2357]: Excuse me."')
    faults.check()
    in_order = tuple(replace(utterance, id=str(at)) for at, utterance in enumerate(utterances, 1))
    return [Conversation(source.labelled_split, source.name, in_order)]


def _labels(source: Source) -> dict[str, str]:
    path = source.path.resolve().parent.parent / _LABELS / source.path.name
    if not path.is_file():
        return {}
    return {found[1]: found[2] for line in replace(source, path=path).lines if (found := _LABEL.match(line))}
