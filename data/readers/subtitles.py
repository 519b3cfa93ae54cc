"""SRT and WebVTT. A cue is an utterance, or several where its lines start with dashes or names."""

import html
import re

import pysubs2

from emocause.data.corpus import RECORDING, Conversation, Media, Utterance
from emocause.data.readers.source import Source, clean
from emocause.data.readers.transcript import split_speaker

_VOICE = re.compile(r"<v(?:\.[^\s>]*)?\s+([^>]+)>")
_TAG = re.compile(r"</?[a-zA-Z][^<>]*>|<[\d:.]+>")
_DASH = re.compile(r"^(?:[-–—]|>>)\s*")


def read(source: Source) -> list[Conversation]:
    text = source.text()
    kind = source.path.suffix.lower()[1:]
    if kind == "vtt":  # notes, styles and cue names are not speech, and pysubs2 would take them for it
        cues = re.findall(r"^.*-->.*(?:\n[ \t]*\S.*)*", text, re.MULTILINE)
        text = "WEBVTT\n\n" + "\n\n".join(cues)
    text += "\n\n0\n"  # pysubs2 takes a cue's last line of digits for the next cue's number
    events = pysubs2.SSAFile.from_string(text, format_=kind, keep_html_tags=True)
    if len(events) < len(re.findall(r"^[\s\d:.,]*-->", text, re.MULTILINE)):
        raise source.error("", 'a cue has times that cannot be read. Write "00:00:01,000 --> 00:00:02,500".')
    utterances: list[Utterance] = []
    for number, event in enumerate(sorted(events, key=lambda event: event.start), 1):
        media = Media(
            RECORDING + clean(source.path.stem), start=event.start / 1000, end=max(event.start, event.end) / 1000
        )
        try:
            for speaker, words in _turns(event.plaintext):
                utterances.append(Utterance(str(len(utterances) + 1), speaker, words, media=media))
        except ValueError as error:
            raise source.error(f"cue {number}", str(error)) from None
    return source.at_pauses(source.default_split, utterances)


def _turns(cue: str) -> list[tuple[str, str]]:
    turns: list[tuple[str, str]] = []
    for line in re.split(r"\n|(?=<v[\s.])", cue):
        voice = _VOICE.search(line)
        line, dashes = _DASH.subn("", clean(html.unescape(_TAG.sub("", line))))
        speaker, words = (clean(html.unescape(voice[1])), line) if voice else split_speaker(line)
        if speaker or dashes or not turns:
            turns.append((speaker, words))
        else:
            turns[-1] = turns[-1][0], f"{turns[-1][1]} {words}".strip()
    return [turn for turn in turns if turn[1]]
