"""Writing the competition's JSON, and reading predictions in it."""

import io
import json
import re
import zipfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from emocause.data.corpus import Conversation, Pair, Utterance
from emocause.data.own_output import MEMBER
from emocause.data.readers import semeval
from emocause.data.readers.source import MAX_FILE_BYTES, Source
from emocause.runtime.wording import clock


def dumps(conversations: Iterable[Conversation], subtask: int, gold: bool = False) -> str:
    """One conversation a line. Gold spans are words and predicted spans are positions, as in the task."""
    items = (json.dumps(_conversation(c, subtask, gold), ensure_ascii=False) for c in conversations)
    return "[\n" + ",\n".join(items) + "\n]\n"


def submission(conversations: Sequence[Conversation], subtasks: Iterable[int]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for subtask in subtasks:
            archive.writestr(MEMBER.format(subtask), dumps(conversations, subtask))
    return buffer.getvalue()


def read_predictions(
    path: Path, texts: Mapping[str, Mapping[str, str]], subtask: int | None = None
) -> list[Conversation]:
    """From JSON, or from a submission zip (Subtask 2 if it holds both and `subtask` does not say)."""
    source = Source(path)
    if path.suffix.lower() in (".csv", ".xlsx", ".html", ".txt"):
        raise source.error("", "this format is for reading, not scoring. Run predict-pairs with -o ending in .json.")
    if path.suffix.lower() != ".zip":
        return semeval.parse(source, source.json(source.text()), texts)
    names = [MEMBER.format(number) for number in ([subtask] if subtask else [2, 1])]
    try:
        with zipfile.ZipFile(path) as archive:
            name = next((name for name in names if name in archive.namelist()), None)
            if name is None:
                raise source.error("", f"it needs {' or '.join(names)} at its root.")
            if archive.getinfo(name).file_size > MAX_FILE_BYTES:
                raise source.error(name, f"it unpacks to over {MAX_FILE_BYTES // 2**20} MiB.")
            return semeval.parse(source, source.json(archive.read(name).decode("utf-8-sig")), texts)
    except (zipfile.BadZipFile, UnicodeDecodeError) as error:
        raise source.error("", f"this is not a zip of UTF-8 JSON files ({error}). Write it again.") from None


def _number(name: str) -> int | str:
    return int(name) if re.fullmatch(r"0|[1-9][0-9]{0,14}", name) else name


def _conversation(conversation: Conversation, subtask: int, gold: bool) -> dict[str, Any]:
    def cause(pair: Pair) -> str:
        if subtask == 2 or pair.span is None:
            return pair.cause
        return f"{pair.cause}_{conversation.words(pair)}" if gold else f"{pair.cause}_{pair.span[0]}_{pair.span[1]}"

    item: dict[str, Any] = {
        "conversation_ID": _number(conversation.id),
        "conversation": [_utterance(u, media=gold and subtask == 2) for u in conversation.utterances],
    }
    pairs = conversation.spans if subtask == 1 else conversation.causes
    if pairs is not None:
        item[semeval.PAIRS] = [[f"{pair.utterance}_{pair.emotion}", cause(pair)] for pair in pairs]
    if not gold and pairs is not None:
        item[semeval.PROBABILITIES] = [pair.probability for pair in pairs]
        if subtask == 1:
            item["cause_words"] = [conversation.words(pair) for pair in pairs]
    return item


def _utterance(utterance: Utterance, media: bool) -> dict[str, Any]:
    item: dict[str, Any] = {
        "utterance_ID": _number(utterance.id),
        "text": utterance.text,
        "speaker": utterance.speaker,
        "emotion": utterance.emotion,
    }
    if media:
        names = utterance.media
        item["video_source"] = [
            names.episode,
            *("" if time is None else clock(time) for time in (names.start, names.end)),
        ]
        item |= {"video_name": names.competition, "meld_name": names.meld}
    return item
