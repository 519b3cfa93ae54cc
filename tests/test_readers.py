import csv
import io
import json
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reading_support import in_one_folder, read, turns, write
from support import SAMPLE, SHARED, needs_shared

from emocause.data import official, spelling
from emocause.data.corpus import Media, Pair, rows
from emocause.data.readers import read_corpus
from emocause.data.storage.index import Index, read_index, write_index
from emocause.runtime.errors import InputError

CLEAN = """split,conversation,utterance,speaker,text,emotion,causes,media,start,end
train,kitchen,1,Ana,You ate my lunch.,anger,1,day1.mp4,12.0,13.4
train,kitchen,2,Bé,NA,sadness,1 2,day1.mp4,13.6,14.9
dev,hall,1,李,None 🙂,neutral,,day1.mp4,20.5,21.0
"""
ECF = """7 2
(2,1),(2,2)
1 | Ana | neutral | I sold it . . today . | Friends_S1E4: 00:00:03.420 - 00:00:04.382
2 | Ben | anger | You did what ? | Friends_S1E4: 00:01:04.382 - 00:01:05.3
"""
SRT = """1
00:00:01,000 --> 00:00:02,500
<i>ANA: You ate
my lunch.</i>

2
00:00:03,000 --> 00:00:04,000
- Did I?
- Yes &amp; no.

3
00:01:00,000 --> 00:01:01,000
Room
42
"""
VTT = """WEBVTT

NOTE made for a test

first
00:01.000 --> 00:02.500 align:start
<v ANA>You ate
my lunch.</v>

second
00:03.000 --> 00:04.000
- Did I?
- Yes &amp; no.

01:00.000 --> 01:01.000
Room
42
"""


def test_the_plain_table():
    kitchen, hall = read(CLEAN)
    assert turns([kitchen, hall]) == [[("Ana", "You ate my lunch."), ("Bé", "NA")], [("李", "None 🙂")]]
    assert (kitchen.split, hall.split) == ("train", "dev")
    assert kitchen.pairs == (Pair("1", "anger", "1"), Pair("2", "sadness", "1"), Pair("2", "sadness", "2"))
    assert kitchen.utterances[1].media == Media("day1.mp4", start=13.6, end=14.9)


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ";").replace("13.", "13,").replace("12.", "12,"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", "\n,,,,\n\n"),
        CLEAN.replace("\n", ",,\n"),
        "Text\nMy talks, exported today\n\n" + CLEAN,
        CLEAN.replace("conversation,utterance", "Dialogue_ID,Utterance ID").replace("causes", "cause"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace("text,emotion", "TEXT,Emotion").replace("anger", "Anger").replace("dev,", "Valid,"),
        CLEAN.replace("anger,1,", "anger,1.0,").replace("1 2", '"1, 2"').replace("12.0", "0:00:12.000"),
    ],
)
def test_a_table_as_people_save_it_is_the_clean_one(saved):
    assert read(saved) == read(CLEAN)


def test_json_lines_are_the_same_table():
    records = [row | {"causes": [int(n) for n in row["causes"].split()]} for row in csv.DictReader(io.StringIO(CLEAN))]
    assert read("\n".join(map(json.dumps, records)), "talks.jsonl") == read(CLEAN)


def test_another_encoding_is_refused_until_it_is_named():
    with pytest.raises(InputError, match="--encoding"):
        read(CLEAN.encode("utf-16"))
    assert read(CLEAN.encode("utf-16"), encoding="utf-16") == read(CLEAN)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", CLEAN.replace("1 2", "9"), r't.csv, row 3: cause "9" is not an utterance .* \(it has 1 to 2\)'),
        ("t.csv", CLEAN.replace("You ate", "Ben, you ate"), "row 2: it has 11 cells"),
        ("t.csv", CLEAN.replace("You ate", '"You ate'), "row 2: its quotation marks"),
        ("t.csv", CLEAN.replace("kitchen,2", "kitchen,1"), "row 3: .*already in row 2"),
        ("t.csv", CLEAN.replace("train,kitchen,2", "train,,2"), 'row 3: its "conversation" cell is empty'),
        ("t.csv", CLEAN.replace("13.4", "soon"), 'row 2: "soon" is not a time'),
        ("t.csv", CLEAN.replace("13.4", "1.4"), "row 2: it ends"),
        (
            "t.csv",
            CLEAN.replace("text,emotion,causes,media", "a,b,c,d"),
            'column "utterance" holds ids.*--column text=',
        ),
        ("t.csv", "id,kind,value\n1,message,Hello.\n", "no header row.*--column text="),
        ("t.csv", "text\n" + "word " * 5000, "row 2: .*over the limit"),
        ("t.csv", 'speaker,text\nA,"Go\nB,No\nA,now"\n', "row 2: its quotation marks"),
        ("t.csv", "text\n", "no utterances"),
        ("t.json", "[" * 100_000, "nested too deeply"),
        ("t.json", '[{"conversation_ID": 1,', "line 1, column 24"),
        ("t.txt", ECF.replace("7 2", "7 3"), "ends inside conversation 7"),
        ("t.pdf", "", "Save it as"),
        ("t.xlsx", "text", "cannot be opened"),
        ("t.docx", "text", "cannot be opened"),
    ],
)
def test_bad_input_is_named_by_place(name, content, message):
    with pytest.raises(InputError, match=message):
        read(content, name)


@pytest.mark.parametrize(
    ("argument", "split"),
    [("my_test.csv", "test"), ("contest.csv", "train"), ("Valid.csv", "dev"), ("new=my_test.csv", "new")],
)
def test_how_a_split_is_named(argument, split):
    write(argument.split("=")[-1], "text,emotion\nHello.,joy\n")
    assert read_corpus([argument])[0].split == split


def test_files_of_one_split_are_merged():
    lines = [{"utterance_ID": 1, "text": "I sold it ... today ."}, {"utterance_ID": 2, "text": "You did what ?"}]
    item = {"conversation_ID": 7, "conversation": lines, "emotion-cause_pairs": [["U2_anger", "1_... today ."]]}
    read(json.dumps([item]), "spans.json")
    read(ECF, "pairs.txt")
    (merged,) = read_corpus(["pairs.txt", "spans.json"])
    assert merged.spans == (Pair("2", "anger", "1", (4, 5)),)
    assert merged.words(merged.spans[0]) == "today"
    assert len(merged.pairs) == 2
    assert merged.utterances[1].media == Media(competition="dia7utt2.mp4", episode="S01E04", start=64.382, end=65.3)


def test_clashing_files_are_refused():
    read(ECF, "a.txt")
    read(ECF.replace("sold", "ate"), "b.txt")
    read(ECF.replace("anger", "fear"), "c.txt")
    with pytest.raises(InputError, match="different conversation"):
        read_corpus(["a.txt", "c.txt"])
    with pytest.raises(InputError, match='also in split "train"'):
        read_corpus(["train=a.txt", "test=a.txt"])
    assert len(read_corpus(["train=a.txt", "test=b.txt"])) == 2


def test_a_row_with_no_end_lasts_until_the_next():
    (talk,) = read("text,media,start\na,f.mp4,0\nb,f.mp4,2\nc,f.mp4,5\n")
    assert [u.media.end for u in talk.utterances] == [2, 5, None]


def test_a_transcript():
    text = "Ana: See you at 10:30.\n  Or later.\nDr. Ben Ode:Fine\nI said this: no\n\nAna:\nHello again.\nBen: Hi.\n"
    assert turns(read(text, "chat.txt")) == [
        [("Ana", "See you at 10:30. Or later."), ("Dr. Ben Ode", "Fine I said this: no")],
        [("Ana", "Hello again."), ("Ben", "Hi.")],
    ]
    decorated = "[00:01] Ana: One.\n2. Ben: Two.\n**Ana:** Three.\n\nBen:\nFour\nand five.\n\nAna:\nSix."
    assert [speaker for speaker, _ in turns(read(decorated, "chat.txt"))[0]] == ["Ana", "Ben", "Ana", "Ben", "Ana"]
    assert len(read("Ana: One.\n\nBen: Two.\n\nAna: Three.", "chat.txt")) == 1


@pytest.mark.parametrize(("name", "content"), [("film.srt", SRT), ("film.vtt", VTT)])
def test_subtitles_are_split_at_speakers_and_pauses(name, content):
    found = read(content, name)
    assert turns(found) == [[("ANA", "You ate my lunch."), ("", "Did I?"), ("", "Yes & no.")], [("", "Room 42")]]
    assert [(u.media.start, u.media.end) for _, u in rows(found)] == [(1, 2.5), (3, 4), (3, 4), (60, 61)]
    assert len(read(content, name, pause=100)) == 1


@needs_shared
def test_melds_old_table_reads_as_the_new_one():
    old, new = (read_corpus([SHARED / "meld" / name]) for name in ("dev_sent_emo.2018.csv", "dev_sent_emo.csv"))
    assert old == new
    assert sum(len(c.utterances) for c in new) == 1109
    assert new[0].utterances[0].media == Media(meld="dev_dia0_utt0", episode="S04E07", start=1257.256, end=1260.049)


def test_the_index_and_the_official_json_keep_a_corpus():
    corpus = read_corpus([SAMPLE])
    write_index(Index(Path("features.h5"), tuple(corpus)))
    assert list(read_index(Path("features.h5")).conversations) == corpus
    assert [c.spans for c in read(official.dumps(corpus, 1), "all.json")] == [c.spans for c in corpus]


words = st.text(st.sampled_from("abcXYZ09,;|\"'=\\дש李🙂"), min_size=1, max_size=8)
lines = st.lists(words, min_size=1, max_size=5).map(" ".join)


@in_one_folder
@given(st.lists(st.tuples(words, lines), min_size=1, max_size=6), st.sampled_from(",;\t"), st.booleans())
def test_any_dialogue_survives_any_table(dialogue, delimiter, quote_all):
    buffer = io.StringIO()
    csv.writer(buffer, delimiter=delimiter, quoting=int(quote_all)).writerows([("Speaker", "Text"), *dialogue])
    assert turns(read(buffer.getvalue())) == [dialogue]


@settings(in_one_folder, max_examples=400)
@given(st.sampled_from([("t.csv", CLEAN), ("t.txt", ECF), ("t.srt", SRT), ("t.vtt", VTT), ("t.json", None)]), st.data())
def test_a_damaged_file_is_read_or_refused_but_never_crashes(file, data):
    name, content = file[0], file[1] or official.dumps(read(ECF, "t.txt"), 2, gold=True)
    start = data.draw(st.integers(0, len(content)))
    content = content[:start] + data.draw(st.text(max_size=3)) + content[start + data.draw(st.integers(0, 12)) :]
    with suppress(InputError):
        corpus = tuple(read(content, name))
        write_index(Index(Path("features.h5"), corpus))
        assert read_index(Path("features.h5")).conversations == corpus


@pytest.mark.parametrize(
    ("typed", "ecf"),
    [
        ("I don't know!", "I do not know !"),
        ("It’s Ana’s, y'know? I can't…", "It is Ana , you know ? I can not ..."),
        ("We-we won't.. go", "We ... we will not . . go"),
    ],
)
def test_typed_text_has_ecfs_tokens(typed, ecf):
    assert [t.text for t in spelling.tokens(typed)] == [t.text for t in spelling.tokens(ecf)]


def test_tokens_know_their_word():
    assert [t.word for t in spelling.tokens("I don't know!")] == [0, 1, 1, 2, 2]
    assert spelling.trimmed_span('... " Oh , no ! "') == (2, 5)
