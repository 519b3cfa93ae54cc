"""The two pages in Chromium, at desktop and phone width and in print."""

import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from browser import DESKTOP, PHONE, Browser
from made_predictions import BIKE, EXAM, MARKUP, MEETING, ROW, TALKS, predicted
from selenium.webdriver import Keys
from support import SAMPLE, needs, run, wait_until

from emocause.data.corpus import Clip, Conversation, Utterance
from emocause.pipeline import api

pytestmark = needs("chromium", "chromedriver")
at_both_widths = pytest.mark.parametrize("width", [DESKTOP, PHONE])
SHOWN = ["joy 95%", "joy 70%", "surprise 80%", "anger 60%", "sadness 90%", "anger 90%", "anger 70%", "sadness 60%"]
GOLD = """conversation,speaker,text,emotion,spans
lunch,Ana,You ate my lunch again today.,anger,1_ate my lunch
lunch,Ben,I am so sorry.,sadness,1_You ate
prize,Cy,We won the prize!,joy,1_won the prize
prize,Dee,They never told me!,anger,2_never told me
"""


@pytest.fixture(scope="module")
def _chromium():
    browser = Browser()
    yield browser
    browser.driver.quit()


@pytest.fixture
def page(_chromium):
    yield _chromium
    assert not [error for error in _chromium.errors() if "ERR_FILE_NOT_FOUND" not in error]


def show(page, predictions=TALKS, *size, **options):
    api.save_predictions(predictions, "report.html", min_probability=0.5)
    page.open("report.html", *size, **options)


def show_scores(page, width=DESKTOP):
    """One span is too long, one joy is missed, and the rest is right."""
    pairs = {"lunch": [["1_anger", "1_1_5"], ["2_sadness", "1_0_2"]], "prize": [["2_anger", "2_1_4"]]}
    Path("gold.csv").write_text(GOLD)
    Path("pred.json").write_text(
        json.dumps([{"conversation_ID": c, "emotion-cause_pairs": p} for c, p in pairs.items()])
    )
    run("score-pairs", "gold.csv", "pred.json", "--report", "scores.html")
    page.open("scores.html", width)


def copies(conversation, count):
    return [replace(conversation, id=f"call-{number}") for number in range(count)]


def emotions(page):
    return page.texts(".label .emotion")


def marked(page):
    """The words that are drawn with a background, by line."""
    script = """return [...document.querySelectorAll(".said")].map((said) => [...said.querySelectorAll("mark")]
        .filter((mark) => getComputedStyle(mark).backgroundColor !== "rgba(0, 0, 0, 0)")
        .map((mark) => mark.textContent).join(""))"""
    return list(filter(None, page.run(script)))


def highlighted(page, kind):
    page.settle()
    script = """return [...CSS.highlights.get(arguments[0])].map((found) => {
        const range = new Range();
        range.setStart(found.startContainer, found.startOffset);
        range.setEnd(found.endContainer, found.endOffset);
        return range.toString();
    })"""
    return page.run(script, kind)


def choose(page, emotion):
    page.reach("[name=emotion]")
    page.find(f"option[value='{emotion}']").click()


def fits(page):
    return page.run("return document.documentElement.scrollWidth <= document.documentElement.clientWidth")


@at_both_widths
@pytest.mark.parametrize("way", ["point", "tap", "focus"])
def test_an_emotion_shows_its_own_cause_and_only_that(page, width, way):
    show(page, [BIKE], width)
    act = {"point": page.point_at, "tap": page.tap, "focus": lambda selector: page.find(selector).send_keys("")}[way]
    assert marked(page) == []
    act("#c1-3 .emotion")
    assert marked(page) == ["I sold your bike"]
    assert [line.get_attribute("id") for line in page.driver.find_elements("css selector", ".bracket")] == [
        "c1-2",
        "c1-3",
    ]
    surprise = page.style("#c1-2 .marked", "background-color")
    act("#c1-4 .emotion")
    assert marked(page) == ["your bike to pay for the flight.", "my grandfather's!"]
    assert page.style("#c1-2 .marked", "background-color") != surprise
    assert page.style("#c1-2 .marked", "text-decoration-line") == "underline"
    act("[name=search]")
    assert marked(page) == []


@at_both_widths
def test_the_bar_moves_emotions_and_their_marks(page, width):
    show(page, TALKS, width)
    assert emotions(page) == SHOWN
    page.find("[name=bar]").send_keys(Keys.HOME)
    assert emotions(page) == [*SHOWN[:2], "sadness 25%", *SHOWN[2:]]
    page.find("[name=bar]").send_keys(Keys.RIGHT * 70)
    assert emotions(page) == ["joy 95%", "sadness 90%", "anger 90%"]
    assert page.texts("#c2-2 mark.shown") == []
    assert page.find("[name=status]").text == "3 lines with an emotion from 90%; 3 of 3 conversations"


def test_the_emotion_filter_hides_other_emotions_and_conversations(page):
    show(page)
    choose(page, "anger")
    assert page.texts(".name") == ["bike", "row"]
    assert emotions(page) == ["anger 60%", "anger 90%", "anger 70%"]


@at_both_widths
def test_search_marks_its_matches_and_steps_through_them(page, width):
    show(page, [EXAM, MEETING, BIKE, ROW], width)
    page.find("[name=search]").send_keys("MY BIKE ")
    assert page.texts(".name") == ["exam", "bike"]
    for button, line in [("next", "#c1-3"), ("next", "#c3-1"), ("next", "#c1-3"), ("previous", "#c3-1")]:
        page.reach(f"[name={button}]").click()
        assert page.in_view(f"{line}.current")
        assert highlighted(page, "current") == highlighted(page, "found") == ["my bike"]
    assert page.find("[name=status]").text.startswith("2 of 2 lines")


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ("Yeah, I lost it", ["Yeah , I lost it"]),
        ("yeah i lost", ["Yeah , I lost"]),
        ("grandfather’s !", ["grandfather's!"]),
        ("Tom: well", ["Tom: Well"]),
        ("(.*", []),
    ],
)
def test_search_overlooks_how_a_transcript_is_typed(page, query, found):
    show(page, [BIKE])
    page.find("[name=search]").send_keys(query)
    assert highlighted(page, "found") == found


@pytest.mark.parametrize("away", ["by a link of the summary", "to another page", "by reloading"])
def test_back_restores_the_controls_and_the_list_together(page, away):
    show(page)
    page.find("[name=search]").send_keys("bike")
    choose(page, "anger")
    if away == "by reloading":
        page.driver.refresh()
    elif away == "to another page":
        page.driver.get("about:blank")
        page.driver.back()
    else:
        page.reach("#outcomes a").click()
        assert emotions(page) == SHOWN
        page.driver.back()
    wait_until(lambda: page.texts(".name") == ["bike"], 10)
    assert [page.find(f"[name={name}]").get_property("value") for name in ("search", "emotion")] == ["bike", "anger"]
    assert emotions(page) == ["anger 60%"]


@at_both_widths
def test_the_summary_stands_first_and_leads_to_each_place(page, width):
    show(page, [*copies(EXAM, 120), MEETING, BIKE], width)
    assert fits(page)
    assert page.box(page.find("#timelines"))["bottom"] < page.box(page.find("main"))["top"]
    assert page.texts("#outcomes tbody tr")[:2] == [
        "meeting 12 of 48 Cy anger Cy",
        "bike 2 of 5 Maya, over your bike to pay for the flight. sadness Tom",
    ]
    assert page.texts("#speakers tbody tr")[0] == "Cy12anger 12"
    assert page.texts("#influences tbody tr")[0] == "TomMayasurprise 1 anger 1"
    page.tap("#causes a[data-felt='c122-3']")
    assert page.in_view("#c122-2")
    assert page.texts("#c122-2 .marked") == ["I sold", "", "your bike"]
    assert page.texts("#timelines .axis > span")[::3] == ["line 1 joy 12", "line 37 anger 12"]
    page.reach("#timelines a[title='Lines 37 to 38: anger 2']").click()
    assert page.in_view("#c121-37")


@needs("pdftotext")
def test_print_has_every_conversation_and_each_cause_beside_its_emotion(page):
    show(page, copies(BIKE, 60), scheme="dark")
    text = page.printed_text()
    assert re.findall(r"Conversation (call-\d+)", text) == [f"call-{number}" for number in range(60)]
    assert text.count("You did what? surprise 80% line 2: “I sold your bike”") == 60
    assert "sadness 25%" not in text
    page.send("Emulation.setEmulatedMedia", media="print", features=[{"name": "prefers-color-scheme", "value": "dark"}])
    assert page.style("#c60-2 mark", "text-decoration-line") == "underline"
    assert lightness(page.style("body", "color")) < 0.3


def lightness(colour):
    return sum(map(float, re.findall(r"[\d.]+", colour)[:3])) / (3 * 255)


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_each_theme_can_be_read(page, scheme):
    show(page, scheme=scheme)
    assert (lightness(page.style("body", "background-color")) < 0.5) == (scheme == "dark")
    for selector in ("body", "#c1-1 .emotion", "#c3-1 .emotion", "[name=search]"):
        assert abs(lightness(page.style(selector, "color")) - lightness(page.style(selector, "background-color"))) > 0.5


def test_with_scripts_off_all_but_the_controls_is_there(page):
    show(page, scripts=False)
    assert not page.find("#controls").is_displayed()
    assert page.texts(".said") == [f"{u.speaker}: {u.text}" for c in TALKS for u in c.utterances]
    assert emotions(page) == SHOWN
    assert page.texts("#c2-3 .cause") == ["line 2: I sold your bike"]


@pytest.mark.parametrize("text", ["لقد بعت دراجتك أمس!", "מכרתי את האופניים שלך!"])
def test_right_to_left_text_runs_from_the_right(page, text):
    show(page, [predicted("1", ("Tom", text, {"anger": 0.9}, (1, (0, 1), 0.9), (1, (3, 4), 0.8)))])
    places = [page.box(page.find(f".said {part}"))["x"] for part in ("bdi", "mark", "mark:last-child")]
    assert places == sorted(places, reverse=True)
    assert page.style(".said", "direction") == page.style(".cause q", "direction") == "rtl"


@at_both_widths
def test_users_text_stays_text_and_fits(page, width):
    odd = Conversation("test", MARKUP, (Utterance(MARKUP, MARKUP, f"{MARKUP} {'a' * 300}", MARKUP),))
    show(page, [odd, predicted("2", (MARKUP, MARKUP, {"anger": 0.9}, (1, None, 0.9)))], width)
    assert page.run("return document.querySelectorAll('img, b').length") == 0
    assert page.texts(".said")[1] == f"{MARKUP}: {MARKUP}"
    assert emotions(page) == [MARKUP, "anger 90%"]
    assert fits(page)
    assert page.run("return performance.getEntriesByType('resource').length") == 0


def test_a_line_plays_its_own_stretch_after_the_folder_has_moved(page):
    Path("old/clips").mkdir(parents=True)
    film = shutil.copy(SAMPLE.parent / "clips/kitchen.mp4", Path("old/clips/take #1?.mp4").absolute())
    lines = [replace(u, clip=Clip(str(film), 2 * at, 2 * at + 0.5)) for at, u in enumerate(EXAM.utterances)]
    api.save_predictions([replace(EXAM, utterances=tuple(lines))], "old/pages/report.html")
    Path("old").rename("new")
    page.open("new/pages/report.html")
    assert page.run("return [...document.images].map((image) => image.naturalWidth)") == [96] * 3
    page.reach("#c1-2 .play").click()
    played = "const {paused, played} = document.querySelector('video'); return paused && played.length"
    start, end = wait_until(lambda: page.run(f"{played} && [played.start(0), played.end(0)]"), 30)
    assert start == pytest.approx(2, abs=0.05)
    assert 2.5 <= end < 4
    shutil.rmtree("new/clips")
    page.open("new/pages/report.html")
    page.reach("#c1-2 .play").click()
    assert "../clips/take #1?.mp4" in wait_until(lambda: page.find("#player p").text, 30)


def test_of_3000_conversations_only_those_in_view_are_laid_out(page):
    show(page, [*copies(EXAM, 2999), BIKE])
    laid_out = """return [...document.querySelectorAll("article ol")]
        .filter((list) => list.checkVisibility({contentVisibilityAuto: true})).length"""
    page.settle()
    assert 0 < page.run(laid_out) < 50
    page.find("[name=search]").send_keys("sold", Keys.ENTER)
    assert page.in_view("#c3000-2")


@at_both_widths
def test_the_score_report_names_its_files_and_tells_other_words_from_a_missed_pair(page, width):
    show_scores(page, width)
    assert "Prediction: pred.json. Gold: gold.csv, split train." in page.find("header").text
    assert page.texts("#c1-1 .cause") == [
        "other words own words: ate my lunch",
        "other words own words: ate my lunch again",
    ]
    assert page.texts("#c1-2 .fault") == []
    assert page.texts("#c2-1 .fault") == ["missed"]
    page.tap("#c1-1 .predicted .emotion")
    assert marked(page) == ["ate my lunch again"]
    assert fits(page)
    assert page.box(page.find(".said"))["width"] > 250


def test_only_errors_heeds_the_chosen_emotion(page):
    show_scores(page)
    page.reach("[name=errors]").click()
    assert emotions(page) == ["anger", "anger", "joy"]
    for emotion, conversations in [("anger", ["lunch"]), ("joy", ["prize"]), ("sadness", [])]:
        choose(page, emotion)
        assert page.texts(".name") == conversations
