import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
from support import SHARED, needs_shared, refusal, run, run_json

from emocause.data.corpus import Conversation, Pair, Utterance
from emocause.eval import bootstrap
from emocause.eval.entailment import entailment
from emocause.eval.metrics import label_tally, pair_tally
from emocause.eval.report.errors import Recall, confusion, recall_by_distance

GOLD = """conversation,utterance,text,emotion,causes,spans
k_1,u_1,"You ate my lunch, Ben.",very_cross,u_1,u_1_ate my lunch
k_1,u_2,I am so sorry.,guilt,u_1 u_2,u_1_You ate | u_2_so sorry
k_1,u_3,Fine.,neutral,,
"""


def predicted(*pairs, name="pred.json", conversation="k_1"):
    Path("gold.csv").write_text(GOLD)
    Path(name).write_text(json.dumps([{"conversation_ID": conversation, "emotion-cause_pairs": pairs}]))
    return name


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


def with_emotions(emotions, *pairs):
    utterances = [{"utterance_ID": f"u_{number}", "emotion": name} for number, name in enumerate(emotions, 1)]
    file = Path(predicted(*pairs))
    file.write_text(json.dumps([json.loads(file.read_text())[0] | {"conversation": utterances}]))
    return file


def test_entailment_is_scored_when_the_emotions_are_the_golds_own():
    # Of the three candidates, all causes, one is found. A later cause is no candidate.
    file = with_emotions(["very_cross", "guilt", "neutral"], ["u_2_guilt", "u_1"], ["u_1_very_cross", "u_3"])
    scores = run_json("score-pairs", "gold.csv", file, "--json")
    assert [scores[f"entailment_{kind}_f1"] for kind in ("positive", "negative", "macro")] == [0.5, 0, 0.25]
    assert "positive F1 0.5000, negative F1 0.0000, macro F1 0.2500" in run("score-pairs", "gold.csv", file).stdout
    run("score-pairs", "gold.csv", file, "--report", "scores.html")
    assert "macro F1 0.2500" in Path("scores.html").read_text()
    file = with_emotions(["very_cross", "guilt", "guilt"], ["u_2_guilt", "u_1"])
    assert "entailment" not in run("score-pairs", "gold.csv", file, "--json").stdout


def test_a_target_with_no_cause_in_the_text_still_brings_negative_candidates():
    utterances = tuple(Utterance(name, emotion=emotion) for name, emotion in zip("abc", ["neutral", "joy", "fear"]))
    gold = Conversation("test", "1", utterances, (Pair("b", "joy", "a"),))
    guess = Conversation("test", "1", utterances, (Pair("b", "joy", "a"), Pair("c", "fear", "b")))
    found = entailment([(gold, guess)])
    assert (found.candidates, found.positive_f1, found.negative_f1) == pytest.approx((5, 2 / 3, 6 / 7))


@needs_shared
def test_entailment_has_the_published_counts_of_reccon():
    corpus = []
    for name, (turns,) in json.loads((SHARED / "corpora/reccon/dailydialog_test.json").read_text()).items():
        utterances = tuple(Utterance(str(turn["turn"]), emotion=turn["emotion"]) for turn in turns)
        causes = [(u, turn.get("expanded emotion cause evidence", [])) for u, turn in zip(utterances, turns)]
        pairs = tuple(Pair(u.id, u.emotion, str(cause)) for u, own in causes for cause in own if cause != "b")
        corpus.append(Conversation("test", name, utterances, pairs))
    found = entailment(zip(corpus, corpus))
    assert (found.gold, found.candidates - found.gold) == (1767, 5330)


def test_it_says_which_split_it_scored_and_what_it_left_out():
    Path("gold.csv").write_text(
        "split,conversation,text,emotion,causes\ntrain,a,We won.,joy,1\ntrain,b,We lost.,anger,1\ntest,c,Yes!,joy,1\n"
    )
    Path("pred.json").write_text(json.dumps([{"conversation_ID": n, "emotion-cause_pairs": []} for n in "cx"]))
    result = run("score-pairs", "gold.csv", "pred.json", "--json")
    assert json.loads(result.stdout)["splits"] == ["test"]
    assert 'Scored pred.json against gold.csv: split "test" (1 conversation).' in result.stderr
    assert 'Left out: the gold\'s split "train" (2 conversations).' in result.stderr
    assert 'Left out: 1 conversation of the prediction with no gold there, starting with "x".' in result.stderr


def test_the_reports_counts():
    pairs = Pair("2", "anger", "1"), Pair("2", "anger", "2")
    gold = Conversation("test", "1", (Utterance("1", emotion="neutral"), Utterance("2", emotion="anger")), pairs)
    guess = Conversation("test", "1", (Utterance("1", emotion="anger"), Utterance("2", emotion="anger")), pairs[1:])
    assert confusion([(gold, guess)], ["neutral", "anger"]) == [[0, 1], [0, 1]]
    assert recall_by_distance([(gold, guess)]) == {"itself": Recall(1, 1, 1), "1 before": Recall(1, 1, 0)}
