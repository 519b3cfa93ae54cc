"""Timed pieces of text, from captions or speech recognition, to utterances: who speaks, and whole sentences."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from emocause.data.corpus import Conversation
from emocause.data.readers import speakers
from emocause.data.readers.sentences import Piece, sentences
from emocause.data.readers.source import Source
from emocause.data.readers.speech import SOUND, caption_speech
from emocause.data.readers.turns import SCENE_PAUSE, Turn, at_pauses, numbered, utterances

LONG_PAUSE = 30.0  # seconds of silence that end talk with no names and no sign of being a film
_DASH = re.compile(r"(?:[-‐–—](?![\d-])|>{2,3})\s*")
_NEXT_DASH = re.compile(r"(?<=[.!?\])]) (?=[-–—] ?(?:[^\W\d]|[\[(]))")
_BRACKETED = re.compile(r"(?:\[|\((?=speaker \d+\))) ?([^\[\]()]{1,40}?) ?[\])]\s*(.*)")
_NAME_LINE = re.compile(r"\((.{0,80})\)")
_EVENT = re.compile(  # [Door Opens], where sounds have capitals too
    r" (?:\w{3,}ing|Opens|Closes|Slams|Rings|Beeps|Buzzes|Knocks|Barks|Honks|Chimes|Plays|Starts|Stops|Continues)$"
)


def read(source: Source, cues: Sequence[Turn], is_film: bool = False) -> list[Conversation]:
    """A cue's parts are its lines. It has a speaker only where the format has a place for one."""
    cues = _with_names_above(_with_names_in_brackets(cues))
    cast = _cast([cue for cue in cues if not cue.speaker])
    pieces = []
    for cue in cues:
        for piece in _pieces(cue, cast):
            if text := caption_speech(piece.turn.text):
                pieces.append(Piece(replace(piece.turn, parts=[text]), piece.opens))
    is_film = is_film or any(line.startswith("- ") for cue in cues for line in cue.parts)
    spoken = utterances(source, sentences(pieces))
    groups = at_pauses(source, spoken, SCENE_PAUSE if is_film else LONG_PAUSE)
    return numbered(source.unlabelled_split, source.name, groups)


def _with_names_in_brackets(cues: Sequence[Turn]) -> list[Turn]:
    """Google Meet puts (Name) on a line of its own, wherever the speaker changes and at the top of each cue."""
    tops = [_NAME_LINE.fullmatch(cue.parts[0]) for cue in cues if len(cue.parts) > 1]
    if sum(bool(top and not SOUND.search(top[1])) for top in tops) < max(2, speakers.MOST * len(cues)):
        return list(cues)
    found: list[Turn] = []
    for cue in cues:
        found.append(replace(cue, parts=[]))
        for line in cue.parts:
            if name := _NAME_LINE.fullmatch(line):
                found.append(replace(cue, speaker=name[1], parts=[]))
            elif line != "-":
                found[-1].parts.append(line)
    return found


def _with_names_above(cues: Sequence[Turn]) -> list[Turn]:
    """Teams' older documents give each cue's first line to the name."""
    cues = [cue for cue in cues if cue.parts]
    first_lines = [cue.parts[0] if len(cue.parts) > 1 and not cue.speaker else "" for cue in cues]
    if not speakers.are_names(first_lines):
        return cues
    return [replace(cue, speaker=name, parts=cue.parts[1:]) if name else cue for cue, name in zip(cues, first_lines)]


def _labelled(line: str) -> tuple[str, str]:
    """`Name: text`, or `[Name] text` as subtitles for the deaf have it. These write sounds in lower case."""
    bracketed = _BRACKETED.fullmatch(line)
    if bracketed and not bracketed[2].startswith(":"):
        name = bracketed[1]
        is_name = name.istitle() or re.fullmatch(r"(?i:speaker)[ _]?\w{1,3}", name)
        if is_name and bracketed[2] and not SOUND.search(name) and not _EVENT.search(name):
            return name, bracketed[2]
        return "", line
    name, rest = speakers.split_label(line)
    return re.sub(r"^\([^()]*\) (?=\S)", "", name), rest  # (sighs) Ana: No.


def _without_dash(line: str) -> str:
    dash = _DASH.match(line)
    return line[dash.end() :] if dash else line


def _cast(cues: Sequence[Turn]) -> set[str]:
    """The labels that are speakers. A meeting names nearly every cue; a film names a few, mostly in capitals."""
    openers = [_labelled(_without_dash(cue.parts[0]))[0] for cue in cues]
    labelled = [_labelled(_without_dash(line)) for cue in cues for line in cue.parts]
    labels = [label for label, _ in labelled]
    named = list(filter(None, openers))
    if len(named) >= max(2, speakers.MOST * len(cues)):
        return {name for name in named if not speakers.is_lead_in(name)} | speakers.regulars(labels)
    names = {label for label in labels if label and not speakers.is_phrase(label)}
    cast = speakers.regulars(labels) & names
    cast |= _named_once(names.intersection(named), len(named) / len(cues) if cues else 0, has_regulars=bool(cast))
    before_a_sentence = {name for name, text in labelled if name in names and name.istitle() and text[:1].isupper()}
    if len(before_a_sentence) > 1:  # "Ana: Hello." and "Ben: Hi." bear each other out
        cast |= before_a_sentence
    in_capitals = {name for name in names if re.sub(r"\(.*\)", "", name).isupper()}
    return cast | in_capitals


def _named_once(openers: set[str], share_named: float, has_regulars: bool) -> set[str]:
    """Those labels at the start of a cue that are speakers, however seldom, since the file does name its speakers."""
    if len(openers) > 1 and share_named >= 0.5:
        return openers
    if has_regulars or share_named == 1:
        return set(filter(speakers.is_capitalised, openers))
    return set()


def _pieces(cue: Turn, cast: set[str]) -> Iterator[Piece]:
    """A cue holds several turns where its lines start with dashes or names."""
    piece = Piece(replace(cue, parts=[]), opens=False)
    for line in _lines(cue):
        words = _without_dash(line)
        dashed = words != line
        name, rest = _labelled(words)
        is_named = name in cast and not cue.speaker
        if dashed or is_named:
            yield piece
            speaker = _without_manner(name) if is_named else cue.speaker
            piece = Piece(replace(cue, speaker=speaker, parts=[]), opens=dashed)
        piece.turn.parts.append(rest if is_named else words)
    yield piece


def _without_manner(name: str) -> str:
    """ANA (whispering) is ANA, while Zoom's "Ana (she/her)" is all name."""
    plain = name.partition(" (")[0]
    return plain if plain.isupper() and not name.endswith(("/her)", "/him)", "/them)")) else name


def _lines(cue: Turn) -> Iterator[str]:
    for line in cue.parts:
        for part in re.split(r" (?=>>+ )", line):
            yield from _NEXT_DASH.split(part) if _DASH.match(part) else [part]
