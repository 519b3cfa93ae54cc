"""`score-pairs`: prediction files against any corpus or index."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Unpack

from emocause.data import official
from emocause.data.corpus import Conversation, emotion_names, rows, select, splits
from emocause.data.readers import ReadOptions, read_corpus
from emocause.eval import scores
from emocause.eval.scores import Scores
from emocause.pipeline.named_index import named_index
from emocause.runtime.wording import counted

log = logging.getLogger("emocause")


def score(
    gold: str | Path,
    prediction: str | Path | Sequence[Conversation],
    split: str | None = None,
    subtask: int | None = None,
    **reading: Unpack[ReadOptions],
) -> Scores:
    """`prediction` is a JSON file, a submission zip, or what a model's `predict_file` returned."""
    index = named_index(gold, reading)
    corpus = index.conversations if index else read_corpus([gold], **reading)
    chosen = select(corpus, [split] if split else [], gold)
    if isinstance(prediction, str | Path):
        texts = {c.id: {u.id: u.text for u in c.utterances} for c in (*corpus, *chosen)}
        if subtask is None and Path(prediction).suffix.lower() == ".zip" and all(c.pairs is None for c in chosen):
            subtask = 1 if any(c.spans for c in chosen) else None
        source, predicted = str(prediction), official.read_predictions(Path(prediction), texts, subtask)
    else:
        source, predicted = "The prediction", list(prediction)
    if not split:
        chosen = _predicted_split(corpus, chosen, predicted)
    result = scores.score(chosen, predicted, subtask, emotion_names(corpus), source)
    log.info("Scored %s against %s: %s.", source, gold, _by_split(chosen))
    for omission in _left_out(corpus, predicted, result):
        log.info("Left out: %s.", omission)
    return result


def _by_split(conversations: Sequence[Conversation]) -> str:
    counts = Counter(c.split for c in conversations)
    return ", ".join(f'split "{name}" ({counted(count, "conversation")})' for name, count in counts.items())


def _left_out(corpus: Sequence[Conversation], predicted: Sequence[Conversation], result: Scores) -> Iterator[str]:
    scored = result.splits
    if others := [c for c in corpus if c.split not in scored]:
        yield f"the gold's {_by_split(others)}. Set --split to score another"
    used = {id(prediction) for _, prediction in result.matched}
    if unused := [c.id for c in predicted if id(c) not in used]:
        extra = counted(len(unused), "conversation")
        yield f'{extra} of the prediction with no gold there, starting with "{unused[0]}"'
    gold = [c for c, _ in result.matched]
    if "emotion" in result.tallies and (count := sum(not u.emotion for _, u in rows(gold))):
        yield f"utterances with no gold emotion ({count:,})"
    if "pairs" in result.tallies and (count := sum(c.causes is None for c in gold)):
        yield f"the pairs of {counted(count, 'conversation')} with no gold causes"
    if "strict" in result.tallies and (count := sum(c.spans is None for c in gold)):
        yield f"the spans of {counted(count, 'conversation')} with no gold spans"


def _predicted_split(
    corpus: Sequence[Conversation], default: list[Conversation], predicted: Sequence[Conversation]
) -> list[Conversation]:
    """The default, unless the prediction is of exactly one other split."""
    by_id = {c.id: c for c in predicted}
    for name in splits(corpus):
        members = [c for c in corpus if c.split == name]
        exact = {c.id for c in members} == by_id.keys() and all(scores.describes(by_id[c.id], c) for c in members)
        if exact and not all(c.id in by_id and scores.describes(by_id[c.id], c) for c in default):
            return members
    return default
