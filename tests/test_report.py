import csv
import html
import json
import os
import re
import subprocess
from pathlib import Path

from support import needs, run, run_json

from emocause.data.corpus import Conversation, Pair, Utterance
from emocause.eval.report import confusion, recall_by_distance
from emocause.pipeline.outputs import save_predictions

MARKUP = '</script><img src=x onerror="document.title=1"> <b>bold</b>'
CHAT = Conversation(
    "test",
    "<i>1</i>",
    (Utterance("1", "=Ana", f"=1+1 {MARKUP}", "neutral"), Utterance("2", MARKUP, "-Oh, that is bad", "anger")),
    (Pair("2", "anger", "1", (0, 1), 0.5), Pair("2", "anger", "2", (1, 4), 0.25)),
)
in_a_browser = needs("chromium")


def rendered(path, then=""):
    """The page's body after its script, and then ours, have run."""
    Path("shown.html").write_text(Path(path).read_text().replace("</body>", f"<script>{then}</script></body>"))
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-sync"
    flags += " --disable-component-update --user-data-dir=profile" + " --no-sandbox" * (os.geteuid() == 0)
    command = ["chromium", *flags.split(), "--dump-dom", Path("shown.html").absolute().as_uri()]
    page = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    return page.partition("<body>")[2].partition('<script id="data"')[0]


@in_a_browser
def test_users_text_stays_text_with_its_marks_and_arcs():
    save_predictions([CHAT], "report.html")
    body = rendered("report.html")
    assert "<img" not in body
    assert html.unescape(re.sub("<[^>]+>", "", body)).count(MARKUP) == 2
    assert re.findall("<mark[^>]*>(.*?)</mark>", body) == ["=1+1", "that is bad"]
    assert body.count(" head") == 2
    assert "anger ← 1 · 50%" in body


@in_a_browser
def test_a_report_from_clips_has_thumbnails(sample):
    run("predict-pairs", "--model", "model", "features.h5", "-o", "report.html")
    assert rendered("report.html").count('<img src="data:image/jpeg') == 34


@in_a_browser
def test_a_large_score_report_draws_a_page_and_filters_errors():
    def corpus(wrong):
        line = {"utterance_ID": 1, "text": "We won.", "emotion": "joy"}
        pairs = [[] if n in wrong else [["1_joy", "1"]] for n in range(1400)]
        return json.dumps(
            [{"conversation_ID": n, "conversation": [line], "emotion-cause_pairs": p} for n, p in enumerate(pairs)]
        )

    Path("gold.json").write_text(corpus(()))
    Path("pred.json").write_text(corpus((7, 1399)))
    assert run_json("score-pairs", "gold.json", "pred.json", "--report", "report.html", "--json")["recall_pair"] < 1
    assert 0 < rendered("report.html").count("<article>") <= 60
    errors = rendered("report.html", "document.getElementById('errors').click()")
    assert re.findall(r"Conversation (\d+)", errors) == ["7", "1399"]


def test_the_reports_counts():
    guess = Conversation(
        "test", "1", (Utterance("1", emotion="anger"), Utterance("2", emotion="anger")), CHAT.pairs[1:]
    )
    assert confusion([(CHAT, guess)], ["neutral", "anger"]) == [[0, 1], [0, 1]]
    assert recall_by_distance([(CHAT, guess)]) == [
        {"name": "itself", "gold": 1, "felt": 1, "found": 1},
        {"name": "1 before", "gold": 1, "felt": 1, "found": 0},
    ]


def test_no_cell_of_the_csv_is_a_formula():
    save_predictions([CHAT], "pairs.csv")
    rows = list(csv.DictReader(Path("pairs.csv").read_text("utf-8-sig").splitlines()))
    assert [row["cause_words"] for row in rows] == ["", "'=1+1", "that is bad"]
    assert not any(cell.startswith(("=", "+", "-", "@")) for row in rows for cell in row.values())
