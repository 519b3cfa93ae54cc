"""A fitted model, taught a few more conversations. There are too few to select on, so the schedule is fixed."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import torch

from emocause.data.corpus import Conversation, emotion_names, rows, splits
from emocause.data.storage.store import Store
from emocause.runtime.devices import Runtime
from emocause.runtime.locks import alone
from emocause.train.fit import history_files
from emocause.train.loop import Schedule, Trainer
from emocause.train.model import Model
from emocause.train.model_folder import save_model
from emocause.train.systems.base import Probabilities
from emocause.train.thresholds import Thresholds, suggested_by_emotion
from emocause.train.workspace import workspace

log = logging.getLogger("emocause")
_SPAN_SCHEDULE = Schedule(epochs=2, learning_rate=1e-3, batch_size=32, min_steps=10)
_EARLIER_CAUSES = 50  # an earlier threshold counts for as much as one that is suggested by this many causes


def adapt(
    earlier: Model, conversations: Sequence[Conversation], stores: Mapping[str, Store], output: Path, seed: int
) -> None:
    with alone(output), workspace(output, Runtime(earlier.device, "fp32")) as folder:
        trainer = Trainer(seed)
        model = adapted(earlier, conversations, stores, trainer)
        save_model(model, output, folder / "model", history_files(trainer))


def adapted(
    earlier: Model, conversations: Sequence[Conversation], stores: Mapping[str, Store], trainer: Trainer
) -> Model:
    known = earlier.description.emotions
    new = [name for name in emotion_names(conversations) if name not in known]
    if new:
        log.info("New emotions: %s. If one means one of %s, say so with --emotion.", ", ".join(new), ", ".join(known))
    if earlier.description.thresholds is None and any(c.causes for c in conversations):
        log.info("The model was fitted without causes, so it still gives emotions alone.")
    labels = sum(bool(u.emotion) for _, u in rows(conversations))
    training = {"adapted_on": splits(conversations), "labels": labels, "seed": trainer.seed}
    training["from"] = earlier.description.training
    description = replace(earlier.description, emotions=(*known, *new), training=training)
    model = Model(description, type(earlier.system), earlier.device)
    examples = model.examples(conversations, stores)
    model.system.adapt(earlier.system, examples, trainer)
    if model.spans and earlier.spans:
        model.spans.load_state_dict(earlier.spans.state_dict())
        words = model.words(examples)
        if words and (stage := model.spans.stage(words, None, _SPAN_SCHEDULE)):
            trainer.fit(stage)
    model.eval()
    with torch.no_grad():
        now, before = model.system.predict(examples), earlier.system.predict(examples)
    agreed = [int((found.emotion.argmax(1) == examples.labels.emotion).sum()) for found in (now, before)]
    log.info("The model now agrees with %d of the %d labels; it did with %d.", agreed[0], labels, agreed[1])
    description.thresholds = description.thresholds and _thresholds(model, description.thresholds, now)
    return model


def _thresholds(model: Model, earlier: Thresholds, probabilities: Probabilities) -> Thresholds:
    """Each moves towards the one that these conversations suggest, the further the more causes they have of it."""
    emotions = model.description.emotions
    chances = model.system.pair_probabilities(probabilities)
    suggested, expected = suggested_by_emotion(chances, emotions), dict(zip(emotions, chances.sum((0, 1)).tolist()))

    def moved(thresholds: Mapping[str, float]) -> dict[str, float]:
        usual = sum(thresholds.values()) / max(1, len(thresholds))
        found = {}
        for emotion in emotions[1:]:
            trust = expected[emotion] / (expected[emotion] + _EARLIER_CAUSES)
            found[emotion] = round(trust * suggested[emotion] + (1 - trust) * thresholds.get(emotion, usual), 4)
        return found

    return replace(earlier, pair=moved(earlier.pair), span=moved(earlier.span))
