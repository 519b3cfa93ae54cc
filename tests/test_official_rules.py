"""The scorer against the official rules, with no need of the licensed corpus.

The corpus here is invented, and its figures come from `scorer_rules`, not from the organisers' script. Where their own
figures for ECF are at hand, the first test holds both `scorer_rules` and `score-pairs` to them.
"""

import json
import random
from pathlib import Path

import pytest
from scorer_rules import EMOTIONS, official_figures
from support import SHARED, needs_shared, run_json

WORDS = ["red", "kite", "fell", "on", "my", "shed", "shed.", ",", "!"]  # so few that spans recur within a line
KINDS = ("as_labelled", "empty", "one_emotion", "noisy", "duplicates", "split_spans")


def assert_scored_as(gold, prediction, figures):
    ours = run_json("score-pairs", gold, prediction, "--json")
    assert {key: ours[key] for key in figures} == pytest.approx(figures, abs=1e-6), prediction


@needs_shared
def test_the_rules_and_the_scorer_give_the_organisers_figures():
    expected = json.loads((SHARED / "scorer/expected.json").read_text())
    assert len(expected) == 11
    for name, figures in expected.items():
        subtask = int(name[7])
        files = SHARED / f"ecf/split/Subtask_{subtask}_dev.json", SHARED / "scorer" / name
        by_the_rules = official_figures(*(json.loads(file.read_text()) for file in files), subtask)
        assert by_the_rules == pytest.approx(figures, abs=1e-6), name
        assert_scored_as(*files, figures)


def invented(dice):
    """A conversation's utterances, and its pairs as (utterance, emotion, cause, start, end)."""
    emotions = dice.choices(["neutral", *EMOTIONS], [6, 5, 1, 1, 4, 2, 3], k=dice.randint(2, 6))
    utterances = [
        {"utterance_ID": number, "text": " ".join(dice.choices(WORDS, k=9)), "speaker": "A", "emotion": emotion}
        for number, emotion in enumerate(emotions, 1)
    ]
    pairs = [
        (number, emotion, dice.randint(max(1, number - 1), number), *sorted(dice.sample(range(10), 2)))
        for number, emotion in enumerate(emotions, 1)
        if emotion != "neutral"
        for _ in range(dice.randint(0, 3))
    ]
    return utterances, pairs


def guessed(pairs, kind, dice):
    if kind == "empty":
        return []
    if kind == "one_emotion":
        return [pair for pair in pairs if pair[1] == "joy"]
    if kind == "duplicates":
        return [*pairs, *((f"U{number}", *rest) for number, *rest in pairs[::2]), (1, "neutral", 1, 0, 2)]
    if kind == "split_spans":
        return [(*key, *ends) for *key, start, end in pairs for ends in ((start, start + 1), (end - 1, end + 2))]
    if kind == "noisy":
        return [
            (
                number,
                dice.choice([emotion, emotion, "anger"]),
                dice.choice([cause, cause, 1]),
                start // 2,
                end + start % 2,
            )
            for number, emotion, cause, start, end in pairs
            if dice.random() < 0.8
        ]
    return pairs


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("subtask", [1, 2])
def test_the_scorer_follows_the_rules_on_an_invented_corpus(subtask, kind):
    dice = random.Random(0)
    gold, predictions = [], [{"conversation_ID": 999, "emotion-cause_pairs": []}]
    for name in range(1, 81):
        utterances, pairs = invented(dice)
        truths, guesses = [], []
        for number, emotion, cause, start, end in pairs:
            words = " ".join(utterances[cause - 1]["text"].split()[start:end])
            truths.append([f"{number}_{emotion}", f"{cause}_{words}" if subtask == 1 else str(cause)])
        for number, emotion, cause, start, end in guessed(pairs, kind, dice):
            guesses.append([f"{number}_{emotion}", f"{cause}_{start}_{end}" if subtask == 1 else str(cause)])
        gold.append({"conversation_ID": name, "conversation": utterances, "emotion-cause_pairs": truths})
        predictions.append({"conversation_ID": name, "emotion-cause_pairs": guesses})
    Path("gold.json").write_text(json.dumps(gold))
    Path("pred.json").write_text(json.dumps(predictions))
    figures = official_figures(gold, predictions, subtask)
    assert any(figures.values()) == (kind != "empty")
    assert_scored_as("gold.json", "pred.json", figures)
