"""Labels from a language model that runs here, as it was published or as tune-labeller left it."""

import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from emocause.data.corpus import Conversation
from emocause.data.storage.preprocessing import PromptSettings
from emocause.data.storage.units import Unit
from emocause.extract.encoders.base import BuiltInEncoder
from emocause.extract.pretrained.checkpoints import fetch
from emocause.extract.pretrained.tuned import read_tuning
from emocause.runtime.errors import InputError
from emocause.runtime.files import digest

if TYPE_CHECKING:
    from emocause.runtime.devices import Runtime

FOLD_FOLDER = "adapter-{}"


def import_peft() -> Any:
    try:
        import peft
    except ImportError:
        raise InputError('Tuned labellers need peft. In the checkout, run: pip install ".[llm]"') from None
    return peft


class LocalLabeller(BuiltInEncoder):
    """A tuned folder has an adapter for each fold. A row is scored by those that were not tuned on it."""

    kind = "language model"

    def load(self, runtime: Runtime) -> None:
        from emocause.extract.labellers.likelihood import Scorer

        checkpoint, prompt = fetch(self.recipe.encoder, self.recipe.revision), self.recipe.settings(PromptSettings)
        tuning = read_tuning(checkpoint.folder)
        self._scorers: list[tuple[Scorer, set[tuple[str, ...]]]] = []
        if tuning is None:
            self._scorers.append((Scorer(checkpoint, prompt, runtime), set()))
            return
        for number, tuned_on in enumerate(tuning.folds):
            scorer = Scorer(fetch(tuning.base, tuning.base_revision), prompt, runtime)
            adapted = import_peft().PeftModel.from_pretrained(
                scorer.model, checkpoint.folder / FOLD_FOLDER.format(number)
            )
            with warnings.catch_warnings(action="ignore"):  # that embeddings are untied, which matters only to saving
                scorer.model = adapted.merge_and_unload().eval()
            self._scorers.append((scorer, set(map(tuple, tuned_on))))

    def encode(self, inputs: Sequence[Unit]) -> list[np.ndarray | None]:
        votes: list[list[np.ndarray]] = [[] for _ in inputs]
        for scorer, tuned_on in self._scorers:
            unseen = [at for at, unit in enumerate(inputs) if not _was_seen(unit.conversation, tuned_on)]
            if unseen:
                for at, scores in zip(unseen, scorer([inputs[at] for at in unseen]).cpu().numpy()):
                    votes[at].append(scores)
        means = [np.mean(scores, 0) if scores else None for scores in votes]
        return [None if mean is None else mean - np.logaddexp.reduce(mean) for mean in means]


def marks(conversation: Conversation) -> list[tuple[str, ...]]:
    """Its id with its first line, and with its last. One of them outlasts an edit, and another corpus has neither."""
    return [(conversation.split, conversation.id, digest(conversation.utterances[at].text)) for at in (0, -1)]


def _was_seen(conversation: Conversation, seen: set[tuple[str, ...]]) -> bool:
    return not seen.isdisjoint([*marks(conversation), (conversation.split, conversation.id)])
