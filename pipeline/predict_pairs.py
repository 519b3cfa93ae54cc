"""`predict-pairs`: a model applied to an index, a corpus file, or conversations in memory."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Unpack

from emocause.data.corpus import Conversation, Utterance, describe_choice, rows, select
from emocause.data.language import refuse_other_languages
from emocause.data.readers import ReadOptions
from emocause.data.readers.source import clean
from emocause.extract.encoders.base import Encoder
from emocause.extract.outcome import MAX_FAILURES
from emocause.pipeline.model_inputs import ModelInputs
from emocause.pipeline.named_index import named_index
from emocause.pipeline.recordings import read_or_transcribe
from emocause.runtime.arguments import Places
from emocause.runtime.devices import Runtime, runtimes
from emocause.runtime.errors import InputError
from emocause.train.model_folder import load_model
from emocause.train.systems.base import System

log = logging.getLogger("emocause")
READY = Path(__file__).parent / "ready"
type GivenTurn = tuple[str, str] | Mapping[str, str] | Utterance


class Predictor:
    """A fitted model. Its encoders load when they are first needed, and stay loaded.

    A model that was fitted with a `System` or `Encoder`s of your own must be given them again.
    """

    def __init__(
        self,
        folder: str | Path | None = None,
        device: str = "auto",
        precision: str = "auto",
        *,
        system: type[System] | None = None,
        encoders: Sequence[Encoder] = (),
    ) -> None:
        devices = runtimes(device, precision)
        if folder is None:
            devices = [_for_a_quick_start(runtime) for runtime in devices]
        self._device, self._precision, self._is_ready_model = device, precision, folder is None
        self.model = load_model(Path(folder or READY), devices[0].device, system)
        self._inputs = ModelInputs(self.model.description.recipes, devices, encoders)

    def predict(self, turns: Iterable[GivenTurn]) -> Conversation:
        """One conversation, as (speaker, text) or {"speaker": …, "text": …}. The ids are "1", "2" and so on."""
        if isinstance(turns, str | Mapping):
            raise InputError("Expected a list of (speaker, text). For a file, call predict_file.")
        conversation = Conversation("test", "1", tuple(_utterance(at, turn) for at, turn in enumerate(turns, 1)))
        if not any(utterance.text for utterance in conversation.utterances):
            raise InputError("The conversation has no text.")
        self._check_language([conversation])
        return self.model.predict([conversation], self._inputs.encoded([conversation]))[0]

    def predict_file(
        self,
        source: str | Path,
        split: str | None = None,
        *,
        media: Places = (),
        given_emotions: bool = False,
        transcripts: str | Path = ".",
        max_failures: float = MAX_FAILURES,
        **reading: Unpack[ReadOptions],
    ) -> list[Conversation]:
        """`source` is an index with its stores, or a corpus, which is encoded by the model's own recipes.

        With `given_emotions`, the emotions that `source` has are kept, and only their causes are found. A recording
        is transcribed first, into the folder `transcripts`.
        """
        index = named_index(source, reading, media)
        if index:
            every = list(index.conversations)
        else:
            every = read_or_transcribe(source, Path(transcripts), self._device, self._precision, **reading)
        conversations = _chosen(every, split, source)
        self._check_language(conversations)
        if given_emotions:
            self._check_causes_can_be_given(conversations, source)
        if index:
            stores = self._inputs.stored(index, conversations)
        else:
            conversations = self._inputs.with_media(conversations, media)
            stores = self._inputs.encoded(conversations, max_failures)
        return self.model.predict(conversations, stores, given_emotions)

    def _check_language(self, conversations: Sequence[Conversation]) -> None:
        """Only of the ready model is it known what it has learned."""
        if self._is_ready_model:
            refuse_other_languages(conversations)

    def _check_causes_can_be_given(self, conversations: Sequence[Conversation], source: object) -> None:
        if self.model.description.thresholds is None:
            raise InputError("The model was trained without causes, so it cannot find any. Leave out --given-emotions.")
        if not any(u.emotion for _, u in rows(conversations)):
            raise InputError(
                f'{source} has no emotions to find causes for. Add an "emotion" column, or leave out --given-emotions.'
            )


def _for_a_quick_start(runtime: Runtime) -> Runtime:
    """With bf16, a chat is too short to repay the start of int8."""
    return replace(runtime, prefers_int8=runtime.prefers_int8 and runtime.precision != "bf16", keeps_weights=True)


def _utterance(number: int, turn: GivenTurn) -> Utterance:
    if isinstance(turn, Utterance):
        turn = turn.speaker, turn.text
    elif isinstance(turn, Mapping) and turn.keys() & {"text", "content"}:
        turn = turn.get("speaker", turn.get("role", "")), turn.get("text", turn.get("content", ""))
    if not (isinstance(turn, tuple | list) and len(turn) == 2):
        raise InputError(f'Turn {number} is neither (speaker, text) nor {{"speaker": …, "text": …}}.')
    try:
        return Utterance(str(number), clean(turn[0]), clean(turn[1]))
    except ValueError as error:
        raise InputError(f"Turn {number}: {error}") from None


def _chosen(conversations: Sequence[Conversation], split: str | None, source: object) -> list[Conversation]:
    """With no split named, a corpus that has labels to learn from gives its test split, and any other all of itself."""
    if split:
        chosen = select(conversations, [split], source)
    elif any(u.emotion for c in conversations if c.split != "test" for u in c.utterances):
        chosen = select(conversations, [], source)
    else:
        chosen = list(conversations)
    log.info("Predicting %s.", describe_choice(chosen, conversations))
    return chosen
