"""What people are shown of a prediction, in the terminal and in the summary's tables."""

import json
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from made_predictions import BIKE, EXAM, MEETING, ROW, TALKS, predicted
from support import run

from emocause.data.corpus import Conversation, Pair, Utterance
from emocause.eval.listing import as_text
from emocause.eval.shown import shown_lines
from emocause.eval.summary.counting import summarise
from emocause.eval.summary.text import summary_text
from emocause.pipeline import api


def shown(conversation, bar=0.5):
    lines = shown_lines(conversation, bar)
    return [(line.emotion, line.probability, [cause.words for cause in line.causes]) for line in lines]


def test_a_line_has_one_emotion_with_its_likely_causes_and_a_neutral_line_has_none():
    assert shown(BIKE) == [
        ("neutral", 1, []),
        ("neutral", 0.75, []),
        ("surprise", 0.8, ["I sold your bike"]),
        ("anger", 0.6, ["your bike to pay for the flight.", "my grandfather's!"]),
        ("sadness", 0.9, ["I lost it"]),
    ]


def test_the_bar_moves_both_ways():
    assert shown(BIKE, 0.25)[1] == ("sadness", 0.25, ["I sold your bike"])
    assert [emotion for emotion, _, _ in shown(BIKE, 0.85)] == ["neutral"] * 4 + ["sadness"]
    with pytest.raises(api.InputError, match="from 0 to 1"):
        shown(BIKE, 50)


def test_labels_with_no_probabilities_are_shown_whole():
    utterances = Utterance("a", text="We won."), Utterance("b", text="Well done, all!", emotion="proud")
    pairs = Pair("b", "proud", "a"), Pair("b", "proud", "b"), Pair("b", "joy", "a")
    gold = Conversation("train", "1", utterances, pairs, (Pair("b", "proud", "b", (0, 2)),))
    assert shown(gold, 1) == [(None, None, []), ("proud", None, ["Well done,", "We won."])]


def test_the_terminal_gives_each_emotion_once_and_no_control_code():
    assert as_text([BIKE], 0.5).split("\n\n")[1].splitlines() == [
        "4. Maya: It was my grandfather's!",
        "    anger 0.60, because of 2. Tom: Well, I sold [your bike to pay for the flight.]",
        "                    and of 4. Maya: It was [my grandfather's!]",
    ]
    coloured = [predicted("\x1b[2J", ("\x1b[31m", "No\x9b31m \u202eway", {"anger": 0.9}, (1, None, 0.9))), EXAM]
    assert (as_text(coloured) + summary_text(summarise(coloured))).replace("\n", "").isprintable()


def test_the_official_json_keeps_the_hedged_pairs_at_any_bar():
    api.save_predictions([BIKE], "p.json", min_probability=1)
    assert len(json.loads(Path("p.json").read_text())[0]["emotion-cause_pairs"]) == len(BIKE.pairs) == 6


def test_conversations_are_ranked_with_whom_why_and_how_they_ended():
    curt = predicted("curt", ("Cy", "No!", {"anger": 0.9}))
    frame = summarise([*TALKS, curt], 0.5).conversations.to_pandas().fillna("")
    assert frame[["conversation", "lines", "negative", "worst_for", "cause", "ended", "ended_by"]].values.tolist() == [
        ["row", 4, 3, "Ben", "You are late again.", "sadness", "Ben"],
        ["bike", 5, 2, "Maya", "your bike to pay for the flight.", "sadness", "Tom"],
        ["curt", 1, 1, "Cy", "", "anger", "Cy"],
        ["exam", 3, 0, "", "", "joy", "Tom"],
    ]
    assert frame["n_anger"].tolist() == [2, 1, 1, 0]


def test_emotions_by_speaker_and_whose_words_cause_whose():
    summary = summarise(TALKS, 0.5)
    speakers = summary.speakers.to_pandas().set_index("speaker")
    assert list(speakers) == ["lines", "negative", "n_anger", "n_joy", "n_sadness", "n_surprise"]
    assert speakers.loc["Ana"].tolist() == [4, 1, 1, 1, 0, 0]
    assert speakers["lines"].sum() == 12
    assert {(row.cause_speaker, row.speaker): dict(row.counts) for row in summary.between_speakers()} == {
        ("Tom", "Maya"): {"surprise": 1, "anger": 1},
        ("Ben", "Ana"): {"anger": 1},
        ("Ana", "Ben"): {"sadness": 1},
        ("Ana", "Tom"): {"joy": 1},
    }


def test_the_strongest_causes_come_first_with_their_places():
    anger = summarise(TALKS, 0.5).causes.to_pandas().query("emotion == 'anger'")
    assert anger[["words", "probability", "conversation", "cause", "utterance"]].values.tolist()[:2] == [
        ["You are late again.", 0.855, "row", "1", "1"],
        ["your bike to pay for the flight.", 0.48, "bike", "2", "4"],
    ]


def test_only_a_long_conversation_has_a_timeline_and_it_counts_each_line_once():
    summary = summarise([ROW, MEETING])
    timeline = summary.timeline.to_pandas()
    assert set(timeline["conversation"]) == {"meeting"}
    assert timeline[["lines", "n_joy", "n_anger"]].sum().tolist() == [48, 12, 12]
    assert timeline.query("negative > 0")["first"].iloc[0] == "37"
    assert f"| meeting      | {'.' * 18}{'#' * 6} |" in summary_text(summary)


def test_the_summary_says_which_of_a_users_emotions_are_negative():
    labels = "cross", "wut", "wut", "proud"
    talks = [Conversation("train", str(n), (Utterance("1", emotion=name),)) for n, name in enumerate(labels)]
    assert summarise(talks).basis.endswith("Counted as negative: cross. Not counted: proud, wut.")
    assert [row.conversation for row in summarise(talks, negative="Wut").conversations.rows] == ["1", "2", "0", "3"]
    assert "--negative" in summarise(talks[1:]).basis


def test_conversations_with_one_id_are_told_apart_by_their_splits():
    rows = summarise([ROW, replace(EXAM, id="row", split="dev")]).conversations.rows
    assert [row.conversation for row in rows] == ["test/row", "dev/row"]


def test_only_a_data_frame_needs_pandas(monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    summary = summarise(TALKS)
    assert "You are late again." in summary_text(summary)
    with pytest.raises(ImportError, match="pip install pandas"):
        summary.speakers.to_pandas()


def test_a_folder_gets_a_summary_at_the_bar_that_is_asked_for(sample):
    Path("calls").mkdir()
    Path("calls/monday.txt").write_text("Ana: You ate my lunch!\nBen: I am so sorry.\n")
    Path("calls/friday.txt").write_text("Ana: I passed my exam!\nCy: That is wonderful!\n")
    printed = run("predict-pairs", "calls", "--model", "model", "--min-probability", 0, "--negative", "joy").stdout
    assert printed.count("because of") >= 4
    assert "4 of 4 lines show an emotion" in printed
    assert "Counted as negative: joy." in printed
    assert "| monday " in printed.partition("the most negative first")[2]
    printed = run("predict-pairs", "calls", "--model", "model", "--min-probability", 1, "-o", "page.html").stdout
    assert "0 of 4 lines show an emotion" in printed
    assert "0 of 4 lines show an emotion" in Path("page.html").read_text()
