"""EmoryNLP's JSON (Zahiri and Choi, 2018): episodes of scenes of utterances. Its CSV form is in meld.py."""

import re
from typing import Any

from emocause.data.corpus import Conversation, Utterance
from emocause.data.readers.emotions import emotion
from emocause.data.readers.source import Faults, Source, clean
from emocause.data.readers.values import objects

_SPLITS = {"trn": "train", "tst": "test"}


def recognises(source: Source) -> bool:
    return isinstance(source.document, dict) and "episodes" in source.document


def read(source: Source) -> list[Conversation]:
    split = source.split or _SPLITS.get(re.split(r"[\W_]", source.name)[-1]) or source.labelled_split
    faults, conversations = Faults(source), []
    with faults.at(""):
        scenes = [scene for episode in objects(source.document, "episodes") for scene in objects(episode, "scenes")]
        for number, scene in enumerate(scenes, 1):
            with faults.at(f"scene {number}"):
                spoken = [item for item in objects(scene, "utterances") if clean(item.get("transcript"))]
                utterances = tuple(_utterance(source, str(at), item) for at, item in enumerate(spoken, 1))
                if utterances:
                    conversations.append(Conversation(split, clean(scene.get("scene_id")) or str(number), utterances))
    faults.check()
    return conversations


def _utterance(source: Source, name: str, item: dict[str, Any]) -> Utterance:
    label, speakers = item.get("emotion"), item.get("speakers")
    if isinstance(label, list):  # the agreed label, and then each annotator's
        label = label[0] if label else None
    speaker = ", ".join(map(clean, speakers)) if isinstance(speakers, list) else clean(speakers)
    return Utterance(name, speaker, clean(item["transcript"]), emotion(source, label))
