"""Predictions for people: as lines for a terminal, and as a table for a spreadsheet."""

import csv
import io
from collections import defaultdict
from collections.abc import Iterable, Sequence

from emocause.data.corpus import NEUTRAL, Conversation, Pair, Utterance

_COLUMNS = "conversation utterance speaker text emotion pair_emotion cause cause_speaker cause_words probability"


def _with_pairs(conversation: Conversation, subtask: int) -> list[tuple[Utterance, list[Pair]]]:
    by_utterance = defaultdict(list)
    for pair in (conversation.spans if subtask == 1 else conversation.pairs) or ():
        by_utterance[pair.utterance].append(pair)
    return [(u, sorted(by_utterance[u.id], key=lambda pair: -(pair.probability or 0))) for u in conversation.utterances]


def _line(utterance: Utterance, span: tuple[int, int] | None = None) -> str:
    words = utterance.text.split()
    if span:
        words[slice(*span)] = [f"[{' '.join(words[slice(*span)])}]"]
    return f"{utterance.id}. {utterance.speaker}{': ' if utterance.speaker else ''}{' '.join(words)}"


def as_text(conversations: Sequence[Conversation], subtask: int = 2) -> str:
    """Each emotional utterance, then its causes, with the cause's words in brackets."""
    lines = []
    for conversation in conversations:
        by_id = {u.id: u for u in conversation.utterances}
        shown = [(u, pairs) for u, pairs in _with_pairs(conversation, subtask) if pairs or u.emotion != NEUTRAL]
        lines += [f"Conversation {conversation.id}", ""] if len(conversations) > 1 else []
        for utterance, pairs in shown:
            lines.append(_line(utterance))
            for pair in pairs:
                lines.append(
                    f"    {pair.emotion} {pair.probability:.2f}, because of {_line(by_id[pair.cause], pair.span)}"
                )
            if not pairs:
                lines.append(f"    {utterance.emotion}{'' if conversation.pairs is None else ', with no likely cause'}")
            lines.append("")
        lines += [] if shown else ["No emotion found.", ""]
    return "\n".join(lines)


def _inert(cells: Iterable[object]) -> list[object]:
    """A spreadsheet would run a cell that starts like a formula."""
    return [f"'{cell}" if isinstance(cell, str) and cell.startswith(("=", "+", "-", "@")) else cell for cell in cells]


def as_csv(conversations: Sequence[Conversation], subtask: int = 2) -> str:
    """A row for each pair, and one for each utterance that has none. The byte-order mark tells Excel the encoding."""
    buffer = io.StringIO()
    writer = csv.writer(buffer, quoting=csv.QUOTE_ALL)  # so that a semicolon starts no new cell in any locale
    writer.writerow(_COLUMNS.split())
    for conversation in conversations:
        speakers = {u.id: u.speaker for u in conversation.utterances}
        for u, pairs in _with_pairs(conversation, subtask):
            causes = [[p.emotion, p.cause, speakers[p.cause], conversation.words(p), p.probability] for p in pairs]
            for cause in causes or [[""] * 5]:
                writer.writerow(_inert([conversation.id, u.id, u.speaker, u.text, u.emotion, *cause]))
    return "\ufeff" + buffer.getvalue()
