"""The official rules of SemEval-2024 Task 3, followed word by word with sets. It shares no code with emocause."""

import string

EMOTIONS = ("anger", "disgust", "fear", "joy", "sadness", "surprise")


def official_figures(gold, predictions, subtask):
    """From the two files' JSON, under the organisers' key names."""
    predicted = {c["conversation_ID"]: c for c in predictions}
    truths = [pair for c in gold for pair in _pairs(c, subtask, is_gold=True)]
    guesses = [pair for c in gold for pair in _pairs(predicted[c["conversation_ID"]], subtask, is_gold=False)]
    if subtask == 2:
        return _figures(truths, guesses, _exact, "weighted_{}", "{}_pair")
    strict = _figures(truths, guesses, _exact, "weighted_strict_{}", "strict_{}")
    return strict | _figures(truths, guesses, _proportional, "weighted_Proportional_{}", "Proportional_{}")


def _pairs(conversation, subtask, is_gold):
    """Each distinct pair, as ((emotion, conversation, utterance, cause), the positions of its words)."""
    found = []
    for felt, cause in conversation["emotion-cause_pairs"]:
        utterance, emotion = felt.removeprefix("U").split("_")
        cause, _, span = cause.removeprefix("U").partition("_")
        if subtask == 2:
            ends = 0, 0
        elif is_gold:
            ends = _position(span, conversation["conversation"][int(cause) - 1]["text"])
        else:
            ends = tuple(map(int, span.split("_")))
        pair = (emotion, conversation["conversation_ID"], utterance, cause), ends
        if emotion != "neutral" and pair not in found:
            found.append(pair)
    return found


def _position(span, text):
    wanted, words = span.strip(string.punctuation + string.whitespace).split(), text.split()
    for start in range(len(words)):
        if words[start : start + len(wanted)] == wanted:
            return start, start + len(wanted)
    return 0, 0


def _exact(truths, guesses):
    return len(set(truths) & set(guesses)), len(guesses), len(truths)


def _proportional(truths, guesses):
    overlapping, taken = 0, []
    for key, ends in guesses:
        options = []
        for order, truth in enumerate(truths):
            if truth[0] == key and (shared := len(set(range(*truth[1])) & set(range(*ends)))):
                options.append((shared / len(range(*truth[1])), shared, -order, truth))
        if options:
            _, shared, _, truth = max(options)
            overlapping += shared
            taken.append(truth)
    counted = taken + [truth for truth in truths if truth not in taken]
    return overlapping, _words(guesses), _words(counted)


def _words(pairs):
    return sum(end - start for _, (start, end) in pairs)


def _rates(right, guessed, true):
    precision, recall = right / guessed if guessed else 0, right / true if true else 0
    return {"precision": precision, "recall": recall, "f1": 2 * precision * recall / (precision + recall or 1)}


def _figures(truths, guesses, count, weighted_key, pooled_key):
    figures = {pooled_key.format(name): rate for name, rate in _rates(*count(truths, guesses)).items()}
    for emotion in EMOTIONS:
        true, guessed = ([pair for pair in pairs if pair[0][0] == emotion] for pairs in (truths, guesses))
        for name, rate in _rates(*count(true, guessed)).items():
            key = weighted_key.format(name)
            figures[key] = figures.get(key, 0) + rate * len(true) / len(truths)
    return figures
