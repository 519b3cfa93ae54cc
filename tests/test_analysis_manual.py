"""docs/analysis.md, followed from its transcripts to a better model."""

import shlex
from pathlib import Path

import openpyxl
import pytest
from support import run
from test_manual import blocks

from emocause.pipeline import api

pytestmark = pytest.mark.slow  # it uses the ready model
PAGE = "docs/analysis.md"
SUMMARISE, EXPORT, IMPROVE = blocks(PAGE, "sh")


@pytest.fixture(autouse=True)
def _calls(_in_a_folder_of_its_own):
    Path("calls").mkdir()
    for name, text in zip(["parcel", "refund"], blocks(PAGE, "text"), strict=True):
        Path(f"calls/{name}.txt").write_text(text)


def follow(commands):
    return [run(*shlex.split(line)).stdout for line in commands.splitlines()][-1]


def chance_of_anger(model=None):
    parcel = next(c for c in api.Predictor(model).predict_file("calls") if c.id == "parcel")
    return parcel.utterances[-1].probabilities["anger"]


def test_a_folder_is_summarised():
    ranking = follow(SUMMARISE).partition("the most negative first")[2]
    assert ranking.index("| parcel") < ranking.index("| refund")
    assert "Emotions by speaker" in Path("report.html").read_text()


def test_a_correction_makes_a_better_model():
    follow(EXPORT)
    book = openpyxl.load_workbook("lines.xlsx")
    assert book.active["D7"].value == "Oh, great. Just what I wanted."
    book.active["E7"], book.active["F7"] = "anger", "5"
    book.save("lines.xlsx")
    follow(IMPROVE)
    assert chance_of_anger("model") > chance_of_anger()


def test_the_tables_come_through_the_api(capsys):
    exec(blocks(PAGE, "python")[0])
    printed = capsys.readouterr().out
    assert "parcel" in printed
    assert "p_anger" in printed
    assert "Counted as negative: anger." in Path("report.html").read_text()
