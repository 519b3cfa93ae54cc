"""`score-pairs`: prediction files against any corpus or index."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Unpack

from emocause.data import official
from emocause.data.corpus import Conversation, emotion_names, select, splits
from emocause.data.readers import ReadOptions, read_corpus
from emocause.data.storage.index import is_index, read_index
from emocause.eval import scores
from emocause.eval.scores import Scores

log = logging.getLogger("emocause")


def score(
    gold: str | Path,
    prediction: str | Path | Sequence[Conversation],
    split: str | None = None,
    subtask: int | None = None,
    **reading: Unpack[ReadOptions],
) -> Scores:
    """`prediction` is a JSON file, a submission zip, or what a model's `predict_file` returned."""
    corpus = read_index(Path(gold)).conversations if is_index(Path(gold)) else read_corpus([gold], **reading)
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
    return scores.score(chosen, predicted, subtask, emotion_names(corpus), source)


def _predicted_split(
    corpus: Sequence[Conversation], default: list[Conversation], predicted: Sequence[Conversation]
) -> list[Conversation]:
    """The default, unless the prediction is of exactly one other split."""
    by_id = {c.id: c for c in predicted}
    for name in splits(corpus):
        members = [c for c in corpus if c.split == name]
        exact = {c.id for c in members} == by_id.keys() and all(scores.describes(by_id[c.id], c) for c in members)
        if exact and not all(c.id in by_id and scores.describes(by_id[c.id], c) for c in default):
            log.info('Scoring the split "%s", which is the one predicted.', name)
            return members
    return default
