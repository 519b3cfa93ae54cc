"""Captions and recognised speech."""

import json

import pytest
from reading_support import AGAIN, LOST, SORRY, read, srt, turns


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
