"""Captions, transcripts and chats as their tools export them, and files that must be refused."""

import json

import docx
import pytest
from reading_support import read, turns

from emocause.data.readers import read_corpus
from emocause.runtime.errors import InputError

LOST, AGAIN, SORRY = "I lost the keys.", "Again? That is awful!", "I am so sorry."
TALK = [("Ana Roca", LOST), ("Ben Ode", AGAIN), ("Ana Roca", SORRY)]


def srt(*cues, step=2):
    return "".join(
        f"{n}\n00:00:{n * step:02},000 --> 00:00:{n * step + 2:02},000\n{c}\n\n" for n, c in enumerate(cues, 1)
    )


def each_turn(template):
    return "".join(template.format(name=name, text=text, n=n) for n, (name, text) in enumerate(TALK, 1))


@pytest.mark.parametrize(
    "template",
    [
        "3/9/24, 8:0{n}\u202fPM - {name}: {text}\n",
        "9/3/24 8:0{n} p.\xa0m. - {name}: {text}\n",
        "2024-03-09 20:0{n} - {name}: {text}\n",
        "9.3.2024 klo 20.0{n} - {name}: {text}\n",
        "09/03/2024 à 20:0{n} - {name}: {text}\n",
        "2024. 3. 9. 오후 8:0{n} - {name}: {text}\n",
        "09.03.24, 8:0{n} abends - {name}: {text}\n",
        "\u200f٩\u200f/٣\u200f/٢٠٢٤، ٨:٠{n} م - {name}: {text}\n",
        "[2024/3/9 下午8:0{n}:00] {name}: {text}\n",
        "[3/9/24, 8:0{n}:10\u202fPM] ~\u202f{name}: {text}\r\n",
        "\u200e[09.03.24, 20:0{n}:10] \u202a{name}\u202c: {text}\n",
        "[20:0{n}, 09/03/2024] {name}: {text}\n",
        "[3/9, 8:0{n} PM] {name}: {text}\n",
        "09/03/24, 20:0{n}:10: {name}: {text}\n",
        "10:02:1{n}\t From  {name} : {text}\n",
        "10:02:1{n} From  {name}  to  Cy(Direct Message):\n\t{text}\n",
        "2025-03-03 10:02:1{n} From {name} to Everyone:\n\t{text}\n\n",
        "10:02:1{n} Von {name} an Alle:\n\t{text}\n",
        "00:02:1{n}\t{name}:\t{text}\n",
        "From {name} to Everyone 10:0{n} AM\n{text}\n",
        "{name} to Everyone 10:0{n} AM\n{text}\n\n",
        "{name}: (00:0{n})\n{text}\n\n",
        "{name} ([00:0{n}](https://example.com/t?ts=1)):\n{text}\n\n",
        "{name}:          00:0{n}          {text}\n",
        "{name}: [00:00:0{n}] {text}\n\n",
        "{name} 00:0{n}: {text}\n",
        "{name} [00:00:0{n}] {text}\n",
        "{name}    00:00:0{n}    {text}\n",
        "00:00:0{n} {name}\n{text}\n",
        "0:0{n} - {name}\n  {text}\n\n",
        "[10:0{n} AM] {name}\n{text}\n\n",
        "[00:00:0{n}.120] - {name}\n{text}\n\n",
        "{name} | 00:0{n}\n{text}\n\n",
        "{name} — Today at 10:0{n} AM\n{text}\n",
        "{name}\n0:0{n}\n{text}\n\n",
        "{name}\n  10:0{n} AM\n{text}\n",
        "{name}\n0 minutes {n} seconds0:0{n}\n{name} 0 minutes {n} seconds\n{text}\n",
        "00:0{n}\n{name}\n{text}\n\n",
        "00:00:0{n}\n{name}: {text}\n\n",
        "00:00:0{n} - 00:00:09\n{name}: {text}\n\n",
        "(00:0{n}) {name}: {text}\n",
        "2025-03-03 10:0{n}:00 {name}: {text}\n",
        "[2025-03-03 10:0{n}:00] <{name}> {text}\n",
        "[Mar 3, 2025 10:0{n} AM] {name}: {text}\n",
        "{name}: {text} #00:00:0{n}-4#\n\n",
        "{name}\n{text}\n\n",
        "{name}\n\n{text}\n\n",
        "{name}:\n\n{text}\n\n",
        "{name} : {text}\n",
        "{name}：{text}\n",
        "{name}\t{text}\n",
        "{name} - {text}\n",
        "[{name}] {text}\n",
        "    {name}: {text}\n",
        "- **{name}**: {text}\n",
        "> **{name} (00:0{n}):** {text}\n\n",
        "**{name}** *[00:0{n}]*: {text}\n\n",
        "### {name}\n\n{text}\n\n",
        "0:0:{n}.0 --> 0:0:{n}.640\n{name}\n{text}\n",
        "[00:0{n}.000 --> 00:0{n}.900] [{name}]: {text}\n",
        "00;00;0{n};12 - 00;00;0{n};20\n{name}\n{text}\n\n",
        "[Monday 10:0{n} AM] {name}\n{text}\n",
        "user avatar\n{name}\n00:00:0{n}\n{text}\n",
        "{n}  {name}: {text}\n",
        "{n}\n00:00:0{n},000 --> 00:00:0{n},900\n({name})\n{text}\n\n",
        '{n} "{name}" (4471)\n00:00:0{n}.000 --> 00:00:0{n}.900\n{text}\n\n',
        "{name}    00:00:0{n}    {text} <laugh>\n",
    ],
)
def test_a_name_and_a_time_in_any_usual_order(template):
    assert turns(read(each_turn(template), "talk.txt")) == [TALK]


EXPORTS = {
    "whatsapp-android": f"""\
3/9/24, 7:59 PM - Messages and calls are end-to-end encrypted. No one outside of this chat can read them. Learn more.
3/9/24, 7:59 PM - Ana Roca changed the subject from "Flat" to "Flat: keys"
3/9/24, 8:00 PM - Ben Ode: <Media omitted>
3/9/24, 8:00 PM - Ben Ode: <Medien ausgeschlossen>
3/9/24, 8:00 PM - Ana Roca: IMG-20240309-WA0001.jpg (file attached)
{LOST}
3/9/24, 8:01 PM - Ben Ode: This message was deleted
3/9/24, 8:01 PM - Ben Ode: null
3/9/24, 8:01 PM - Ben Ode:
3/9/24, 8:02 PM - Ben Ode: {AGAIN} <This message was edited>
3/9/24, 8:03 PM - Ben Ode: POLL:
Who pays?
OPTION: Ana (1 vote)

3/9/24, 8:03 PM - Ben Ode: location: https://maps.google.com/?q=1,2
3/9/24, 8:04 PM - Ana Roca: {SORRY}
3/9/24, 8:05 PM - Ben Ode left
""",
    "whatsapp-ios": f"""\
[09/03/2024, 20:00:00] Flat: \u200eMessages and calls are end-to-end encrypted.
[09/03/2024, 20:00:01] Ben Ode: \u200eAna Roca added Ben Ode
\u200e[09/03/2024, 20:00:02] Ben Ode: \u200eBild weggelassen
\u200e[09/03/2024, 20:00:03] Ben Ode: lease.pdf • \u200e3 pages \u200edocument omitted
\u200e[09/03/2024, 20:00:04] Ana Roca: {LOST} \u200e<attached: 00000012-PHOTO-2024-03-09-20-00-04.jpg>
[09/03/2024, 20:00:05] Ben Ode: \u200eThis message was deleted.
[09/03/2024, 20:00:05] Ben Ode: \u200eMissed voice call, \u200eTap to call back
[09/03/2024, 20:00:06] Ben Ode: {AGAIN} \u200e<This message was edited>
\u200e[09/03/2024, 20:00:07] Ana Roca: {SORRY} \u200eimage omitted
""",
    "zoom-chat": f"""\
10:02:10 From Ana Roca to Everyone:
\t{LOST}
\tBen Ode:😮
10:02:12 From Ben Ode to Everyone:
\tReacted to "I lost the keys." with 😮
10:02:13 From Ben Ode to Everyone:
\tRemoved a 😮 reaction from "I lost the keys."
10:02:14 From Ben Ode to Everyone:
\tReplying to "I lost the ke..."
\t
\tAgain?
\tThat is awful!
10:02:18 From Ana Roca to Everyone:
\t{SORRY}
""",
    "otter": "Flat meeting\nMon, Mar 03, 2025 10:00AM • 24:10\n\n"
    + "SUMMARY KEYWORDS\nkeys, flat\n\nSPEAKERS\nAna Roca, Ben Ode\n\n"
    + each_turn("{name}  0:0{n}  \n{text}\n\n")
    + "Transcribed by https://otter.ai\n",
    "rev": f"Ana Roca (00:01):\nI lost [inaudible 00:00:02] the keys.\n\nBen Ode (00:04):\n{AGAIN} (laughs)\n\n"
    f"Ana Roca (00:09):\n{SORRY}\n\nPART 1 OF 4 ENDS [00:25:04]\n",
    "meet": "Flat (2025-03-03 10:00 GMT) - Transcript\nAttendees\nAna Roca, Ben Ode\nTranscript\n"
    "This editable transcript was computer generated and might contain errors.\n"
    + each_turn("{name}: {text}\n00:0{n}:00\n")
    + "Meeting ended after 00:03:10 👋\n",
    "interview": "Interviewer: Ben Ode\nParticipant: P07\nDate: 3 March 2025\nStart time: 10:00 AM\n\n"
    + each_turn("{name}: {text}\n\n[pause]\n\n")
    + "END OF INTERVIEW\n",
    "markdown": "---\ntitle: Keys\nauthor: Ana\n---\n\n# Keys\n\n"
    + each_turn("## Part {n}\n\n**{name}:** {text}\n\n---\n\n"),
    "whatsapp-german": "09.03.24, 19:59 - Ana Roca hat die Gruppe „Flat: keys“ erstellt.\n"
    + each_turn("09.03.24, 20:0{n} - {name}: {text}\n09.03.24, 20:0{n} - {name}: Verpasster Sprachanruf\n"),
    "whatsapp-ios-without-marks": "[3/9/24, 8:00:00 PM] Ben Ode: Ana Roca added Ben Ode\n"
    + "[3/9/24, 8:00:00 PM] Ben Ode: lease.pdf • 3 pages document omitted\n"
    + each_turn("[3/9/24, 8:0{n}:00 PM] {name}: {text} image omitted\n"),
    "helpdesk": "Conversation with Acme\n\n"
    + each_turn("--- March {n}, 2025 ---\n\n10:0{n} AM | {name}: {text}\n(10:0{n}:30) *** Cy joined the chat ***\n")
    + "---\nExported from Acme on March 4, 2025 at 11:00 AM\n",
    "page-with-initials": f"AR\nAna Roca\n0:03\n{LOST}\nBO\nBen Ode\n0:07\n{AGAIN}\nAR\nAna Roca\n0:13\n{SORRY}\n",
    "manner": f"Ana Roca (sadly): {LOST}\nBen Ode: {AGAIN}\nAna Roca: {SORRY}\n",
    "colours": each_turn("\x1b[32m{name}\x1b[0m: {text}\n"),
    "teams-vtt": 'WEBVTT\n\nNOTE duration:"00:00:09"\n\n'
    + each_turn(
        "NOTE Confidence: 0.9\n\n3f1c2a9e-77aa-4c1b-9d0e-0a1b2c3d4e5f/{n}-0\n00:00:0{n}.000 --> 00:00:0{n}.900\n"
        "<v {name}>{text}</v>\n\n"
    ),
}


@pytest.mark.parametrize("tool", EXPORTS)
def test_headers_notices_and_attachments_are_not_speech(tool):
    assert turns(read(EXPORTS[tool], "talk.txt")) == [TALK]


def test_a_word_document_from_teams():
    document = docx.Document()
    for line in ("Flat-20250303_100000-Meeting Recording", "March 3, 2025, 10:00AM", "1h 2m 4s"):
        document.add_paragraph(line)
    document.add_paragraph("\nAna Roca started transcription")
    for number, (name, text) in enumerate(TALK):
        document.add_paragraph(f"\n{name}   0:0{number}\n" + text.replace("? ", "?\n"))
    document.add_paragraph("\nAna Roca stopped transcription")
    document.save("talk.docx")
    assert turns(read_corpus("talk.docx")) == [TALK]


@pytest.mark.parametrize("header", [[], [("Speaker", "Text")]])
def test_a_table_in_a_word_document(header):
    document = docx.Document()
    table = document.add_table(0, 2)
    for row in (*header, *TALK):
        for cell, text in zip(table.add_row().cells, row):
            cell.text = text
    document.save("talk.docx")
    assert turns(read_corpus("talk.docx")) == [TALK]


def test_tracked_changes_are_read_as_accepted():
    document = docx.Document()
    paragraph = document.add_paragraph("Ana: I ")._p
    for change, word in (("del", "found"), ("ins", "lost")):
        run = paragraph.add_r()
        run.text = word
        paragraph.append(docx.oxml.OxmlElement(f"w:{change}"))
        paragraph[-1].append(run)
    document.save("talk.docx")
    assert turns(read_corpus("talk.docx")) == [[("Ana", "I lost")]]


def test_a_note_takers_summary_is_not_speech():
    notes = "# Notes\n\n* **Lost keys**: Ana said so.\n\n# 📖 Transcript\n\n### 00:00:00 {#00:00:00}\n\n"
    notes += each_turn("**{name}:** {text}  \n").replace("!", "\\!").replace("\n**Ana", "\n\n### 00:01:00\n\n**Ana")
    assert turns(read(notes, "notes.md")) == [TALK]


def test_words_styles_mark_titles_and_indents():
    interview, script = docx.Document(), docx.Document()
    for name, indent in (("Character", 2), ("Dialogue", 1)):
        script.styles.add_style(name, 1).paragraph_format.left_indent = docx.shared.Inches(indent)
    script.add_paragraph("INT. HALL - DAY")
    for name, text in TALK:
        interview.add_heading("Next topic")
        interview.add_paragraph(f"{name}: {text}")
        for line, style in ((name.upper(), "Character"), (text, "Dialogue"), ("and then a pause.", None)):
            script.add_paragraph(line, style)
    interview.save("interview.docx")
    script.save("script.docx")
    assert turns(read_corpus("interview.docx")) == [TALK]
    assert turns(read_corpus("script.docx")) == [[(name.upper(), text) for name, text in TALK]]


@pytest.mark.parametrize(
    ("name", "scene", "turn"),
    [
        ("a.txt", "INT. HALL - DAY\nAna enters.\n", "{}\n(softly)\n{}\nShe sits.\n"),
        ("a.txt", "INT. HALL - DAY\n\nAna enters.\n\n", "{}\n\n{}\n\nShe sits.\n\n"),
        ("a.txt", "SCENE I. A hall.\n\nEnter Ana.\n\n", "{}.\n{}\n\n"),
        ("a.txt", "[Scene: The hall.]\n\nOpening Credits\n\n", "{}: (to the door) {}\n\n"),
        ("a.fountain", ".HALL\n\n/* CY\nCut. */\n\n", "@{}\n*{}* [[louder]]\n\n"),
    ],
)
def test_scripts_with_no_indents(name, scene, turn):
    talk = [(speaker.upper(), text) for speaker, text in TALK]
    assert turns(read((scene + "".join(turn.format(*each) for each in talk)) * 2, name)) == [talk, talk]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (
            "Q. Where?\nA. At the\nstation.\n\nQ. When?\nA. Now.\n",
            ["Q Where?", "A At the station.", "Q When?", "A Now."],
        ),
        ("Ana: Why?\n\nBen: One.\n\nTwo.\n\nThree.\n\nFour.\n", ["Ana Why?", "Ben One. Two. Three. Four."]),
        ("Ana: When?\nBen: 10:30\nAna: Good.\n", ["Ana When?", "Ben 10:30", "Ana Good."]),
        ("Ana: Hi.\nWho is it?\nBen: Me.\n", ["Ana Hi.", " Who is it?", "Ben Me."]),
        ("Ana:\nHow?\nBen:\nLike so.\nPockets: Look.\nAna:\nOh.\nBen:\nYes.\n", None),
        ("Ana: It was our\nnext stop: Rome.\n\nBen: Oh.\n\nAna: Yes.\n\nBen: Go.\n", None),
    ],
)
def test_the_rest_of_the_file_decides_what_a_line_is(content, expected):
    (talk,) = turns(read(content, "talk.txt"))
    if expected:
        assert [" ".join(turn) for turn in talk] == expected
    else:
        assert [speaker for speaker, _ in talk] == ["Ana", "Ben", "Ana", "Ben"]


def test_a_sentence_that_is_talked_over_stays_whole():
    cues = [
        ("-1.-230", "04.000", "Ana", "I lost"),
        ("02.000", "03.000", "Ben", "Mhm."),
        ("04.000", "06.000", "Ana", "it."),
    ]
    content = "WEBVTT\n\n" + "".join("00:00:{} --> 00:00:{}\n<v {}>{}</v>\n\n".format(*cue) for cue in cues)
    assert turns(read(content, "talk.vtt")) == [[("Ana", "I lost it."), ("Ben", "Mhm.")]]


def test_names_that_stand_once_in_captions():
    assert turns(read(srt("- Ana: Hi.\n- Ben: Hello.", "Oh."), "a.srt")) == [
        [("Ana", "Hi."), ("Ben", "Hello."), ("", "Oh.")]
    ]
    meeting = srt("Ana Roca: Hi.", "Go on.", "jdoe: Hello.", "Listen: no.")
    assert turns(read(meeting, "a.srt")) == [
        [("Ana Roca", "Hi."), ("", "Go on."), ("jdoe", "Hello."), ("", "Listen: no.")]
    ]


def test_subtitles_for_the_deaf():
    film = srt(
        "[DOOR SLAMS]\nMAN (on radio): Get down!",
        "♪ I never meant\nto hurt you ♪",
        "-[Ana] Who's there? -[gasps]",
        "[Ana sighs]\n[Ana] Look: it was (I think) Mr.",
        "Ode.",
        "[SIGHS] Remember: no guns.",
        "[SIGHS] Remember: no cars.",
        "(tyres\nscreeching)",
        '<font color="#ffff00">Subtitles by Keyhole</font>',
    )
    said = ["Look: it was (I think) Mr. Ode.", "Remember: no guns.", "Remember: no cars."]
    assert turns(read(film, "film.srt")) == [
        [("MAN", "Get down!"), ("Ana", "Who's there?"), ("Ana", said[0]), ("", said[1]), ("", said[2])]
    ]


def test_words_that_are_said_twice_are_read_twice():
    assert turns(read(srt("No.", "No.", "No. Never."), "film.srt")) == [[("", "No."), ("", "No."), ("", "No. Never.")]]


def test_rolling_captions_with_punctuation_and_changes_of_speaker():
    lines = ["&gt;&gt; I lost the", "keys. &gt;&gt; Again? That", "is awful! [Music]"]
    cues = [lines[0], lines[0], "\n".join(lines[:2]), lines[1], "\n".join(lines[1:])]
    assert turns(read(srt(*cues), "video.srt")) == [[("", LOST), ("", AGAIN)]]


def test_a_sentence_that_never_ends_is_cut_at_a_bounded_length():
    (talk,) = read(srt("Well.", "Yes.", "No.", *["and then we ran on"] * 24), "talk.srt")
    assert sum(u.text.count("ran") for u in talk.utterances) == 24
    assert 10 < max(u.media.end - u.media.start for u in talk.utterances) <= 30


@pytest.mark.parametrize(
    ("cues", "options", "count"),
    [
        (("Ana: Hello.", "Ben: Hello."), {}, 1),
        (("Ana: Hello.", "Ben: Hello."), {"pause": 5}, 2),
        (("Hello.", "Hello."), {}, 1),
        (("<i>Hello.</i>", "Hello."), {}, 2),
    ],
)
def test_a_silence_ends_a_scene_but_not_a_meeting(cues, options, count):
    assert len(read(srt(*cues, step=20), "talk.srt", **options)) == count


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", f"I lost\nthe keys.\n[BLANK_AUDIO]\n{AGAIN}\n"),
        ("a.txt", f" I lost\n the keys.\n {AGAIN}\n"),
        ("a.txt", f"0:00\nI lost\n0:01\nthe keys.\n0:03\n{AGAIN}\n"),
        ("a.txt", f"[00:00:00] {LOST}\n[00:00:03] {AGAIN}\n"),
        ("a.txt", f"Detected language: English\n[0.00s -> 2.00s]  {LOST}\n[2.00s -> 4.00s]  {AGAIN}\n"),
        ("a.txt", f"0:000 secondsI lost\n0:011 secondthe keys.\n0:033 seconds{AGAIN}\n"),
        ("a.txt", f"Intro\n0:00\nI lost\n0:01\nthe keys.\nThe search\n0:03\n{AGAIN}\n"),
        (
            "a.json",
            json.dumps([{"text": t, "start": n, "duration": 1} for n, t in enumerate([LOST, "[Music]", AGAIN])]),
        ),
        ("a.json", json.dumps({"segments": [{"text": t, "start": float("nan")} for t in (LOST, AGAIN)]})),
        ("a.srt", srt("♪ I never meant", "to hurt you ♪", "â™ª oh no â™ª", LOST, f"[Door Opens] {AGAIN}")),
        ("a.srt", srt(LOST) + srt(LOST, AGAIN)),
        ("a.sbv", f"0:00:00.000,0:00:02.000\n{LOST}\n\n0:00:02.000,0:00:04.000\n{AGAIN}\n"),
        ("a.csv", f'start,end,text\n0,1000," I lost"\n1000,2000," the keys."\n2000,4000," {AGAIN}"\n'),
        (
            "a.json",
            json.dumps({"chunks": [{"timestamp": [0, 2], "text": LOST}, {"timestamp": [2, None], "text": AGAIN}]}),
        ),
        (
            "a.json",
            json.dumps({"transcription": [{"offsets": {"from": 0, "to": 9}, "text": t} for t in (LOST, AGAIN)]}),
        ),
    ],
)
def test_recognised_speech_with_no_speakers(name, content):
    assert turns(read(content, name)) == [[("", LOST), ("", AGAIN)]]


def test_a_colon_in_plain_speech_names_nobody():
    lines = ["Listen: it is late.", "We left at 10:30 and ran.", "Dear John: I am leaving.", *[LOST, AGAIN, SORRY] * 3]
    assert turns(read("\n".join(lines), "talk.txt")) == [[("", line) for line in lines]]


def test_a_screenplay():
    script = """\
                              THE KEYS
                             by A. Roca

FADE IN:

1   EXT. STREET - DAY   1

    CLOSE ON A DRAIN
    Water runs.

                    ANA (V.O.)
          I lost
               (turning to him,
               slowly)
          the keys.
                    (MORE)

                                                  2.

                    ANA (CONT'D)
          HELP!
    She kneels.

INT. HALL - DAY

                    BEN
          Again?
"""
    assert turns(read(script, "film.txt")) == [[("ANA", "I lost the keys."), ("ANA", "HELP!")], [("BEN", "Again?")]]
    fountain = "Title: Keys\n\nINT. HALL - DAY\n\nAna enters.\n\nANA\n(softly)\nI lost it.\n\nBANG!\n\nBEN\nAgain?\n"
    assert turns(read(fountain, "film.fountain")) == [[("ANA", "I lost it."), ("BEN", "Again?")]]


def test_messages_with_parts_tools_and_a_system_prompt():
    messages = [
        {"role": "system", "content": "Be kind."},
        {"role": "user", "content": [{"type": "text", "text": LOST}, {"type": "image_url", "image_url": {"url": "a"}}]},
        {"role": "assistant", "content": None, "tool_calls": [{"id": "1", "function": {"name": "find"}}]},
        {"role": "tool", "tool_call_id": "1", "content": "{}"},
        {"role": "assistant", "content": SORRY},
    ]
    for content in ({"model": "m", "messages": messages}, [{"messages": messages}], messages):
        assert turns(read(json.dumps(content, indent=1), "chat.json")) == [[("user", LOST), ("assistant", SORRY)]]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", "2025-03-03 10:00:01 INFO started\n2025-03-03 10:00:02 WARN slow\n", "line 1: .*--format"),
        ("a.txt", "Ana Roca / 3 March / 10:00:01 / Hello.\nBen Ode / 3 March / 10:00:04 / Hi.\n", "line 1"),
        ("a.txt", "<html>\n<p>Hello.</p>\n</html>\n", "line 1"),
        ("a.txt", "0 1 4 4\n0 0 3\n", "line 1"),
        ("a.txt", "Date: 3 March\nLocation: Library\n", "line 1"),
        ("a.md", "# Notes\n\nWe met and talked.\n\nIt rained.\n", "line 1"),
        ("a.srt", srt("One.", "Two.").replace("04,000 -->", "04,0x0 -->"), "line 6: its times"),
        ("a.srt", "Hello.\n", "found no cue"),
        ("a.json", '{"messages": [{"sender_name": "Ana", "words": "Hi."}]}', "no known layout"),
        ("a.jsonl", '{"messages": [{"role": "user", "content": "Hi."}]}\n{"prompt": 1}\n', "line 2: expected"),
    ],
)
def test_what_is_not_recognised_is_refused(name, content, message):
    with pytest.raises(InputError, match=message):
        read(content, name)


def test_format_overrides_the_choice():
    assert turns(read("Ana: Hi.\nBen: Hello.\n", "talk.log", format="lines")) == [
        [("", "Ana: Hi."), ("", "Ben: Hello.")]
    ]
    with pytest.raises(InputError, match=r"Choose from: captions, .*whatsapp"):
        read("Ana: Hi.", "talk.txt", format="chat")


def test_an_interviewer_named_int_opens_no_scene():
    said = [("INT 1", "How did it go (the exam)?"), ("P1", "Badly."), ("INT 1", "Why?"), ("P1", "I failed.")]
    assert turns(read("".join(f"{name}: {text}\n" for name, text in said), "talk.txt")) == [said]


def test_a_scene_heading_with_a_colon_is_no_speaker():
    scenes = [f"ACT I: SCENE {n}\n\nAna: {LOST}\nBen: (sighs) {AGAIN}\n\n" for n in (1, 2)]
    assert turns(read("".join(scenes), "play.txt")) == [[("Ana", LOST), ("Ben", AGAIN)]] * 2
