"""Passages to timed words. Whisper hears a window of 30 s from each passage at once, until all are read."""

import itertools
import math
from collections.abc import Callable, Sequence

import numpy as np
import torch

from emocause.data.storage.preprocessing import SAMPLE_RATE
from emocause.extract.transcription.decoder import Decoding
from emocause.extract.transcription.model import FRAME, WINDOW, Model
from emocause.extract.transcription.passages import Passage
from emocause.extract.transcription.search import TEMPERATURES, Reading, search
from emocause.extract.transcription.sentences import Word
from emocause.extract.transcription.timing import end_frames
from emocause.extract.transcription.words import words_of

_SILENT = 0.6  # Whisper's own chance that there is no speech, above which an improbable reading is dropped


@torch.inference_mode()
def words_in(passages: Sequence[Passage], model: Model, report: Callable[[float], None]) -> list[list[Word]]:
    """Each passage's, on the recording's clock. `report` is told now and then which share is done."""
    sounds = [passage.samples() for passage in passages]
    words: list[list[Word]] = [[] for _ in passages]
    reached = [0] * len(passages)
    total = sum(map(len, sounds))
    with model.runtime.kernels():
        while unread := [at for at, passage in enumerate(passages) if reached[at] < passage.speech_ends]:
            windows = [sounds[at][reached[at] : reached[at] + WINDOW] for at in unread]
            states = []
            for count, window in enumerate(windows, 1):
                states.append(model.states(window))
                report((sum(reached) + sum(map(len, windows[:count])) / 2) / total)  # encoding is half of the work
            readings = _read(states, [len(window) / SAMPLE_RATE for window in windows], model)
            for at, window, reading in zip(unread, windows, readings):
                found, length = _finished_lines(reading, reached[at], len(window), model)
                words[at] += found
                reached[at] += length
    return [passage.place(own) for passage, own in zip(passages, words)]


def _read(states: Sequence[torch.Tensor], seconds: Sequence[float], model: Model) -> list[Reading]:
    memories, windows, rules = model.decoder.memories(states), list(range(len(states))), model.rules
    logits, _ = Decoding(model.decoder, memories, windows).step([rules.start] * len(windows))
    prompts = [[rules.start, *prompt] for prompt in model.languages.prompts(logits, seconds)]
    seems_silent = logits.softmax(1)[:, rules.no_speech] > _SILENT
    readings: dict[int, Reading] = {}
    for temperature in TEMPERATURES:
        decoding = Decoding(model.decoder, memories, windows)
        readings |= search(decoding, [prompts[window] for window in windows], rules, temperature)
        readings |= {at: Reading() for at in windows if readings[at].is_improbable and seems_silent[at]}
        windows = [at for at in windows if readings[at].is_improbable or readings[at].loops]
        if not windows:
            break
    return list(readings.values())


def _finished_lines(reading: Reading, start: int, length: int, model: Model) -> tuple[list[Word], int]:
    """Their words, and the samples that they cover. A line that the window cuts off is left to the next window."""
    if not reading.tokens:
        return [], length
    tokens, rules = reading.tokens, model.rules
    ends = end_frames(torch.stack(reading.attention)[..., : math.ceil(length / FRAME)])
    timed = list(zip(tokens, ((start + ends * FRAME) / SAMPLE_RATE).tolist()))
    is_time = np.array(tokens) >= rules.first_time
    bounds = [0, *(np.flatnonzero(is_time[:-1] & is_time[1:]) + 1)]
    if len(bounds) == 1 or is_time[-2:].tolist() == [False, True]:
        bounds.append(len(tokens))
    else:
        length = min(length, (tokens[bounds[-1] - 1] - rules.first_time) * FRAME)
    words = []
    for first, last in itertools.pairwise(bounds):
        begins = (start + (tokens[first] - rules.first_time) * FRAME) / SAMPLE_RATE
        words += words_of([(token, end) for token, end in timed[first:last] if token < rules.end], begins, model.spell)
    return words, length
