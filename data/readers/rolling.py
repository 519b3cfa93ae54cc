"""Captions that show the same words in several cues, reduced so that each word comes once."""

import itertools
from collections.abc import Sequence
from dataclasses import replace

from emocause.data.readers.turns import Turn

_MAX_LINES = 4  # on the screen at once
_MAX_GAP = 0.5  # seconds between a cue and one that carries it on
_ROLLING = 0.25  # the least share of cues that carry one on. In YouTube's it is every second cue.


def without_highlights(cues: Sequence[Turn]) -> list[Turn]:
    """Whisper's --highlight_words repeats a line once for each word, with that word underlined."""
    if 3 * sum("<u>" in cue.text for cue in cues) < len(cues):
        return list(cues)
    kept: list[Turn] = []
    shown, reached = None, -1
    for cue in cues:
        text, underlined = cue.text.replace("<u>", "").replace("</u>", ""), cue.text.find("<u>")
        if text == shown and (underlined < 0 or underlined > reached):
            kept[-1] = replace(kept[-1], end=cue.end)
            reached = max(reached, underlined)
        else:
            kept.append(cue)
            shown, reached = text, underlined
    return kept


def without_repeats(cues: Sequence[Turn]) -> list[Turn]:
    """Roll-up captions start with the lines that the cue before ended with. Elsewhere a repeat is really said twice."""
    rests = [_new_lines(before, cue) for before, cue in itertools.pairwise(cues)]
    carried = [(cue, rest) for cue, rest in zip(cues[1:], rests) if rest and rest != cue.parts]
    scrolled = any(rest == cue.parts[-len(rest) :] for cue, rest in carried)
    if len(carried) < max(1 if scrolled else 2, _ROLLING * len(rests)):
        return list(cues)
    return [cues[0], *(replace(cue, parts=rest) for cue, rest in zip(cues[1:], rests) if rest)]


def _new_lines(before: Turn, cue: Turn) -> list[str]:
    if before.speaker != cue.speaker or (cue.start or 0) - (before.end or 0) > _MAX_GAP:
        return cue.parts
    text = "\n".join(cue.parts)
    for count in range(min(len(before.parts), _MAX_LINES), 0, -1):
        shown = " ".join(before.parts[-count:])
        if f"{cue.text} ".startswith(f"{shown} "):
            return [line for line in text[len(shown) + 1 :].split("\n") if line]
    return cue.parts
