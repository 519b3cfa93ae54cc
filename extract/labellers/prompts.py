"""What a language model is asked, and how its answer is read."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from emocause.data.corpus import Conversation
from emocause.data.storage.recipe import Recipe, Unit
from emocause.runtime.errors import InputError

QUESTION = "Which emotion does B show: {}?"
EXCHANGE = "A: {}\nB: {}"
_EXAMPLE_WORDS = 14  # in an exchange: enough to show an emotion, and few enough to keep the prompt short

Example = tuple[str, str, str]
"""The previous utterance, the target, and the target's emotion."""


@dataclass(frozen=True)
class Prompt:
    labels: Sequence[str]
    examples: Sequence[Example] = ()

    @staticmethod
    def of(recipe: Recipe) -> "Prompt":
        return Prompt(recipe.preprocessing["labels"], recipe.preprocessing["examples"])

    def settings(self) -> dict[str, object]:
        """For the recipe."""
        examples = [list(example) for example in self.examples]
        return {"labels": list(self.labels), "examples": examples, "question": QUESTION, "exchange": EXCHANGE}

    @property
    def _question(self) -> str:
        return QUESTION.format(", ".join(self.labels))

    def messages(self, unit: Unit) -> list[dict[str, str]]:
        """For a chat model."""
        messages = [{"role": "system", "content": f"{self._question} Answer with one of these words only."}]
        for previous, target, emotion in self.examples:
            messages.append({"role": "user", "content": _exchange(previous, target)})
            messages.append({"role": "assistant", "content": emotion})
        return [*messages, {"role": "user", "content": _exchange(*_lines(unit))}]

    def text(self, unit: Unit) -> str:
        """For a model with no chat template."""
        shots = [
            f"{_exchange(previous, target)}\n{self._question} {emotion}" for previous, target, emotion in self.examples
        ]
        return "\n\n".join([*shots, f"{_exchange(*_lines(unit))}\n{self._question}"])

    def parse(self, answer: str) -> str | None:
        """The label that the answer is, give or take case and punctuation. "Not joy" is none."""
        bare = re.sub(r"^[\W_]+|[\W_]+$", "", answer).lower()
        return next((label for label in self.labels if label in (bare, answer.strip())), None)


def _lines(unit: Unit) -> tuple[str, str]:
    *before, target = unit.context
    return before[0].text if before else "", target.text


def _exchange(previous: str, target: str) -> str:
    return EXCHANGE.format(previous or "-", target)


def choose_examples(train: Sequence[Conversation], labels: Sequence[str]) -> list[Example]:
    """For each emotion, the first training exchange whose length is nearest to a good one."""
    exchanges = [
        (c.utterances[at - 1].text if at else "", u.text, u.emotion)
        for c in train
        for at, u in enumerate(c.utterances)
        if u.emotion and u.text
    ]
    examples = []
    for label in labels:
        fitting = [exchange for exchange in exchanges if exchange[2] == label]
        if fitting:
            examples.append(min(fitting, key=lambda e: sum(abs(len(t.split()) - _EXAMPLE_WORDS / 2) for t in e[:2])))
    if not examples:
        raise InputError("Few-shot examples come from the train split, which has no labelled text. Use zero-shot.")
    return examples
