"""The documented commands and code, run as they stand, and the product as a newcomer meets it."""

import csv
import re
import shlex
import subprocess
import sys
import zipfile
from collections import Counter
from pathlib import Path

import pytest
from support import ROOT, SAMPLE, SHARED, needs_shared, read_rows, run, run_json, write_rows
from test_extending import EXAMPLES, argument_of

from emocause.eval.shown import shown_lines
from emocause.pipeline import api


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.MULTILINE | re.DOTALL)


@pytest.mark.slow
def test_your_own_table_from_the_manual_alone(capsys):
    Path("talks.csv").write_text(blocks("docs/your-data.md", "csv")[0])
    for line in blocks("docs/your-data.md", "sh")[0].splitlines():
        printed = run(*shlex.split(line)).stdout
    assert "guilty" in printed
    exec(blocks("docs/your-data.md", "python")[0])
    printed = capsys.readouterr().out
    assert "1 joy 1 I passed my exam!" in printed
    assert "(4, 3, 768)" in printed


@pytest.mark.slow
def test_the_readmes_example_is_what_the_command_prints(monkeypatch):
    monkeypatch.chdir(ROOT)
    command = next(line for line in blocks("README.md", "sh")[0].splitlines() if line.startswith("predict-pairs"))
    printed = run(*shlex.split(command, comments=True)).stdout
    for line in blocks("README.md", "text")[0].splitlines():
        assert re.sub(r"0\.\d\d", "", line) in re.sub(r"0\.\d\d", "", printed)


@pytest.mark.parametrize("page", ["README.md", *(f"docs/{path.name}" for path in (ROOT / "docs").glob("*.md"))])
def test_every_documented_option_and_link_exists(page):
    text = (ROOT / page).read_text()
    for command, rest in re.findall(r"(?:^|\$ |`)([a-z]+-[a-z]+) ([^`\n&#]*)", text, re.MULTILINE):
        if (ROOT / "cli" / f"{command.replace('-', '_')}.py").exists():
            assert set(re.findall(r"(?<= )--[a-z-]+", f" {rest}")) <= set(
                re.findall("--[a-z-]+", run(command, "--help").stdout)
            )
    assert all(((ROOT / page).parent / link).exists() for link in re.findall(r"\]\((?!http|#)([^)#]+)", text))


@pytest.mark.slow
def test_spelling_and_names_do_not_change_the_answer():
    model = api.Predictor()
    typed = model.predict([("Ana", "I don't know!"), ("Ben", "You've won the prize! I can't believe it!")])
    tokenised = model.predict(
        [("Ross", "I do not know !"), ("Joey", "You have won the prize ! I can not believe it !")]
    )
    assert typed.pairs
    assert [(p.utterance, p.emotion, p.cause, p.probability) for p in typed.pairs] == [
        (p.utterance, p.emotion, p.cause, p.probability) for p in tokenised.pairs
    ]


def test_subtitles_and_their_film_go_through_three_modalities(sample):
    rows = [row for row in read_rows() if row["conversation"] == "kitchen"]
    cues = [
        f"00:00:{float(r['start']):06.3f} --> 00:00:{float(r['end']):06.3f}\n{r['speaker']}: {r['text']}" for r in rows
    ]
    Path("film.srt").write_text("".join(f"{number}\n{cue}\n\n" for number, cue in enumerate(cues, 1)))
    run("predict-pairs", "film.srt", "--model", "model", "--media", rows[0]["media"], "-o", "report.html")
    assert Path("report.html").read_text().count("base64,/9j/") == len(rows)
    from_film = api.Predictor("model").predict_file("film.srt", media=[rows[0]["media"]])[0]
    from_table = next(
        c for c in api.Predictor("model").predict_file("features.h5", rows[0]["split"]) if c.id == "kitchen"
    )
    assert [u.emotion for u in from_film.utterances] == [u.emotion for u in from_table.utterances]


@pytest.mark.slow
def test_the_wheel_holds_what_the_commands_read_and_runs_the_examples(sample):
    subprocess.run(["git", "-C", ROOT, "checkout-index", "--all", f"--prefix={Path.cwd()}/source/"], check=True)
    subprocess.run(
        [sys.executable, "-m", "build", "--wheel", "--outdir", ".", "source"], check=True, capture_output=True
    )
    wheel = zipfile.ZipFile(next(Path().glob("*.whl")))
    ready = [path for path in ROOT.glob("pipeline/ready/**/*") if path.is_file()]
    read = [*SAMPLE.parent.rglob("*.*"), *ready, *ROOT.glob("eval/report/templates/*"), ROOT / "slurm/task.sbatch"]
    assert {f"emocause/{path.relative_to(ROOT)}" for path in read} <= set(wheel.namelist())
    assert all(name.startswith("emocause") for name in wheel.namelist())
    metadata = wheel.read(next(n for n in wheel.namelist() if n.endswith("METADATA")))
    assert b"License-Expression: MIT AND LicenseRef-ResearchOnly" in metadata
    assert sum(path.stat().st_size for path in ready) < 25e6

    wheel.extractall("installed")
    script = """
import runpy, sys
sys.path.insert(0, "installed")
from emocause.pipeline import api
assert "installed" in api.__file__
for example, argument in zip(sys.argv[1::2], sys.argv[2::2]):
    sys.argv = [example, argument]
    runpy.run_path(example, run_name="__main__")
"""
    arguments = [word for name in EXAMPLES for word in (f"source/examples/{name}.py", argument_of(name))]
    printed = subprocess.check_output([sys.executable, "-c", script, *arguments], text=True)
    assert all(expected in printed for expected in EXAMPLES.values())


@pytest.mark.slow
def test_the_ready_model_knows_plain_statements_of_each_emotion():
    with open(ROOT / "tests/statements/dev.csv", encoding="utf-8", newline="") as file:
        rows = [row | {"conversation": at, "speaker": "Ana"} for at, row in enumerate(csv.DictReader(file))]
    predicted = api.Predictor().predict_file(write_rows("t.csv", rows, without=("emotion", "kind")))
    right = Counter(row["emotion"] for row, c in zip(rows, predicted) if shown_lines(c)[0].emotion == row["emotion"])
    asked = Counter(row["emotion"] for row in rows)
    assert len(asked) == 7
    assert all(right[emotion] >= 0.8 * count for emotion, count in asked.items())
    assert right.total() >= 0.9 * asked.total()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "emotion"), [("I'm terrified", "fear"), ("😡😡", "anger"), ("I'm afraid she is out", "neutral")]
)
def test_the_ready_model_reads_an_emoji_and_an_idiom(text, emotion):
    assert api.Predictor().predict([("Ana", text)]).utterances[0].emotion == emotion


def test_no_statement_that_is_held_out_is_trained_on():
    def texts(path):
        with open(ROOT / path, encoding="utf-8", newline="") as file:
            return {row["text"].casefold().strip(".!") for row in csv.DictReader(file)}

    held_out = texts("tests/statements/dev.csv") | texts("tests/statements/test.csv")
    assert not held_out & (texts("data/corpora/statements.csv") | texts("data/corpora/idioms.csv"))


@pytest.mark.slow
@needs_shared
def test_the_ready_model_on_ecfs_dev_split():
    gold = SHARED / "ecf/split/Subtask_2_dev.json"
    run("predict-pairs", gold, "-o", "p.json")
    assert run_json("score-pairs", gold, "p.json", "--json")["weighted_f1"] >= 0.43


@pytest.mark.slow
@needs_shared
def test_emotion_is_heard_in_unseen_actors():
    run("extract-features", SHARED / "ravdess/utterances.csv")
    run("fit-stages", "features.h5")
    run("predict-pairs", "features.h5", "--model", "model", "-o", "p.json")
    assert run_json("score-pairs", "features.h5", "p.json", "--json")["emotion_accuracy"] >= 0.68
