"""Putting the conversations of several files together, so that none is lost and none is counted twice."""

import logging
import re
from collections.abc import Container, Iterable
from dataclasses import fields, replace
from pathlib import Path

from emocause.data.corpus import Conversation, Media, Utterance
from emocause.runtime.errors import InputError

log = logging.getLogger("emocause")


def merge(found: Iterable[Conversation]) -> list[Conversation]:
    """Where an id recurs in a split, versions of one conversation are joined and other conversations kept apart."""
    merged: dict[tuple[str, str], Conversation] = {}
    by_wording: dict[tuple[object, ...], str] = {}  # finds again one that was renamed
    renamed = []
    for conversation in found:
        split = conversation.split
        wording = split, _id_as_given(conversation), *(u.letters for u in conversation.utterances)
        twin = merged.get((split, by_wording.get(wording, "")))
        if twin is not None and _same(twin, conversation):
            conversation = replace(conversation, id=twin.id)
        earlier = merged.get((split, conversation.id))
        if earlier is not None and _are_unrelated(earlier, conversation):
            conversation = _named_after_its_file(conversation, merged)
            renamed.append(conversation.id)
        elif earlier is not None:
            conversation = _join(earlier, conversation)
        merged[split, conversation.id] = conversation
        by_wording[wording] = conversation.id
    if renamed:
        log.info('Ids recur across files, so %d conversations are renamed, as in "%s".', len(renamed), renamed[0])
    _check_splits_apart(merged.values())
    return list(merged.values())


def _id_as_given(conversation: Conversation) -> str:
    return re.sub(r" \([^()]+\.\w+\)$", "", conversation.id)


def _origin(conversation: Conversation) -> str:
    return " and ".join(conversation.sources) or "a file that the index did not record"


def _are_unrelated(a: Conversation, b: Conversation) -> bool:
    """With no record of its file, a conversation could always be an earlier version of the other."""
    if not (a.sources and b.sources) or _same(a, b):
        return False
    ours, theirs = ({u.letters for u in c.utterances if u.letters} for c in (a, b))
    return 2 * len(ours & theirs) <= max(len(ours), len(theirs))


def _named_after_its_file(conversation: Conversation, taken: Container[tuple[str, str]]) -> Conversation:
    path = Path(conversation.sources[0])
    for file in (f"{path.parent.name}/{path.name}" if conversation.id == path.stem else path.name, str(path)):
        name = f"{conversation.id} ({file})"
        if (conversation.split, name) not in taken:
            return replace(conversation, id=name)
    raise InputError(f"{path}: the id {conversation.id} is used for two conversations. Rename one.")


def _check_splits_apart(conversations: Iterable[Conversation]) -> None:
    """One conversation in two splits would put test labels into training."""
    seen: dict[str, list[Conversation]] = {}
    for conversation in conversations:
        namesakes = seen.setdefault(_id_as_given(conversation), [])
        for other in namesakes:
            if other.split != conversation.split and _same(conversation, other):
                raise InputError(
                    f'{_origin(conversation)}: conversation {conversation.id} of split "{conversation.split}" is also '
                    f'in split "{other.split}" ({_origin(other)}). Keep it in one. The published '
                    "Subtask_1_train.json holds ECF's dev and test too; fetch-ecf separates them."
                )
        namesakes.append(conversation)


def _same(a: Conversation, b: Conversation) -> bool:
    """Alike but for punctuation, which differs between ECF's files."""

    def same_recording(u: Media, v: Media) -> bool:
        if not (u.file and v.file):
            return True
        return (Path(a.folder, u.file), u.start, u.end) == (Path(b.folder, v.file), v.start, v.end)

    if [u.id for u in a.utterances] != [u.id for u in b.utterances]:
        return False
    both = list(zip(a.utterances, b.utterances))
    reworded = sum(bool(u.text and v.text) and not u.has_letters_of(v) for u, v in both)
    # Spans fix which wording counts, so a file with them may overrule a few lines of another.
    allowed = len(both) // 4 if (a.spans is None) != (b.spans is None) else 0
    return reworded <= allowed and all(same_recording(u.media, v.media) for u, v in both)


def _disagreement(a: Conversation, b: Conversation) -> str | None:
    if not _same(a, b):
        return "other utterances"
    for name, ours, theirs in (("pairs", a.pairs, b.pairs), ("spans", a.spans, b.spans)):
        if ours is not None and theirs is not None and set(ours) != set(theirs):
            return f"other {name}"
    for u, v in zip(a.utterances, b.utterances):
        if u.emotion and v.emotion and u.emotion != v.emotion:
            return f"another emotion for utterance {u.id}"
    return None


def _join(earlier: Conversation, later: Conversation) -> Conversation:
    """Each fills the other's gaps. The wording is the later's, unless only the earlier has spans that count it."""
    if problem := _disagreement(earlier, later):
        raise InputError(
            f'{_origin(later)}, conversation {later.id} of split "{later.split}": it is also in {_origin(earlier)}, '
            f"with {problem}. Make them agree, or if it is a different conversation, rename one."
        )
    main, other = (earlier, later) if later.spans is None and earlier.spans is not None else (later, earlier)
    return replace(
        main,
        utterances=tuple(map(_join_utterances, main.utterances, other.utterances)),
        pairs=other.pairs if main.pairs is None else main.pairs,
        folder=main.folder or other.folder,
        sources=tuple(dict.fromkeys((*earlier.sources, *later.sources))),
        label_sources=tuple(dict.fromkeys((*earlier.label_sources, *later.label_sources))),
        media_places=later.media_places or earlier.media_places,
    )


def _join_utterances(main: Utterance, other: Utterance) -> Utterance:
    given = {field.name: getattr(main.media, field.name) for field in fields(Media)}
    media = replace(other.media, **{name: value for name, value in given.items() if value not in ("", None)})
    speaker, text, emotion = main.speaker or other.speaker, main.text or other.text, main.emotion or other.emotion
    unchecked = bool(emotion) and all(u.unchecked for u in (main, other) if u.emotion)
    return Utterance(main.id, speaker, text, emotion, media, unchecked=unchecked)
