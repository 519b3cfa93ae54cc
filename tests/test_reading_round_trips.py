"""Random conversations, written in each layout and read back."""

import html
import json
import re
import textwrap

import docx
import openpyxl
import pytest
from hypothesis import Phase, assume, given, settings
from hypothesis import strategies as st
from reading_support import TRANSCRIPTS, in_one_folder, read, turns

from emocause.data.readers import read_corpus
from emocause.runtime.errors import InputError

NAMES = ["Ana", "Lind, Omar", "राम", "Support agent", "Dr. Ana de la Roca", "Maya 😀", "SPEAKER_01", "O'Dea", "李"]
WORDS = [
    "we",
    "lost",
    "the",
    "kiln",
    "at 10:30",
    "café",
    "40",
    "R&D",
    "it's",
    '"no"',
    "a,b",
    "so:",
    "😀",
    "{x}",
    "C:\\new",
]
sentence = st.builds(
    lambda first, words, stop: " ".join([first, *words]) + stop,
    st.sampled_from(["I said", "Then we", "It was", "You told me"]),
    st.lists(st.sampled_from(WORDS), min_size=1, max_size=9),
    st.sampled_from(".?!"),
)


@st.composite
def talks(draw):
    """Two people open it, so that somebody speaks twice."""
    cast = draw(st.lists(st.sampled_from(NAMES), min_size=2, max_size=4, unique=True))
    order = [*cast[:2], *cast[:2], *draw(st.lists(st.sampled_from(cast), max_size=5))]
    return [(name, draw(sentence)) for name in order]


def lines(template, head="", prepare=str):
    def written(talk):
        fields = (
            {"name": n, "text": prepare(t), "n": at, "a": 10 + 2 * at, "b": 11 + 2 * at}
            for at, (n, t) in enumerate(talk)
        )
        return head + "".join(template.format(**each) for each in fields)

    return written


def wrapped(text):
    return textwrap.fill(text, 28)


def cut_in_two(talk):
    halves = [(name, half) for name, text in talk for half in text.split(" ", 1)]
    return json.dumps(
        {"segments": [{"start": n, "end": n + 1, "speaker": s, "text": t} for n, (s, t) in enumerate(halves)]}
    )


def semeval(talk):
    utterances = [{"utterance_ID": n, "speaker": name, "text": text} for n, (name, text) in enumerate(talk)]
    return json.dumps([{"conversation_ID": 1, "conversation": utterances}])


def reccon(talk):
    return json.dumps({"1": [[{"turn": n, "speaker": s, "utterance": t} for n, (s, t) in enumerate(talk, 1)]]})


def emorynlp(talk):
    return json.dumps(
        {"episodes": [{"scenes": [{"utterances": [{"speakers": [s], "transcript": t} for s, t in talk]}]}]}
    )


def rolling(talk):
    """As YouTube has it: each line scrolls up, and is shown alone for an instant in between."""
    cues, above = [], " "
    for at, (_, text) in enumerate(talk, 10):
        cues.append(f"00:{at}.000 --> 00:{at}.990\n{above}\n{text}\n\n00:{at}.990 --> 00:{at + 1}.000\n{text}\n \n\n")
        above = text
    return "WEBVTT\nKind: captions\n\n" + "".join(cues)


NAMED = {
    "zoom.vtt": lines("{n}\n00:00:{a}.000 --> 00:00:{b}.000\n{name}: {text}\n\n", "WEBVTT\n\n"),
    "teams.vtt": lines(
        "00:{a}.000 --> 00:{b}.000\n<v {name}>{text}</v>\n\n", "WEBVTT\n\n", lambda t: html.escape(wrapped(t))
    ),
    "whisperx.srt": lines("{n}\n00:00:{a},000 --> 00:00:{b},000\n[{name}]: {text}\n\n"),
    "whisperx.json": cut_in_two,
    "whisperx.tsv": lines("{a}000\t{b}000\t{name}\t{text}\n", "start\tend\tspeaker\ttext\n"),
    "chat.txt": lines("{name}: {text}\n"),
    "interview.txt": lines("{name}:\n{text}\n\n", "Interview 7\nDate: 3 March\n\n", wrapped),
    "notes.md": lines("**{name}:** {text}\n\n", "# Notes\n\n"),
    "otter.txt": lines("{name}  0:{a}\n{text}\n\n"),
    "rev.txt": lines("{name} (00:{a}):\n{text}\n\n"),
    "android.txt": lines("3/9/24, 8:{a} PM - {name}: {text}\n", prepare=wrapped),
    "ios.txt": lines("[09/03/2024, 20:01:{a}] {name}: {text}\n"),
    "zoom.txt": lines("10:02:{a} From {name} to Everyone:\n\t{text}\n"),
    "ecf.txt": lambda talk: lines("{n} | {name} | neutral | {text} |\n", f"1 {len(talk)}\n")(talk),
    "chat.jsonl": lambda talk: json.dumps({"messages": [{"role": "user", "name": s, "content": t} for s, t in talk]}),
    "semeval.json": semeval,
    "reccon.json": reccon,
    "emorynlp.json": emorynlp,
}
UNNAMED = {
    "film.srt": (lines("{n}\n00:00:{a},000 --> 00:00:{b},000\n<i>{text}</i>\n\n", prepare=wrapped), ""),
    "youtube.vtt": (rolling, ""),
    "console.txt": (lines("[00:{a}.000 --> 00:{b}.000]  {text}\n"), ""),
    "whisper.txt": (lines("{text}\n"), ""),
    "video.txt": (lines("0:{a}\n{text}\n"), ""),
    "dailydialog.txt": (lines("{text} __eou__ "), ""),
    "iemocap.txt": (lines("Ses01F_impro01_F0{a} [0{a}.0000-0{b}.0000]: {text}\n"), "F"),
    "screenplay.txt": (
        lines("          LEO\n{text}\n\n", "INT. HALL\n\n", lambda t: textwrap.indent(wrapped(t), "    ")),
        "LEO",
    ),
}
few = settings(in_one_folder, max_examples=20, phases=[Phase.generate])


@few
@pytest.mark.parametrize("name", NAMED)
@given(talks())
def test_speakers_and_words_come_back(name, talk):
    written = NAMED[name](talk)
    assume(written.count("\nso:") < 2)  # a label that opens several lines is a speaker, even if wrapping put it there
    assert turns(read(written, name)) == [talk]


@few
@pytest.mark.parametrize("name", UNNAMED)
@given(talks())
def test_words_come_back_once(name, talk):
    written, speaker = UNNAMED[name]
    assert turns(read(written(talk), name)) == [[(speaker, text) for _, text in talk]]


@settings(in_one_folder, max_examples=8)
@given(talks())
def test_word_and_excel(talk):
    document, book = docx.Document(), openpyxl.Workbook()
    book.active.append(["Author", "Message"])
    for name, text in talk:
        document.add_paragraph(f"{name}:\t{text}")
        book.active.append([name, text])
    document.save("talk.docx")
    book.save("talk.xlsx")
    assert turns(read_corpus("talk.docx")) == turns(read_corpus("talk.xlsx")) == [talk]


@settings(in_one_folder, max_examples=400)
@given(st.sampled_from(sorted(TRANSCRIPTS.iterdir())), st.data())
def test_a_damaged_file_is_read_or_refused_in_printable_words(path, data):
    content = path.read_text("utf-8")
    start = data.draw(st.integers(0, len(content)))
    content = content[:start] + data.draw(st.text(max_size=3)) + content[start + data.draw(st.integers(0, 12)) :]
    try:
        shown = " ".join(speaker + text for talk in turns(read(content, path.name)) for speaker, text in talk)
    except InputError as error:
        shown = str(error).replace("\n", " ")
    assert not re.search("[\x00-\x1f\x7f-\x9f]", shown)
