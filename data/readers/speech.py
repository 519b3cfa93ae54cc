"""Telling speech from what transcribers put around it, and where its sentences end."""

import itertools
import re

SOUND = re.compile(
    r"\b(?:laugh|chuckl|giggl|sigh|gasp|sob(?:s|bing|\b)|cries|crying|cough|groan|grunt|scream|shout|yell|whisper|sniff"
    r"|scoff|exhal|inhal|breath|clears|applau|clap|cheer|music|singing|humming|pause|silence|noise|inaudible|indistinct"
    r"|unintelligible|unclear|crosstalk|overlap|garbage|lipsmack|blank_audio|beep|ringing|static|stammer|panting)",
    re.IGNORECASE,
)
_ASIDE = re.compile(r"\[[^\[\]]{0,200}\]|\([^()]{0,200}\)")
_STAMP = re.compile(r"[\[(]\d{1,2}:\d\d:\d\d([.,]\d+)?[\])]|\[\d{1,3}:\d\d\]")
_MARKS = re.compile(  # f4transkript's times, Rev's sounds and Slack's mark
    r"#\d\d:\d\d:\d\d-\d#|<(?:laughs?|laughter|affirmative|negative|inaudible|crosstalk|silence|unk)>|\(edited\) ?$"
)
_LYRICS = re.compile(r"[♪♫♬🎵🎶]+[^♪♫♬🎵🎶]*[♪♫♬🎵🎶]*|^#\s.*|^#.*#$|^\*[^*]*\*$")
_END_OF_SONG = re.compile(r"[^♪♫]*[^♪♫.!? ] ?[♪♫]+")  # the note that opened it stands in an earlier cue
_CREDIT = re.compile(
    r"^(?:subtitles?|subtitled|captions?|captioned|captioning|(?:re)?sync(?:ed)?(?: (?:and|&) correct\w+)?) by\b"
    r"|opensubtitles|addic7ed|amara\.org|^(?:transcriber|translator):(?:$|.{0,80}\breviewer:)",
    re.IGNORECASE,
)
_ABBREVIATIONS = ("Mr", "Mrs", "Ms", "Dr", "Prof", "St", "Mt", "vs", r"e\.g", r"i\.e")
_FULL_STOP = "".join(rf"(?<!\b{word})" for word in _ABBREVIATIONS) + r"\."
_STOP = rf"""(?:{_FULL_STOP}|[!?…。！？।؟۔])["'”’»」』)\]]{{0,3}}"""
_ENDED = re.compile(rf"(?:{_STOP}|--|[—–])$")
SENTENCE_BREAK = re.compile(rf"{_STOP}(?= [^a-z])")


def ends_sentence(text: str) -> bool:
    return bool(_ENDED.search(text[-12:]))


def ends_in_a_stop(text: str) -> bool:
    """As `ends_sentence`, but that breaking off with a dash does not count."""
    return ends_sentence(text) and not text.endswith(("-", "—", "–"))


def split_sentences(text: str) -> list[str]:
    cuts = [0, *(found.end() for found in SENTENCE_BREAK.finditer(text)), len(text)]
    return [text[start:end].strip() for start, end in itertools.pairwise(cuts)]


def is_aside(line: str) -> bool:
    return bool(_ASIDE.fullmatch(line))


def without_directions(text: str) -> str:
    """For scripts, where all that stands in brackets is for the actors."""
    return _tidy(text, _ASIDE.sub(" ", text))


def without_sounds(text: str) -> str:
    """For transcripts, where other brackets hold words: a name that was hidden, or a speaker's own aside."""

    def kept(aside: re.Match[str]) -> str:
        is_sound = len(aside[0].split()) <= 3 and SOUND.search(aside[0])
        return " " if is_sound or _STAMP.fullmatch(aside[0]) else aside[0]

    return _tidy(text, _ASIDE.sub(kept, _MARKS.sub(" ", text)))


def caption_speech(text: str) -> str:
    """For captions, where brackets describe sounds. Only parentheses inside a sentence may be spoken."""

    def kept(aside: re.Match[str]) -> str:
        before = text[max(0, aside.start() - 12) : aside.start()].strip()
        in_sentence = before and not ends_sentence(before) and not before.endswith((")", "]"))
        return aside[0] if aside[0].startswith("(") and in_sentence and not aside[0].isupper() else " "

    if _CREDIT.search(text) or _END_OF_SONG.fullmatch(text):
        return ""
    return _tidy(text, _LYRICS.sub(" ", without_sounds(_ASIDE.sub(kept, text)).strip()))


def _tidy(before: str, after: str) -> str:
    """Close the gaps that were left. Punctuation with nothing before it is no speech."""
    if after == before:
        return before
    after = re.sub(r"  ([,.!?])", r"\1", after)
    return " ".join(after.split()) if after.strip(" .,:-") else ""
