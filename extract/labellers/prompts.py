"""What a language model is asked, and how its answer is read."""

import re
from collections.abc import Sequence

from emocause.data.corpus import Conversation
from emocause.data.storage.preprocessing import PromptSettings
from emocause.data.storage.units import Unit
from emocause.runtime.errors import InputError

INSTRUCTION = "Answer with one of these words only."
_EXAMPLE_WORDS = 14  # in an exchange: enough to show an emotion, and few enough to keep the prompt short


def messages(prompt: PromptSettings, unit: Unit, system_role: bool = True) -> list[dict[str, str]]:
    """For a chat model. Without a system role, the instruction opens the first message."""
    turns = []
    for previous, target, emotion in prompt.examples:
        turns.append({"role": "user", "content": _exchange(prompt, previous, target)})
        turns.append({"role": "assistant", "content": emotion})
    turns.append({"role": "user", "content": _exchange(prompt, *_lines(unit))})
    instruction = f"{_question(prompt)} {INSTRUCTION}"
    if system_role:
        return [{"role": "system", "content": instruction}, *turns]
    return [{"role": "user", "content": f"{instruction}\n\n{turns[0]['content']}"}, *turns[1:]]


def plain_text(prompt: PromptSettings, unit: Unit) -> str:
    """For a model with no chat template."""
    question = _question(prompt)
    shots = [
        f"{_exchange(prompt, previous, target)}\n{question} {emotion}" for previous, target, emotion in prompt.examples
    ]
    return "\n\n".join([*shots, f"{_exchange(prompt, *_lines(unit))}\n{question}"])


def label_in(prompt: PromptSettings, answer: str) -> str | None:
    """The label that the answer is, give or take case and punctuation. "Not joy" is none."""
    bare = re.sub(r"^[\W_]+|[\W_]+$", "", answer).lower()
    return next((label for label in prompt.labels if label in (bare, answer.strip())), None)


def _question(prompt: PromptSettings) -> str:
    return prompt.question.format(", ".join(prompt.labels))


def _lines(unit: Unit) -> tuple[str, str]:
    *before, target = unit.context
    return before[0].text if before else "", target.text


def _exchange(prompt: PromptSettings, previous: str, target: str) -> str:
    return prompt.exchange.format(previous or "-", target)


def choose_examples(train: Sequence[Conversation], labels: Sequence[str]) -> tuple[tuple[str, str, str], ...]:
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
    return tuple(examples)
