"""Transcripts and chats as their tools export them, and files that must be refused."""

import json

import pytest
from reading_support import AGAIN, LOST, SORRY, TALK, read, srt, turns

from emocause.runtime.errors import InputError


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


def test_a_note_takers_summary_is_not_speech():
    notes = "# Notes\n\n* **Lost keys**: Ana said so.\n\n# 📖 Transcript\n\n### 00:00:00 {#00:00:00}\n\n"
    notes += each_turn("**{name}:** {text}  \n").replace("!", "\\!").replace("\n**Ana", "\n\n### 00:01:00\n\n**Ana")
    assert turns(read(notes, "notes.md")) == [TALK]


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
