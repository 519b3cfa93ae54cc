"""ECF's own .txt files, and the ECF-to-MELD map, which differs only in its last column.

A conversation is a line `id count`, a line of `(emotion,cause)` pairs, and `count` lines
`id | speaker | emotion | text | source`.
"""

import re

from emocause.data.corpus import Conversation, Media, Pair, Utterance, episode_name
from emocause.data.readers.emotions import emotion, has_causes
from emocause.data.readers.source import Source, clean
from emocause.data.readers.values import seconds

_HEAD = re.compile(r"(\d+)\s+(\d+)")
_PAIR = re.compile(r"\(\s*(\d+)\s*,\s*(\d+)\s*\)")
_TIMES = re.compile(r"\w*?S(\d+)E(\d+):\s*(\S+)\s+-\s+(\S+)")


def recognises(source: Source) -> bool:
    top = [line.strip() for line in source.lines[:20] if line][:3]
    return bool(top and _HEAD.fullmatch(top[0])) and any(re.match(r"\d+\s*\|", line) for line in top[1:])


def read(source: Source) -> list[Conversation]:
    lines = [(n, line.strip()) for n, line in enumerate(source.lines, 1) if line.strip()]
    conversations = []
    at = 0
    try:
        while at < len(lines):
            head = _HEAD.fullmatch(lines[at][1])
            if not head:
                raise ValueError('expected a conversation id and its number of utterances, as in "18 13".')
            name, count = head[1], int(head[2])
            links = []
            if at + 1 < len(lines) and lines[at + 1][1].startswith("("):
                at += 1
                links = _PAIR.findall(lines[at][1])
                if _PAIR.sub("", lines[at][1]).strip(", "):
                    raise ValueError('expected pairs, as in "(3,3),(6,5)".')
            if at + count >= len(lines):
                raise ValueError(f"the file ends inside conversation {name}. Download it again.")
            utterances = []
            for _ in range(count):
                at += 1
                utterances.append(_utterance(source, name, lines[at][1]))
            emotions = {u.id: u.emotion for u in utterances}
            caused = [link for link in links if has_causes(emotions.get(link[0], ""))]
            pairs = tuple(Pair(utterance, emotions.get(utterance) or "", cause) for utterance, cause in caused)
            conversations.append(Conversation(source.labelled_split, name, tuple(utterances), pairs))
            at += 1
    except ValueError as error:
        raise source.error(f"line {lines[at][0]}", str(error)) from None
    return conversations


def _utterance(source: Source, conversation: str, line: str) -> Utterance:
    cells = line.split("|")
    if len(cells) < 5:
        raise ValueError('expected "id | speaker | emotion | text | source".')
    name, origin = clean(cells[0]), clean(cells[-1])
    clip = f"dia{conversation}utt{name}.mp4"
    if times := _TIMES.fullmatch(origin):
        episode = episode_name(times[1], times[2])
        media = Media(competition=clip, episode=episode, start=seconds(times[3]), end=seconds(times[4]))
    elif re.fullmatch(r"((train|dev|test)_dia\d+_utt\d+)?", origin):
        media = Media(competition=clip, meld=origin)
    else:
        raise ValueError(f'"{origin}" is neither a MELD clip nor "Friends_S1E4: start - end".')
    return Utterance(name, clean(cells[1]), clean("|".join(cells[3:-1])), emotion(source, cells[2]), media)
