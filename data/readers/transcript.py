"""`Name: text` transcripts. A line is an utterance, and an empty line between blocks ends a conversation."""

import re

from emocause.data.corpus import Conversation, Utterance
from emocause.data.readers.source import Source, clean

# Up to four words, then a colon that is not part of a time or a URL.
_SPEAKER = re.compile(r"([^\W\d_][\w.'’#()-]*(?: [\w.'’#()&-]+){0,3}) ?(?::(?!//)(?!(?<=\d:)\d)|：)\s*(.*)")
# What may stand around a name: a time, a line number or a bullet before it, and Markdown's stars.
_DECORATION = re.compile(r"^(?:[\[(]?\d[\d:.,]*[\])]?\s+|[-*]\s+)?\**([^\W\d_][^:*]{0,40}?)\**:\**(?=\s|$)")


def split_speaker(line: str) -> tuple[str, str]:
    """("Ana", "Hello") from "Ana: Hello". "I said this: no" has no speaker, as a name's last word is not lower-case."""
    match = _SPEAKER.fullmatch(line)
    if not match or (" " in match[1] and match[1].split()[-1].isalpha() and match[1].split()[-1].islower()):
        return "", line
    return match[1], match[2]


def read(source: Source) -> list[Conversation]:
    blocks: list[list[tuple[str, str]]] = [[]]
    under_a_name = False  # which stands on a line of its own
    for number, line in enumerate(source.text().split("\n"), 1):
        try:
            speaker, text = split_speaker(_DECORATION.sub(r"\1:", clean(line)))
        except ValueError as error:
            raise source.error(f"line {number}", str(error)) from None
        block = blocks[-1]
        if not speaker and not text:
            blocks.append([])
        elif not speaker and block and block[-1][0] and (line[0].isspace() or under_a_name):
            block[-1] = block[-1][0], f"{block[-1][1]} {text}".strip()
        else:
            block.append((speaker, text))
            under_a_name = not text
    blocks = [block for block in blocks if block]
    if 2 * sum(len(block) == 1 for block in blocks) >= len(blocks):  # double-spaced, not many conversations
        blocks = [[turn for block in blocks for turn in block]]
    stem = clean(source.path.stem)
    return [
        Conversation(
            source.default_split,
            stem if len(blocks) == 1 else f"{stem}-{number}",
            tuple(Utterance(str(at), *turn) for at, turn in enumerate(block, 1)),
        )
        for number, block in enumerate(blocks, 1)
        if block
    ]
