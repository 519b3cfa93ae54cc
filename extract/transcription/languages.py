"""Which language Whisper is told to write each passage in. Told the wrong one, it translates."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

_ENOUGH_SECONDS = 10  # with less, Whisper's guess is poor
_SURE = 0.9
_HALF_LIFE = 60  # seconds of speech, after which what was heard before counts half as much
type Prompt = tuple[int, ...]


class Languages:
    def __init__(self, settings: Mapping[str, Any]) -> None:
        """From generation_config.json. A model for English alone is told nothing."""
        is_multilingual = settings.get("is_multilingual", "lang_to_id" in settings)
        self._tokens = list(settings["lang_to_id"].values()) if is_multilingual else []
        self._task = settings["task_to_id"]["transcribe"] if is_multilingual else None
        self._seconds_heard = torch.zeros(len(self._tokens))

    def prompts(self, logits: Tensor, seconds: Sequence[float]) -> list[Prompt]:
        """What follows each window's first token, given the logits after that.

        A long window has its own language where Whisper is sure. Any other has the one most heard of late.
        """
        if self._task is None:
            return [() for _ in seconds]
        chances = logits[:, self._tokens].softmax(1)
        self._seconds_heard = self._seconds_heard * 0.5 ** (sum(seconds) / _HALF_LIFE) + torch.tensor(seconds) @ chances
        usual = int(self._seconds_heard.argmax())
        chosen = [
            int(own.argmax()) if own.max() >= _SURE and length >= _ENOUGH_SECONDS else usual
            for own, length in zip(chances, seconds)
        ]
        return [(self._tokens[language], self._task) for language in chosen]
