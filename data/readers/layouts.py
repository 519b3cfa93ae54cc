"""The layouts that are read, and choosing one for a file as a whole."""

from collections.abc import Callable
from dataclasses import dataclass

from emocause.data.corpus import Conversation
from emocause.data.readers import (
    captions,
    dailydialog,
    ecf_text,
    emorynlp,
    iemocap,
    messages,
    reccon,
    records,
    screenplay,
    semeval,
    table,
    transcript,
    unnamed_speech,
    whatsapp,
    whisper,
    zoom_chat,
)
from emocause.data.readers.source import JSON_SUFFIXES, Source
from emocause.runtime.errors import InputError

SUFFIXES = (".txt", ".md", ".docx", ".fountain", ".srt", ".vtt", ".sbv", *records.SUFFIXES, *JSON_SUFFIXES)


@dataclass(frozen=True)
class Layout:
    name: str  # for --format
    recognises: Callable[[Source], bool]
    read: Callable[[Source], list[Conversation]]


_TABLE = Layout("table", records.is_table, table.read)
_TABLES = (Layout("whisper-tsv", whisper.recognises_table, whisper.read_table), _TABLE)
_JSON = (
    Layout("semeval", semeval.recognises, semeval.read),
    Layout("reccon", reccon.recognises, reccon.read),
    Layout("emorynlp", emorynlp.recognises, emorynlp.read),
    Layout("whisper-json", whisper.recognises_json, whisper.read_json),
    Layout("messages", messages.recognises, messages.read),
    _TABLE,
)
_TEXT = (  # those with the plainest signs come first
    Layout("captions", captions.recognises, captions.read),
    Layout("ecf", ecf_text.recognises, ecf_text.read),
    Layout("dailydialog", dailydialog.recognises, dailydialog.read),
    Layout("iemocap", iemocap.recognises, iemocap.read),
    Layout("whisper-text", whisper.recognises_text, whisper.read_text),
    Layout("zoom-chat", zoom_chat.recognises, zoom_chat.read),
    Layout("whatsapp", whatsapp.recognises, whatsapp.read),
    *_TABLES,
    Layout("screenplay", screenplay.recognises, screenplay.read),
    Layout("transcript", transcript.recognises, transcript.read),
    Layout("timed-lines", unnamed_speech.recognises_timed, unnamed_speech.read_timed),
    Layout("lines", unnamed_speech.recognises, unnamed_speech.read),
)
LAYOUTS = {layout.name: layout for layout in (*_TEXT, *_JSON)}


def named(name: str) -> Layout:
    if name.lower() not in LAYOUTS:
        raise InputError(f"--format {name}: there is no such layout. Choose from: {', '.join(sorted(LAYOUTS))}.")
    return LAYOUTS[name.lower()]


def recognise(source: Source) -> Layout:
    if source.suffix not in SUFFIXES:
        advice = f"Save it as one of {', '.join(SUFFIXES)}, or name its layout with --format."
        if source.suffix == ".zip":
            advice = "Unpack it, and give the folder."
        raise source.error("", f"this is not a known kind of corpus. {advice}")
    if source.suffix != ".xlsx" and not source.text().strip():
        raise source.error("", "it holds no utterances.")
    candidates = _TABLES if source.suffix in records.SUFFIXES else _JSON if source.documents else _TEXT
    for layout in candidates:
        if layout.recognises(source):
            return layout
    if source.documents:
        raise source.error(
            f"line {min(source.documents)}",
            'this JSON is in no known layout. Write one object a line, as in {"speaker": "Ana", "text": "Hello."}, '
            "or name the key of the words with --column text=NAME.",
        )
    number = unnamed_speech.first_doubt(source) or next((at for at, line in enumerate(source.lines, 1) if line), 1)
    raise source.error(
        f"line {number}",
        f'"{source.lines[number - 1].strip()[:80]}" fits no known layout. Write each turn as "Name: text", save it as '
        "a table, or name the layout with --format (--format lines takes every line for speech).",
    )
