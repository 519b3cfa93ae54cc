"""Any OpenAI-compatible endpoint. Neither its address nor the key is stored or logged."""

import os
from collections.abc import Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from itertools import islice

import numpy as np

from emocause.data.storage.recipe import Recipe, Unit
from emocause.data.storage.store import Entry, Row, Status, bare_rows
from emocause.extract.labellers.prompts import Prompt
from emocause.runtime.errors import InputError

try:
    import openai
except ImportError:
    raise InputError('--endpoint needs the openai package. In the checkout, run: pip install ".[llm]"') from None

KEY = "OPENAI_API_KEY"
_DOUBT = 0.05  # the probability left for the other labels, since an answer comes with none
_TIMEOUT = 120.0


def ask_all(units: Sequence[Unit], recipe: Recipe, url: str, workers: int) -> Generator[list[Row], None, None]:
    """Rows as they are answered. An error that every request would meet stops the run."""
    waiting = iter(units)
    running: set[Future[list[Row]]] = set()
    # The client insists on a key, and a local server needs none.
    client = openai.OpenAI(base_url=url, api_key=os.environ.get(KEY) or "none", timeout=_TIMEOUT)
    with client, ThreadPoolExecutor(workers) as pool:
        while running := running | {
            pool.submit(_ask, client, recipe, u) for u in islice(waiting, workers - len(running))
        }:
            finished, running = wait(running, return_when=FIRST_COMPLETED)
            for future in sorted(finished, key=lambda future: future.exception() is not None):
                yield future.result()


def _ask(client: openai.OpenAI, recipe: Recipe, unit: Unit) -> list[Row]:
    """The server's own error messages are left out, since some repeat the key."""
    prompt = Prompt.of(recipe)
    try:
        reply = client.chat.completions.create(
            model=recipe.encoder,
            messages=prompt.messages(unit),  # type: ignore[arg-type]
            temperature=0,
            max_tokens=16,
        )
        answer = reply.choices[0].message.content or ""
    except (openai.AuthenticationError, openai.PermissionDeniedError) as error:
        raise InputError(
            f"The endpoint refused the key (HTTP {error.status_code}). Set {KEY} to one it accepts."
        ) from None
    except openai.NotFoundError:
        raise InputError(
            f'The endpoint does not know that path or "{recipe.encoder}". Check --endpoint and --model.'
        ) from None
    except openai.APIStatusError as error:
        return bare_rows(unit, Status.FAILED, f"HTTP {error.status_code}")
    except openai.APITimeoutError:
        return bare_rows(unit, Status.FAILED, "timed out")
    except openai.APIConnectionError:
        raise InputError("Could not connect to the endpoint. Check --endpoint, and run again to carry on.") from None
    except (openai.APIError, AttributeError, IndexError, TypeError, ValueError):
        return bare_rows(unit, Status.FAILED, "not a chat completion")
    label = prompt.parse(str(answer))
    if label is None:
        return bare_rows(unit, Status.FAILED, f"not a label: {str(answer).replace(client.api_key, '[key]')[:80]!a}")
    chances = np.where(np.array(prompt.labels) == label, 1 - _DOUBT, _DOUBT / max(1, len(prompt.labels) - 1))
    return [Row(Entry(unit.keys[0], unit.fingerprint), {"features": np.log(chances)[None].astype(np.float32)})]
