"""Choosing each window's tokens, by Whisper's rules. A line of text stands between two tokens that tell its times."""

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from torch import Tensor

from emocause.extract.transcription.decoder import Decoder, Decoding
from emocause.extract.transcription.languages import Prompt
from emocause.extract.transcription.memory import Memory

# A window that loops or is improbable is sampled again, and the last try stands. Up to the usual temperature of 1,
# and with the usual 1.35 for loops, someone who really says a thing three times comes out garbled.
TEMPERATURES = (0.0, 0.3, 0.6)
MOST_COMPRESSIBLE = 4.0
_LEAST_LOG_PROBABILITY = -1.0  # of the mean token
_SILENT = 0.6  # Whisper's own chance that there is no speech, above which an improbable reading is dropped


@dataclass
class Reading:
    """Of one window, without its prompt and its end."""

    tokens: list[int] = field(default_factory=list)
    attention: list[Tensor] = field(default_factory=list)  # for each token, [timing heads, frames]
    log_probability: float = 0.0
    chance_of_silence: float = 0.0

    @property
    def is_improbable(self) -> bool:
        return self.log_probability / (len(self.tokens) + 1) < _LEAST_LOG_PROBABILITY

    @property
    def loops(self) -> bool:
        packed = np.array(self.tokens, "<u2").tobytes()
        return len(packed) > MOST_COMPRESSIBLE * len(zlib.compress(packed))


class Rules:
    """The vocabulary has the text first, then the end, then languages and tasks, and last the times."""

    def __init__(self, settings: Mapping[str, Any]) -> None:
        """From generation_config.json."""
        self.start, self.end = settings["decoder_start_token_id"], int(np.min(settings["eos_token_id"]))
        no_times = settings["no_timestamps_token_id"]
        self.no_speech, self.first_time = no_times - 1, no_times + 1
        self._never = np.array([no_times, *(settings.get("suppress_tokens") or ())])
        self._latest_start = settings.get("max_initial_timestamp_index")

    def apply(self, logits: np.ndarray, tokens: Sequence[int]) -> None:
        """In place, rules out what may not follow these tokens."""
        logits[self._never] = -np.inf
        others, times = logits[: self.first_time], logits[self.first_time :]
        told = [token - self.first_time for token in tokens if token >= self.first_time]
        if not tokens:
            others[:] = -np.inf
            if self._latest_start is not None:
                times[self._latest_start + 1 :] = -np.inf
        elif tokens[-1] < self.first_time:  # within a line
            times[: told[-1] + 1] = -np.inf
        elif len(tokens) == 1 or tokens[-2] >= self.first_time:  # a line has started
            times[:] = -np.inf
        else:  # a line has ended
            others[: self.end] = times[: told[-1]] = -np.inf
        if _log_of_total(times) > others.max():
            others[:] = -np.inf


def read(decoder: Decoder, memories: Sequence[Memory], prompts: Sequence[Prompt], rules: Rules) -> list[Reading]:
    """Each window's, given its prompt."""
    readings: dict[int, Reading] = {}
    windows = list(range(len(prompts)))
    for temperature in TEMPERATURES:
        decoding = Decoding(decoder, memories, windows)
        for window, reading in search(decoding, [prompts[at] for at in windows], rules, temperature).items():
            readings[window] = Reading() if reading.is_improbable and reading.chance_of_silence > _SILENT else reading
        windows = [at for at in windows if readings[at].is_improbable or readings[at].loops]
        if not windows:
            break
    return list(readings.values())


def search(decoding: Decoding, prompts: Sequence[Prompt], rules: Rules, temperature: float) -> dict[int, Reading]:
    """One try, by window. The prompts are of one length."""
    logits, _ = decoding.step([rules.start] * len(prompts))
    silent = logits.softmax(1)[:, rules.no_speech].tolist()
    readings = {window: Reading(chance_of_silence=chance) for window, chance in zip(decoding.windows, silent)}
    dice = {window: np.random.default_rng(0) for window in decoding.windows}
    for tokens in zip(*prompts):
        logits, _ = decoding.step(tokens)
    while not decoding.is_full:
        chosen = {}
        for window, row in zip(decoding.windows, logits.numpy()):
            rules.apply(row, readings[window].tokens)
            token = int((row + temperature * dice[window].gumbel(size=len(row)) if temperature else row).argmax())
            readings[window].log_probability += row[token] - _log_of_total(row)
            if token != rules.end:
                chosen[window] = token
        if not chosen:
            break
        decoding.keep(list(chosen))
        logits, attention = decoding.step(list(chosen.values()))
        for (window, token), own in zip(chosen.items(), attention):
            readings[window].tokens.append(token)
            readings[window].attention.append(own)
    return readings


def _log_of_total(logits: np.ndarray) -> float:
    largest = float(logits.max())
    return largest + float(np.log(np.exp(logits - largest).sum())) if largest > -np.inf else largest
