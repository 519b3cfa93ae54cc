import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
from support import SHARED, needs_shared, refusal, run, run_json

from emocause.data.corpus import Pair
from emocause.eval import bootstrap
from emocause.eval.metrics import label_tally, pair_tally

GOLD = """conversation,utterance,text,emotion,causes,spans
k_1,u_1,"You ate my lunch, Ben.",very_cross,u_1,u_1_ate my lunch
k_1,u_2,I am so sorry.,guilt,u_1 u_2,u_1_You ate | u_2_so sorry
k_1,u_3,Fine.,neutral,,
"""


def predicted(*pairs, name="pred.json", conversation="k_1"):
    Path("gold.csv").write_text(GOLD)
    Path(name).write_text(json.dumps([{"conversation_ID": conversation, "emotion-cause_pairs": pairs}]))
    return name


@needs_shared
def test_every_official_figure_matches():
    expected = json.loads((SHARED / "scorer/expected.json").read_text())
    assert len(expected) == 11
    for name, figures in expected.items():
        gold = SHARED / f"ecf/split/Subtask_{name[7]}_dev.json"
        ours = run_json("score-pairs", gold, SHARED / "scorer" / name, "--json")
        assert {key: ours[key] for key in figures} == pytest.approx(figures, abs=1e-6), name


def test_a_users_own_ids_and_emotions_are_scored():
    file = predicted(["u_1_very_cross", "u_1"], ["u_2_guilt", "u_1"], ["u_2_guilt", "u_1"], ["u_3_neutral", "u_1"])
    scores = run_json("score-pairs", "gold.csv", file, "--json")
    assert scores["f1_pair"] == pytest.approx(0.8)
    assert scores["weighted_f1"] == pytest.approx(1 / 3 * 1 + 2 / 3 * 2 / 3)
    assert "very_cross" in run("score-pairs", "gold.csv", file).stdout


def test_the_subtask_is_told_from_the_prediction_even_in_a_zip():
    file = predicted(["u_1_very_cross", "u_1_1_4"], ["u_2_guilt", "u_2_3_4"])
    with zipfile.ZipFile("pred.zip", "w") as archive:
        archive.write(file, "Subtask_1_pred.json")
    scores = run_json("score-pairs", "gold.csv", "pred.zip", "--json")
    assert (scores["strict_precision"], scores["strict_recall"]) == pytest.approx((1 / 2, 1 / 3))
    assert (scores["Proportional_precision"], scores["Proportional_recall"]) == pytest.approx((1, 4 / 7))


def test_a_gold_span_counts_once_for_each_prediction_that_takes_it():
    gold, guesses = [Pair("1", "joy", "1", (0, 6))], [Pair("1", "joy", "1", span) for span in ((0, 2), (4, 9))]
    figures = pair_tally([(gold, guesses)], ["joy"], "proportional").micro
    assert (figures.precision, figures.recall) == pytest.approx((4 / 7, 4 / 12))


@pytest.mark.parametrize(
    ("pair", "conversation", "message"),
    [
        (["1_guilt", "1"], "other", "no prediction for conversation k_1"),
        (["u_1"], "k_1", "not a pair"),
        (["u_1_guilt", "u_1_4_2"], "k_1", "ends before it starts"),
    ],
)
def test_a_bad_prediction_is_refused(pair, conversation, message):
    error = refusal("score-pairs", "gold.csv", predicted(pair, conversation=conversation))
    assert message in error
    assert "pred.json" in error


def test_an_unknown_emotion_is_an_error_on_ecf_and_a_wrong_answer_on_a_users_labels():
    file = predicted(["u_1_glee", "u_1"], ["u_2_guilt", "u_1"])
    assert run_json("score-pairs", "gold.csv", file, "--json")["precision_pair"] == 0.5
    Path("gold.csv").write_text(GOLD.replace("very_cross", "anger").replace("guilt", "sadness"))
    assert 'unknown emotion "glee"' in refusal("score-pairs", "gold.csv", file)


def test_the_interval_is_that_of_a_binomial_share():
    judged = [[("a", "a"), ("b", "b")]] * 300 + [[("a", "b"), ("b", "a")]] * 100
    margin = 1.96 * np.sqrt(0.75 * 0.25 / 400)
    assert bootstrap.interval(label_tally(judged, ["a", "b"])) == pytest.approx(
        (0.75 - margin, 0.75 + margin), abs=0.006
    )


def test_pairing_shows_a_gain_that_overlapping_intervals_hide():
    first, second = (label_tally([[("a", "a")]] * n + [[("a", "b")]] * (400 - n), ["a", "b"]) for n in (200, 212))
    assert bootstrap.interval(first)[1] > bootstrap.interval(second)[0]
    assert bootstrap.compare(first, second).p_value < 0.01
    assert bootstrap.compare(first, first).p_value == 1


def test_two_predictions_are_compared():
    worse, better = predicted(name="a.json"), predicted(["u_1_very_cross", "u_1"], name="b.json")
    comparison = run_json("score-pairs", "gold.csv", worse, better, "--json")["comparison"]
    assert comparison["pairs"]["difference"] == pytest.approx(1 / 3)
