"""Joining files that describe the same conversations, and refusing those that clash."""

from collections.abc import Iterable
from dataclasses import fields, replace
from pathlib import Path

from emocause.data.corpus import Conversation, Media, Utterance
from emocause.runtime.errors import InputError


def merge(found: Iterable[Conversation]) -> list[Conversation]:
    merged: dict[tuple[str, str], tuple[Path, Conversation]] = {}
    for conversation in found:
        path = Path(conversation.sources[0])
        key = conversation.split, conversation.id
        if key in merged:
            first_path, first = merged[key]
            try:
                merged[key] = first_path, _join(first, conversation)
            except ValueError as error:
                place = f'{path}, conversation {conversation.id} of split "{conversation.split}"'
                raise InputError(f"{place}: {first_path} {error}") from None
        else:
            merged[key] = path, conversation
    check_splits_apart(merged.values())
    return [conversation for _, conversation in merged.values()]


def check_splits_apart(found: Iterable[tuple[Path, Conversation]]) -> None:
    """One conversation in two splits would put test labels into training."""
    seen: dict[str, list[tuple[Path, Conversation]]] = {}
    for path, conversation in found:
        for other_path, other in seen.setdefault(conversation.id, []):
            if _same(conversation, other):
                raise InputError(
                    f'{path}: conversation {conversation.id} of split "{conversation.split}" is also in '
                    f'split "{other.split}" ({other_path}). Keep it in one. The published '
                    "Subtask_1_train.json holds ECF's dev and test too; fetch-ecf separates them."
                )
        seen[conversation.id].append((path, conversation))


def _same(a: Conversation, b: Conversation) -> bool:
    """Alike but for punctuation, which differs between ECF's files."""

    def same_recording(u: Media, v: Media) -> bool:
        if not (u.file and v.file):
            return True
        return (Path(a.folder, u.file), u.start, u.end) == (Path(b.folder, v.file), v.start, v.end)

    if [u.id for u in a.utterances] != [u.id for u in b.utterances]:
        return False
    both = list(zip(a.utterances, b.utterances))
    reworded = sum(bool(u.text and v.text) and u.letters != v.letters for u, v in both)
    # Spans fix which wording counts, so a file with them may overrule a few lines of another.
    allowed = len(both) // 4 if (a.spans is None) != (b.spans is None) else 0
    return reworded <= allowed and all(same_recording(u.media, v.media) for u, v in both)


def _join(a: Conversation, b: Conversation) -> Conversation:
    if not _same(a, b):
        raise ValueError("uses this id for a different conversation. Rename one, or give it another split.")
    if a.spans is None and b.spans is not None:
        a, b = b, a  # span positions count the words of their own file
    for name in ("pairs", "spans"):
        ours, theirs = getattr(a, name), getattr(b, name)
        if ours is not None and theirs is not None and set(ours) != set(theirs):
            raise ValueError(f"gives it other {name}. Make them agree, or leave one file out.")
    utterances = []
    for u, v in zip(a.utterances, b.utterances):
        if u.emotion and v.emotion and u.emotion != v.emotion:
            raise ValueError(f"gives utterance {u.id} another emotion. Make them agree, or leave one file out.")
        given = {f.name: getattr(u.media, f.name) for f in fields(Media)}
        media = replace(v.media, **{name: value for name, value in given.items() if value not in ("", None)})
        utterances.append(Utterance(u.id, u.speaker or v.speaker, u.text or v.text, u.emotion or v.emotion, media))
    pairs = b.pairs if a.pairs is None else a.pairs
    return replace(a, utterances=tuple(utterances), pairs=pairs, folder=a.folder or b.folder)
