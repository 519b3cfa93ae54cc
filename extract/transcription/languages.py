"""Which language Whisper is told to write each window in. Told the wrong one, it translates."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

_ENOUGH_SECONDS = 10  # with less, Whisper's guess is poor
_SURE = 0.9


class Languages:
    def __init__(self, settings: Mapping[str, Any]) -> None:
        """From generation_config.json. A model for English alone is told nothing."""
        is_multilingual = settings.get("is_multilingual", "lang_to_id" in settings)
        self._tokens = list(settings["lang_to_id"].values()) if is_multilingual else []
        self._task = settings["task_to_id"]["transcribe"] if is_multilingual else None
        self._usual: int | None = None

    def prompts(self, logits: Tensor, seconds: Sequence[float]) -> list[list[int]]:
        """What follows each window's first token, given the logits after that.

        A window has its own language where Whisper is sure. Any other has that of the windows together, or if those
        are short, that of the ones before them.
        """
        if self._task is None:
            return [[] for _ in seconds]
        chances = logits[:, self._tokens].softmax(1)
        if self._usual is None or sum(seconds) >= _ENOUGH_SECONDS:
            self._usual = int((torch.tensor(seconds) @ chances).argmax())
        chosen = [
            int(own.argmax()) if own.max() >= _SURE and length >= _ENOUGH_SECONDS else self._usual
            for own, length in zip(chances, seconds)
        ]
        return [[self._tokens[language], self._task] for language in chosen]
