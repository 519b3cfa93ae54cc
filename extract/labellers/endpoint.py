"""Labels from any OpenAI-compatible endpoint. Neither its address nor the key is stored or logged."""

import os
import re
from collections.abc import Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from itertools import islice
from typing import Any

import numpy as np

from emocause.data.storage.preprocessing import PromptSettings
from emocause.data.storage.recipe import Recipe
from emocause.data.storage.rows import FEATURES, Entry, Results, Row, Status, bare_rows
from emocause.data.storage.units import Unit
from emocause.extract.labellers.prompts import label_in, messages
from emocause.runtime.errors import InputError

try:
    import openai
except ImportError:
    raise InputError('--endpoint needs the openai package. In the checkout, run: pip install ".[llm]"') from None

KEY = "OPENAI_API_KEY"
_DOUBT = 0.05  # the probability left for the other labels, since an answer comes with none
_TIMEOUT = 120.0
_ANSWER_TOKENS, _REASONING_TOKENS = 16, 4096
_ABOUT_ONE_ROW = (
    "context_length_exceeded",
    "string_above_max_length",
    "content_filter",
    "content_policy_violation",
    "invalid_prompt",
)
_ROWS_BEFORE_GIVING_UP = 5  # that are all refused for no stated reason, before any is answered


class Endpoint:
    """Asks greedily and briefly, until the server says that its model takes no such options, as reasoning models do."""

    def __init__(self, url: str, recipe: Recipe) -> None:
        # The client insists on a key, and a local server needs none.
        self._client = openai.OpenAI(base_url=url, api_key=os.environ.get(KEY) or "none", timeout=_TIMEOUT)
        self._model, self._prompt = recipe.encoder, recipe.settings(PromptSettings)
        self._options: Mapping[str, Any] = {"temperature": 0, "max_completion_tokens": _ANSWER_TOKENS}
        self._has_answered = False
        self._refusals = 0

    def ask_all(self, units: Sequence[Unit], workers: int) -> Results:
        """Rows as they are answered. An error that every request would meet stops the run."""
        waiting = iter(units)
        running: set[Future[list[Row]]] = set()
        with self._client, ThreadPoolExecutor(workers) as pool:
            room = 1  # the first request goes alone, so that such an error costs one
            while running := running | {pool.submit(self._ask, unit) for unit in islice(waiting, room)}:
                finished, running = wait(running, return_when=FIRST_COMPLETED)
                for future in sorted(finished, key=lambda future: future.exception() is not None):
                    yield future.result()
                room = workers - len(running)

    def _ask(self, unit: Unit) -> list[Row]:
        try:
            answer = self._answer(unit)
        except openai.APIStatusError as error:
            self._stop_if_hopeless(error)
            return bare_rows(unit, Status.FAILED, self._described(error))
        except openai.APITimeoutError:
            return bare_rows(unit, Status.FAILED, "timed out")
        except openai.APIConnectionError:
            raise InputError(
                "Could not connect to the endpoint. Check --endpoint, and run again to carry on."
            ) from None
        except openai.APIError, AttributeError, IndexError, TypeError, ValueError:
            return bare_rows(unit, Status.FAILED, "not a chat completion")
        self._has_answered = True
        label, labels = label_in(self._prompt, answer), self._prompt.labels
        if label is None:
            return bare_rows(unit, Status.FAILED, f"not a label: {self._without_key(answer)[:80]!a}")
        chances = np.where(np.array(labels) == label, 1 - _DOUBT, _DOUBT / max(1, len(labels) - 1))
        return [Row(Entry(unit.keys[0], unit.fingerprint), {FEATURES: np.log(chances)[None].astype(np.float32)})]

    def _answer(self, unit: Unit) -> str:
        chat: Any = messages(self._prompt, unit)
        while True:
            options = self._options
            try:
                choice = self._client.chat.completions.create(model=self._model, messages=chat, **options).choices[0]
            except (openai.BadRequestError, openai.UnprocessableEntityError) as error:
                self._options = _without_the_refused(options, error)
                continue
            spent_on_reasoning = not choice.message.content and choice.finish_reason == "length"
            if not (spent_on_reasoning and _ANSWER_TOKENS in options.values()):
                return str(choice.message.content or "")
            self._options = _with_room_to_reason(options)

    def _stop_if_hopeless(self, error: openai.APIStatusError) -> None:
        detail, status = self._described(error), error.status_code
        if status in (401, 403):
            raise InputError(f"The endpoint refused the key ({detail}). Set {KEY} to one it accepts.")
        if status == 404:
            raise InputError(
                f'The endpoint does not know that path or "{self._model}" ({detail}). Check --endpoint and --model.'
            )
        if status == 402 or "insufficient_quota" in (error.code, error.type):
            raise InputError(f"The account has no credit left ({detail}). Add some, and run again to carry on.")
        if status >= 500 or status in (408, 409, 413, 429) or error.code in _ABOUT_ONE_ROW:
            return
        self._refusals += 1
        names_a_fault = error.code or error.param
        if not self._has_answered and (names_a_fault or self._refusals >= _ROWS_BEFORE_GIVING_UP):
            raise InputError(f"The endpoint refuses the request ({detail}). Check --endpoint and --model.")

    def _described(self, error: openai.APIStatusError) -> str:
        """The server's own sentence is left out, since some repeat the key."""
        named = {"code": error.code, "parameter": error.param}
        words = {name: self._without_key(str(value)) for name, value in named.items() if value}
        parts = [f"{name} {word}" for name, word in words.items() if re.fullmatch(r"[\w.\[\]-]{1,60}", word)]
        return ", ".join([f"HTTP {error.status_code}", *parts])

    def _without_key(self, text: str) -> str:
        return text.replace(os.environ[KEY], "[key]") if os.environ.get(KEY) else text


def _without_the_refused(options: Mapping[str, Any], error: openai.APIStatusError) -> Mapping[str, Any]:
    """Raises the error again if it is about something else."""
    about = error.param or error.message
    if "temperature" in options and "temperature" in about:
        return _with_room_to_reason({name: value for name, value in options.items() if name != "temperature"})
    if "max_completion_tokens" in options and "max_completion_tokens" in about:  # a server from before that name
        return {name.replace("_completion", ""): value for name, value in options.items()}
    if _ANSWER_TOKENS in options.values() and "output limit was reached" in error.message:
        return _with_room_to_reason(options)
    raise error


def _with_room_to_reason(options: Mapping[str, Any]) -> Mapping[str, Any]:
    return {name: _REASONING_TOKENS if name.endswith("tokens") else value for name, value in options.items()}
