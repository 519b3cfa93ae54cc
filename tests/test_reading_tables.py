"""Tables with other people's columns, workbooks, corrected predictions, emotion labels and the field's corpora."""

import csv
import datetime
import json
import logging

import openpyxl
import pytest
from made_predictions import TALKS
from reading_support import read, turns, write
from support import SHARED, needs_shared, refusal

from emocause.data.corpus import ECF_EMOTIONS, Pair, emotion_names, rows
from emocause.data.readers import read_corpus
from emocause.pipeline import api
from emocause.runtime.errors import InputError

ORDERS = "{},who,value\nA-1,Ana,It is late!\nA-1,Ben,Sorry.\nB-2,Cy,Thanks!\nB-2,Ben,Glad.\n"
PREDICTED = "conversation,utterance,speaker,text,emotion,causes,spans,start,end,probability,p_joy,predicted,source\n"


def emotions(conversations):
    return [u.emotion for _, u in rows(conversations)]


@pytest.mark.parametrize("name", ["Order ID", "batch", "thread", "Subject", "user_id"])
def test_a_column_that_looks_like_a_conversation_id_must_be_settled(name):
    with pytest.raises(InputError, match=f'--column "conversation={name}"'):
        read(ORDERS.format(name), columns={"text": "value"})
    assert [c.id for c in read(ORDERS.format(name), columns={"text": "value", "conversation": name})] == ["A-1", "B-2"]
    assert len(read(ORDERS.format(name), columns={"text": "value", "conversation": ""})) == 1


def test_other_columns_are_no_conversation_ids():
    table = "id,user_id,date,mood,message\n1,7,2025-03-01,up,Hi.\n2,7,2025-03-01,up,Oh.\n3,8,2025-03-02,down,No.\n"
    assert len(read(table)) == 1


def test_a_chosen_column_takes_the_place_of_the_usual_one():
    assert turns(read("text,English\nHola.,Hello.\n", columns={"text": "english"})) == [[("", "Hello.")]]
    with pytest.raises(InputError, match=r'no column "French".*Choose from: text, English'):
        read("text,English\nHola.,Hello.\n", columns={"text": "French"})


def test_the_options_reach_a_command():
    write("t.csv", "value,emotion\nHello.,3\n")
    assert "--column text=NAME" in refusal("score-pairs", "t.csv", "p.json")
    assert "--emotion 3=" in refusal("score-pairs", "t.csv", "p.json", "--column", "text=value")
    assert "p.json" in refusal("score-pairs", "t.csv", "p.json", "--column", "text=value", "--emotion", "3=joy")
    assert "FIELD=NAME" in refusal("score-pairs", "t.csv", "p.json", "--column", "value")


def test_a_message_of_several_paragraphs_is_one_cell():
    table = 'ticket_id,body\n1,"Hi, all,\nIt broke, again.\nThanks, Ana"\n'
    assert turns(read(table)) == [[("", "Hi, all, It broke, again. Thanks, Ana")]]


def test_a_workbook_with_titles_numbers_times_and_several_sheets():
    book = openpyxl.Workbook()
    book.active.append(["Exported", datetime.datetime(2025, 3, 3)])
    for name in ("March", "April", "Old"):
        sheet = book.create_sheet(name)
        for row in (["Tickets"], [], ["Ticket ID", "Sent", "Author", "Message", "Start"]):
            sheet.append(row)
        sheet.append([101.0, datetime.datetime(2025, 3, 3, 9), "Ana", "One_x000D_\ntwo.", datetime.time(0, 1, 2)])
        sheet.append([101, datetime.date(2025, 3, 4), 7, 40, datetime.timedelta(seconds=70.5)])
    book["Old"].sheet_state = "hidden"
    book.save("tickets.xlsx")
    found = read_corpus("tickets.xlsx")
    assert [c.id for c in found] == ["March-101", "April-101"]
    assert turns(found) == [[("Ana", "One two."), ("7", "40")]] * 2
    assert [u.media.start for u in found[0].utterances] == [62, 70.5]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "author,body\nAna,<p>It&#39;s</p><p>late!</p>\nBen,\nBen,<div>Sorry.<br></div>\n"),
        ("a.csv", "Start time,From,Text\n2025-03-03 10:00:00,Ana,It's late!\n2025-03-03 10:00:00,Ben,Sorry.\n"),
        ("a.csv", "Speaker Name,Start Time,Text\nAna,00:00:01:12,It's late!\nBen,00:00:03:00,Sorry.\n"),
        ("a.csv", "created_at,from,text\n2025-03-03T09:30:00Z,Ben,Sorry.\n2025-03-03T10:00:00+01:00,Ana,It's late!\n"),
        ("a.csv", "Date,From,Text\n3/14/2025 1:05 PM,Ben,Sorry.\n3/14/2025 9:58 AM,Ana,It's late!\n"),
        ("a.csv", "Date,From,Text\n2/3/2025 9:00,Ana,It's late!\n3/2/2025 9:00,Ben,Sorry.\n"),
        (
            "a.json",
            """{"text": "A call", "turns": [{"who": "Ana", "text": "It's late!"}, {"who": "Ben", "text": "Sorry."}]}""",
        ),
        (
            "a.json",
            """[{"author": {"name": "Ana"}, "body": "It's late!"}, {"author": {"name": "Ben"}, "body": "Sorry."}]""",
        ),
    ],
)
def test_tables_as_services_export_them(name, content):
    assert turns(read(content, name)) == [[("Ana", "It's late!"), ("Ben", "Sorry.")]]


def test_a_cell_that_holds_a_whole_call():
    found = read('call_id,transcript\n7,"Agent: Hi.\nCaller: It is\nlate!"\n8,"Agent: Yes?\nCaller: Thanks."\n')
    assert [c.id for c in found] == ["7", "8"]
    assert turns(found) == [[("Agent", "Hi."), ("Caller", "It is late!")], [("Agent", "Yes?"), ("Caller", "Thanks.")]]


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
@pytest.mark.parametrize("column", ["probability", "emotion", "text", "speaker", "utterance"])
def test_a_sorted_prediction_comes_back_in_order(column, suffix):
    api.save_predictions(TALKS, "lines.xlsx")
    header, *lines = openpyxl.load_workbook("lines.xlsx").active.values
    lines.sort(key=lambda line: line[header.index(column)], reverse=True)
    book = openpyxl.Workbook()
    for line in (header, *lines):
        book.active.append(line)
    book.save("sorted.xlsx")
    with open("sorted.csv", "w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([header, *lines])
    assert set(read_corpus(f"sorted{suffix}")) == set(read_corpus("lines.xlsx"))


def test_rows_keep_their_order_unless_the_table_was_sorted():
    inserted = "utterance,speaker,text\n1,A,p\n2,B,c\n6,A,x\n3,B,a\n4,A,q\n5,B,b\n"
    assert [u.id for u in read(inserted)[0].utterances] == list("126345")
    by_speaker = "speaker,text,start\nA,p,0\nA,x,2\nA,q,4\nB,c,1\nB,a,3\nB,b,5\n"
    assert [(u.id, u.text) for u in read(by_speaker)[0].utterances] == list(zip("123456", "pcxaqb"))


def test_all_faulty_rows_are_listed_in_one_go():
    with pytest.raises(InputError) as caught:
        read("text,emotion,causes,start\na,joy,9,0\nb,joy,1,soon\nc,joy,2,1\nd,,1,2\n")
    assert sorted(line.split(":")[0] for line in str(caught.value).split("\n")) == [
        f"talks.csv, row {n}" for n in "235"
    ]


def test_no_control_character_reaches_a_message(caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("emocause"), "handlers", [caplog.handler])
    caplog.set_level(logging.INFO, "emocause")
    read("text,\x1b]0;title\x07\x9b2J\nHi.,1\n", "a\x1b[2J.csv")
    with pytest.raises(InputError) as caught:
        read("words,\x1b[2J\nHi.,1\n")
    assert "title" in caplog.text
    assert all(message.isprintable() for message in [*caplog.messages, str(caught.value)])


def test_a_corrected_prediction():
    (talk,) = read(
        PREDICTED
        + "c,1,'@ana,'-5 degrees!,neutral,1,1_-5 degrees!,,,0.5,0.1,anger,a.txt\n"
        + "c,2,Ben,''=a | b,joy,2,1_degrees | 2_'=a | b,,,0.5,0.1,joy,a.txt\n"
        + "c,3,Ana,+1 'yes',anger,,,,,0.5,0.1,neutral,a.txt\n"
    )
    assert turns([talk]) == [[("@ana", "-5 degrees!"), ("Ben", "'=a | b"), ("Ana", "+1 'yes'")]]
    assert (talk.pairs, talk.spans) == ((Pair("2", "joy", "2"),), (Pair("2", "joy", "2", (0, 3)),))
    assert turns(read("text\n'-5 degrees!\n")) == [[("", "'-5 degrees!")]]


def test_stand_ins_and_abbreviations_are_no_emotions():
    labels = {"None": "neutral", "neu": "neutral", "N/A": None, "-": None, "xxx": None, "ang": "anger", "Sad.": "sad"}
    assert emotions(read("text,emotion\n" + "".join(f"Hi.,{label}\n" for label in labels))) == list(labels.values())


def test_renamed_emotions_take_their_pairs_along():
    table = "text,emotion,causes\na,Happiness,1\nb,bored,1\nc,other,2\n"
    found = read(table, emotions={"happiness": "Joy", "bored": "neutral", "other": ""})
    assert (emotions(found), found[0].pairs) == (["joy", "neutral", None], (Pair("1", "joy", "1"),))


def test_a_gold_span_that_the_official_rule_misses_keeps_its_words():
    lines = [{"utterance_ID": 1, "text": "You ate my lunch.", "emotion": "anger"}]
    pairs = [["1_anger", "1_ate my lunch"], ["1_anger", "1_You ate"]]
    (talk,) = read(json.dumps([{"conversation_ID": 1, "conversation": lines, "emotion-cause_pairs": pairs}]), "a.json")
    assert [(talk.words(pair), pair.approximate) for pair in talk.spans] == [
        ("ate my lunch.", True),
        ("You ate", False),
    ]


def test_reccon():
    causes = {"expanded emotion cause evidence": [1, "b"], "expanded emotion cause span": ["on the priz", "b"]}
    lines = [
        {"turn": 1, "speaker": "A", "utterance": "You won the prize .", "emotion": "neutral"},
        {"turn": 2, "speaker": "B", "utterance": "Great !", "emotion": "happines", **causes},
        {"turn": 3, "speaker": "A", "utterance": "Not again .", "emotion": "frustrated"},
    ]
    content = json.dumps({"va_1": [lines]})
    (talk,) = read(content, "dailydialog_valid.json")
    assert (talk.split, emotions([talk])) == ("dev", ["neutral", "joy", "anger"])
    assert (talk.pairs, talk.words(talk.spans[0])) == ((Pair("2", "joy", "1"),), "won the prize")
    assert emotions(read(content, "a.json", emotions={"frustrated": "stuck", "joy": "glad"}))[1:] == ["glad", "stuck"]


@needs_shared
def test_reccon_as_published():
    corpus = read_corpus(SHARED / "corpora/reccon")
    assert [sum(c.split == split for c in corpus) for split in ("train", "dev", "test")] == [834, 47, 225]
    assert emotion_names(corpus)[1:] == ECF_EMOTIONS
    assert sum(len(c.pairs) for c in corpus if c.split == "test") == 1767
    assert all({(p.utterance, p.cause) for p in c.pairs} == {(p.utterance, p.cause) for p in c.spans} for c in corpus)


def test_dailydialog_whole_and_by_split():
    write("dd/dialogues_text.txt", "I won ! __eou__ Really ? __eou__\nGo . __eou__ No . __eou__\n")
    write("dd/dialogues_emotion.txt", "4 6 \n0 \n")
    write("dd/dialogues_act.txt", "1 2 \n3 4 \n")
    assert emotions(read_corpus("dd")) == ["joy", "surprise", None, None]
    for split in ("train", "validation", "test"):
        write(f"dd/{split}/dialogues_{split}.txt", f"It is {split} . __eou__\n")
        write(f"dd/{split}/dialogues_emotion_{split}.txt", "5 \n")
    assert [(c.split, *emotions([c])) for c in read_corpus("dd")] == [(s, "sadness") for s in ("test", "train", "dev")]


def test_iemocap_with_its_evaluation():
    lines = "Ses01F_a_F000 [001.0-002.0]: Excuse me. [LAUGHTER]\nM: Yeah.\nSes01F_a_M000 [003.0-004.0]: No.\n"
    labels = (
        "[1.0 - 2.0]\tSes01F_a_F000\tfru\t[2, 2, 2]\nC-E2:\tAnger;\t()\n\n[3.0 - 4.0]\tSes01F_a_M000\txxx\t[2, 2, 2]\n"
    )
    write("dialog/transcriptions/Ses01F_a.txt", lines)
    write("dialog/EmoEvaluation/Ses01F_a.txt", labels)
    found = read_corpus("dialog")
    assert turns(found) == [[("F", "Excuse me."), ("M", "Yeah."), ("M", "No.")]]
    assert emotions(found) == ["frustration", None, None]


def test_emorynlp_in_both_forms():
    table = "Utterance,Speaker,Emotion,Scene_ID,Utterance_ID,Season,Episode\n"
    table += 'Hi.,"[\'Ana\', ""Ben O\'Dea""]",Joyful,1,1,1,2\nNo.,[\'Ana\'],Mad,1,1,1,3\n'
    lines = [
        {"speakers": ["Ana", "Ben O'Dea"], "transcript": "Hi.", "emotion": "Joyful"},
        {"speakers": ["Ana"], "transcript": "No.", "emotion": ["Mad", ["Mad", "Sad"]]},
    ]
    seasons = {
        "episodes": [{"scenes": [{"scene_id": f"s01_e0{n}_c01", "utterances": [u]}]} for n, u in enumerate(lines)]
    }
    for found in (read(table, "emorynlp_test_final.csv"), read(json.dumps(seasons), "emotion-detection-tst.json")):
        assert turns(found) == [[("Ana, Ben O'Dea", "Hi.")], [("Ana", "No.")]]
        assert (found[0].split, emotions(found)) == ("test", ["joyful", "mad"])
