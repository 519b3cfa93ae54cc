"""Predictions as lines for a terminal."""

from collections.abc import Sequence

from emocause.data.corpus import Conversation, Utterance
from emocause.eval.shown import MIN_PROBABILITY, Line, conversation_names, shown_lines
from emocause.runtime.errors import printable


def on_one_line(text: str) -> str:
    return printable(text.replace("\n", " ").replace("\t", " "))


def as_text(conversations: Sequence[Conversation], min_probability: float = MIN_PROBABILITY) -> str:
    """Each emotional utterance, then its emotion and causes, with the cause's words in brackets."""
    printed = []
    for name, conversation in zip(conversation_names(conversations), conversations):
        if len(conversations) > 1:
            printed += [f"Conversation {name}", ""]
        emotional = [line for line in shown_lines(conversation, min_probability) if line.is_emotional]
        for line in emotional:
            printed += [_said(line.utterance), *_explained(line), ""]
        if not emotional:
            printed += ["No emotion found.", ""]
    return "\n".join(map(on_one_line, printed))


def _explained(line: Line) -> list[str]:
    label = f"    {line.emotion}" if line.probability is None else f"    {line.emotion} {line.probability:.2f}"
    if not line.causes:
        return [label]
    first, *further = (_said(cause.utterance, cause.span) for cause in line.causes)
    opening = f"{label}, because of"
    return [f"{opening} {first}", *(f"{'and of':>{len(opening)}} {cause}" for cause in further)]


def _said(utterance: Utterance, span: tuple[int, int] | None = None) -> str:
    words = utterance.text.split()
    if span:
        words[slice(*span)] = [f"[{' '.join(words[slice(*span)])}]"]
    speaker = f"{utterance.speaker}: " if utterance.speaker else ""
    return f"{utterance.id}. {speaker}{' '.join(words)}"
