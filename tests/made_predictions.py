"""Predictions written by hand, so that what should be shown of them is known."""

from emocause.data.corpus import Conversation, Pair, Utterance

EMOTIONS = ("neutral", "anger", "joy", "sadness", "surprise")


def predicted(name, *lines, split="test"):
    """A line is (speaker, text), then any {emotion: probability}, then causes as (line, span, probability)."""
    utterances, causes = [], []
    for number, (speaker, text, *labels) in enumerate(lines, 1):
        felt = labels[0] if labels else {}
        chances = dict.fromkeys(EMOTIONS, 0.0) | {"neutral": round(1 - sum(felt.values()), 4)} | felt
        utterances.append(Utterance(str(number), speaker, text, max(chances, key=chances.get), probabilities=chances))
        causes += [Pair(str(number), max(felt, key=felt.get), str(at), *rest) for at, *rest in labels[1:]]
    hedged = tuple(Pair(p.utterance, p.emotion, p.cause, p.span, p.probability / 2) for p in causes)
    return Conversation(split, name, tuple(utterances), hedged, hedged, likely_causes=tuple(causes))


BIKE = predicted(
    "bike",
    ("Maya", "Where is my bike?"),
    ("Tom", "Well, I sold your bike to pay for the flight.", {"sadness": 0.25}, (2, (1, 5), 0.6)),
    ("Maya", "You did what?", {"surprise": 0.8, "anger": 0.1}, (2, (1, 5), 0.9), (1, (0, 4), 0.3)),
    ("Maya", "It was my grandfather's!", {"anger": 0.6}, (2, (3, 10), 0.8), (4, (2, 4), 0.7)),
    ("Tom", "Yeah , I lost it , and I am sorry .", {"sadness": 0.9}, (5, (2, 5), 0.4)),
)
EXAM = predicted(
    "exam",
    ("Ana", "I passed my exam!", {"joy": 0.95}, (1, (0, 4), 0.9)),
    ("Tom", "That's wonderful!", {"joy": 0.7}, (1, (1, 4), 0.8)),
    ("Ana", "I will take my bike."),
)
ROW = predicted(
    "row",
    ("Ben", "You are late again.", {"anger": 0.9}, (1, (0, 4), 0.95)),
    ("Ana", "You never listen.", {"anger": 0.7}, (1, (2, 4), 0.6)),
    ("Ben", "I give up.", {"sadness": 0.6}, (2, (0, 3), 0.9)),
    ("Ana", "Bye."),
)
TALKS = [EXAM, BIKE, ROW]
# Joy, then calm, then anger in its last quarter.
MEETING = predicted(
    "meeting",
    *[("Ana", "Good news.", {"joy": 0.9})] * 12,
    *[("Ben", "Next item.")] * 24,
    *[("Cy", "This is a mess.", {"anger": 0.9})] * 12,
)
MARKUP = '</script><img src=x onerror="document.title=1"> <b>bold</b>'
