"""Screenplays, and transcripts that only look like them."""

import pytest
from reading_support import AGAIN, LOST, TALK, read, turns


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


def test_an_interviewer_named_int_opens_no_scene():
    said = [("INT 1", "How did it go (the exam)?"), ("P1", "Badly."), ("INT 1", "Why?"), ("P1", "I failed.")]
    assert turns(read("".join(f"{name}: {text}\n" for name, text in said), "talk.txt")) == [said]


def test_a_scene_heading_with_a_colon_is_no_speaker():
    scenes = [f"ACT I: SCENE {n}\n\nAna: {LOST}\nBen: (sighs) {AGAIN}\n\n" for n in (1, 2)]
    assert turns(read("".join(scenes), "play.txt")) == [[("Ana", LOST), ("Ben", AGAIN)]] * 2
