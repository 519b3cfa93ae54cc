"""The table of predictions, and reading it again once somebody has corrected it."""

import csv
from dataclasses import replace
from pathlib import Path

import openpyxl
import pytest
from made_predictions import BIKE, EXAM, TALKS, predicted

from emocause.data.corpus import Conversation, Media, Pair, Utterance
from emocause.eval.spreadsheet import to_pandas
from emocause.pipeline import api

TEXTS = ["=1+1", "+44 it is", "- Oh, no", "@Ben hi", "'=quoted", "''-twice", "'tis so", "007", 'a;b,"c"', "מה? 😡"]
FORMULAS = predicted("-1", *[("=Ana", text, {"anger": 0.9}, (1, (0, 1), 0.9)) for text in TEXTS])


def written(predictions, name="lines.csv"):
    api.save_predictions(predictions, name, min_probability=0.5)
    with open(name, encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def spans(conversation):
    return [(pair.utterance, pair.emotion, pair.cause, conversation.words(pair)) for pair in conversation.spans]


def test_a_row_is_an_utterance_with_its_times_and_every_probability():
    timed = [replace(u, media=Media(start=2.5 * at, end=2.5 * at + 2)) for at, u in enumerate(BIKE.utterances)]
    rows = written([replace(BIKE, utterances=tuple(timed)), EXAM])
    assert len(rows) == 8
    assert list(rows[3].items()) == [
        ("conversation", "bike"),
        ("utterance", "4"),
        ("speaker", "Maya"),
        ("text", "It was my grandfather's!"),
        ("emotion", "anger"),
        ("causes", "2 4"),
        ("spans", "2_your bike to pay for the flight. | 4_my grandfather's!"),
        ("start", "7.5"),
        ("end", "9.5"),
        ("probability", "0.6"),
        ("p_neutral", "0.4"),
        ("p_anger", "0.6"),
        ("p_joy", "0.0"),
        ("p_sadness", "0.0"),
        ("p_surprise", "0.0"),
        ("cause_probabilities", "0.80 0.70"),
        ("predicted", "anger; 2 4; 2_your bike to pay for the flight. | 4_my grandfather's!"),
    ]
    assert (rows[1]["emotion"], rows[1]["causes"], rows[1]["spans"]) == ("neutral", "", "")


def test_a_data_frame_has_the_same_rows_with_numbers_as_numbers():
    frame, rows = to_pandas(TALKS, 0.5), written(TALKS)
    assert list(frame) == list(rows[0])[:-1]
    assert frame["spans"].tolist() == [row["spans"] for row in rows]
    assert frame.filter(regex="^p_").sum(axis=1).tolist() == pytest.approx([1] * 12)
    assert to_pandas([FORMULAS])["text"].tolist() == TEXTS


def test_no_cell_is_a_formula():
    rows = written([FORMULAS])
    assert not any(cell.startswith(("=", "+", "-", "@")) for row in rows for cell in row.values())
    assert [row["text"] for row in rows[4:7]] == ["''=quoted", "'''-twice", "'tis so"]
    api.save_predictions([FORMULAS], "lines.xlsx")
    sheet = openpyxl.load_workbook("lines.xlsx").active
    assert [(cell.value, cell.data_type) for cell in sheet["D"][1:]] == [(text, "s") for text in TEXTS]
    assert sheet["J2"].value == 0.9


@pytest.mark.parametrize("delimiter", [",", ";"])
def test_a_corrected_csv_reads_back_as_labels(delimiter):
    rows = written([BIKE, EXAM])
    rows[1] |= {"emotion": "guilt", "causes": "2", "spans": "2_sold your bike"}
    with open("lines.csv", "w", encoding="utf-8-sig", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), delimiter=delimiter)
        writer.writeheader()
        writer.writerows(rows)
    bike, exam = api.read("lines.csv")
    assert [(u.speaker, u.text) for u in bike.utterances] == [(u.speaker, u.text) for u in BIKE.utterances]
    assert [u.emotion for u in bike.utterances] == ["neutral", "guilt", "surprise", "anger", "sadness"]
    assert spans(bike)[:2] == [("2", "guilt", "2", "sold your bike"), ("3", "surprise", "2", "I sold your bike")]
    assert spans(exam) == [("1", "joy", "1", "I passed my exam!"), ("2", "joy", "1", "passed my exam!")]


@pytest.mark.parametrize("name", ["lines.csv", "lines.xlsx"])
def test_text_that_starts_like_a_formula_comes_back_exactly(name):
    api.save_predictions([FORMULAS], name)
    (back,) = api.read(name)
    assert (back.id, [(u.speaker, u.text) for u in back.utterances]) == ("-1", [("=Ana", text) for text in TEXTS])
    assert spans(back) == [(u.id, "anger", "1", "=1+1") for u in back.utterances]


def test_a_corrected_workbook_reads_back_as_labels():
    api.save_predictions([EXAM], "lines.xlsx", min_probability=0.5)
    book = openpyxl.load_workbook("lines.xlsx")
    book.active["E3"] = "neutral"  # its causes are left standing, as people leave them
    book.active["E4"], book.active["F4"] = "pride", 1
    book.save("lines.xlsx")
    (exam,) = api.read("lines.xlsx")
    assert exam.pairs == (Pair("1", "joy", "1"), Pair("3", "pride", "1"))


@pytest.mark.parametrize(("ids", "expected"), [(["turn 1", "a|b"], ["turn-1", "a-b"]), (["a b", "a-b"], ["1", "2"])])
def test_separators_in_ids_and_spans_do_not_break_the_table(ids, expected):
    first, second = ids
    utterances = Utterance(first, "", "Use a|b_c | then press the key", "neutral"), Utterance(second, "", "?!", "anger")
    labels = Pair(second, "anger", first, (0, 6)), Pair(second, "anger", second, (0, 1))
    written([Conversation("test", "1", utterances, spans=labels)])
    (back,) = api.read("lines.csv")
    assert [(u.id, u.text) for u in back.utterances] == [(name, u.text) for name, u in zip(expected, utterances)]
    assert [pair.cause for pair in back.pairs] == expected
    assert [back.words(pair) for pair in back.spans] == ["then press the"]


def test_there_is_a_split_column_only_where_ids_repeat():
    assert "split" not in written([BIKE, replace(EXAM, split="dev")])[0]
    written([BIKE, replace(EXAM, split="dev", id="bike")])
    assert [(c.split, len(c.utterances)) for c in api.read(Path("lines.csv"))] == [("test", 5), ("dev", 3)]
