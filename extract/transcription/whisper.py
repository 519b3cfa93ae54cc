"""Passages to timed words. Whisper hears a window of 30 s from each passage at once, until all are read."""

import heapq
import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
import torch

from emocause.data.storage.preprocessing import SAMPLE_RATE
from emocause.extract.transcription.decoder import Decoding
from emocause.extract.transcription.languages import Prompt
from emocause.extract.transcription.listening import Span
from emocause.extract.transcription.model import STEP, WINDOW, Model
from emocause.extract.transcription.passages import Passage
from emocause.extract.transcription.search import Reading, read
from emocause.extract.transcription.sentences import Word
from emocause.extract.transcription.timing import end_frames
from emocause.extract.transcription.words import words_of

_FAINTEST = 1e-4  # peak below which sound is not raised any further


@dataclass
class _Task:
    passage: Passage
    prompt: Prompt | None = None  # which its first window settles
    reached: int = 0  # samples
    words: list[Word] = field(default_factory=list)

    def window(self) -> np.ndarray:
        """The next. What Whisper hears depends on the level, so each passage is brought to the same."""
        samples = self.passage.samples()
        return samples[self.reached : self.reached + WINDOW] / max(float(np.abs(samples).max()), _FAINTEST)


@torch.inference_mode()
def words_in(passages: Sequence[Passage], model: Model, report: Callable[[float], None]) -> list[Word]:
    """On the recording's clock. `report` is told now and then which share is done."""
    tasks = [_Task(passage) for passage in passages]
    with model.runtime.kernels():
        _work_through(tasks, model, report)
        words = [word for task in tasks for word in task.words]
        again = _skipped(tasks) if words else []
        _work_through(again, model, lambda share: None)
    return list(heapq.merge(words, *(task.words for task in again), key=lambda word: word.start))


def _skipped(tasks: Sequence[_Task]) -> list[_Task]:
    """Whisper sometimes passes over a sentence, above all one that was just said. Those, joined by language."""
    by_prompt: dict[Prompt | None, dict[Span, np.ndarray]] = defaultdict(dict)
    for task in tasks:
        by_prompt[task.prompt] |= task.passage.skipped(task.words).pieces
    return [_Task(Passage(pieces), prompt) for prompt, pieces in by_prompt.items() if pieces]


def _work_through(tasks: Sequence[_Task], model: Model, report: Callable[[float], None]) -> None:
    unread, total = tasks, sum(task.passage.length for task in tasks)
    while unread:
        windows, states, done = [task.window() for task in unread], [], sum(task.reached for task in tasks)
        for window in windows:
            states.append(model.states(window))
            done += len(window) // 2  # encoding is about half of the work
            report(done / total)
        for task, window, reading in zip(unread, windows, _readings(unread, windows, states, model)):
            found, length = _finished_lines(reading, task.reached, len(window), model)
            task.words += task.passage.place(found)
            task.reached += length
        unread = [task for task in unread if task.reached < task.passage.speech_ends]


def _readings(
    tasks: Sequence[_Task], windows: Sequence[np.ndarray], states: Sequence[torch.Tensor], model: Model
) -> list[Reading]:
    memories = model.decoder.memories(states)
    prompts = [task.prompt for task in tasks if task.prompt is not None]
    if not prompts:
        logits, _ = Decoding(model.decoder, memories, range(len(tasks))).step([model.rules.start] * len(tasks))
        prompts = model.languages.prompts(logits, [len(window) / SAMPLE_RATE for window in windows])
        for task, prompt in zip(tasks, prompts):
            task.prompt = prompt
    return read(model.decoder, memories, prompts, model.rules)


def _finished_lines(reading: Reading, start: int, length: int, model: Model) -> tuple[list[Word], int]:
    """Their words, and the samples that they cover. A line that the window cuts off is left to the next window."""
    if not reading.tokens:
        return [], length
    tokens, rules = reading.tokens, model.rules
    ends = end_frames(torch.stack(reading.attention)[..., : math.ceil(length / STEP)])
    timed = list(zip(tokens, ((start + ends * STEP) / SAMPLE_RATE).tolist()))
    is_time = np.array(tokens) >= rules.first_time
    bounds = [0, *(np.flatnonzero(is_time[:-1] & is_time[1:]) + 1)]
    if len(bounds) == 1 or is_time[-2:].tolist() == [False, True]:
        bounds.append(len(tokens))
    else:
        length = min(length, (tokens[bounds[-1] - 1] - rules.first_time) * STEP)
    words = []
    for first, last in itertools.pairwise(bounds):
        begins = (start + (tokens[first] - rules.first_time) * STEP) / SAMPLE_RATE
        words += words_of([(token, end) for token, end in timed[first:last] if token < rules.end], begins, model.spell)
    return words, length
