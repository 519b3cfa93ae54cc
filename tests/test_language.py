import pytest
from reading_support import read
from support import SHARED, needs_shared

from emocause.data.corpus import Conversation, Utterance, rows
from emocause.data.language import refuse_other_languages
from emocause.data.readers import read_corpus
from emocause.runtime.errors import InputError


def talk(*texts):
    return [Conversation("test", "1", tuple(Utterance(str(at), text=text) for at, text in enumerate(texts)))]


@pytest.mark.parametrize(
    ("text", "language"),
    [
        ("我恨你！", "Chinese"),
        ("Я тебя ненавижу!", "Russian"),
        ("¡Te comiste mi almuerzo! Lo siento mucho.", "Spanish"),
        ("Ich hasse dich! Du hast schon wieder mein Essen gegessen.", "German"),
    ],
)
def test_another_language_is_refused_with_what_would_work(text, language):
    with pytest.raises(InputError, match=f"looks like {language}.*xlm-roberta-base"):
        refuse_other_languages(talk(text))


def test_each_file_is_judged_alone_and_slang_passes():
    slang = [
        "omg lol 😂😂",
        "ಠ_ಠ",
        "¯\\_(ツ)_/¯",
        "bruh fr fr no cap ngl idk wtf smh tbh imo lmao rofl brb ttyl",
        "ｗｏｗ",
        "你好 means hello",
    ]
    files = [c for at, text in enumerate([*slang, "我恨你！"]) for c in read(f"text\n{text}\n", f"{at}.csv")]
    with pytest.raises(InputError, match=r"^[^\n]*6\.csv: [^\n]*$"):
        refuse_other_languages(files)


@needs_shared
def test_no_line_of_english_corpora_is_refused():
    corpora = read_corpus([SHARED / "ecf/split/Subtask_1_dev.json", SHARED / "corpora/reccon/dailydialog_valid.json"])
    comments = (SHARED / "corpora/goemotions/dev.tsv").read_text("utf-8").splitlines()
    texts = [u.text for _, u in rows(corpora)] + [line.split("\t")[0] for line in comments]
    for size in (1, 3):
        for at in range(0, len(texts), size):
            refuse_other_languages(talk(*texts[at : at + size]))
