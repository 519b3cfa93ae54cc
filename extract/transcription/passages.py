"""A voice's speech with the silences cut out, about half a minute at a time.

Whisper invents words for silence and music, so it never hears them. Nor does memory grow with the recording.
"""

import bisect
import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from emocause.data.storage.preprocessing import SAMPLE_RATE
from emocause.extract.media.audio import Soundtrack
from emocause.extract.transcription.listening import Span
from emocause.extract.transcription.sentences import Word
from emocause.extract.transcription.voices import Voice

PASSAGE_SECONDS = 28  # Whisper hears 30 at once, but leaves a line near their end unread
_JOINT = SAMPLE_RATE * 4 // 10  # of silence between spans, so that Whisper still hears a pause
_TAIL = SAMPLE_RATE // 4  # of a span: its padding, and too little before that to hold a word
_SHORTEST_WORD = 0.02  # seconds
_WORTH_ASKING_AGAIN = SAMPLE_RATE  # a shorter span without words is more likely a laugh or a cough


@dataclass(frozen=True)
class Passage:
    pieces: Mapping[Span, np.ndarray]  # in order of time

    @property
    def seconds(self) -> float:
        """Of speech."""
        return sum(map(len, self.pieces.values())) / SAMPLE_RATE

    @property
    def length(self) -> int:
        """Of its `samples`."""
        return _bounds(self.pieces)[-1]

    @property
    def speech_ends(self) -> int:
        """The sample after which there is nothing to read."""
        return self.length - _JOINT - _TAIL

    def samples(self) -> np.ndarray:
        """The pieces, each followed by a joint."""
        return np.concatenate([np.pad(piece, (0, _JOINT)) for piece in self.pieces.values()])

    def place(self, words: Sequence[Word]) -> list[Word]:
        """From the passage's clock to the recording's. Each word goes into one span."""
        spans = list(self.pieces)
        starts = _bounds(spans)[:-1]
        latest_start = self.speech_ends / SAMPLE_RATE
        placed = []
        for word in words:
            if word.opens_line and word.start > latest_start:  # Whisper reads nothing as "you"
                break
            # Whisper's times for the ends of words are the good ones: a start takes in the pause before it.
            at = max(0, bisect.bisect(starts, word.end * SAMPLE_RATE - _JOINT // 4) - 1)
            low, high = (position / SAMPLE_RATE for position in spans[at])
            shift = low - starts[at] / SAMPLE_RATE
            start = min(max(word.start + shift, low), high - _SHORTEST_WORD)
            end = min(max(word.end + shift, start + _SHORTEST_WORD), high)
            placed.append(replace(word, start=start, end=end))
        return placed

    def skipped(self, placed: Sequence[Word]) -> Passage:
        """The speech that got no words."""
        middles = [(word.start + word.end) / 2 * SAMPLE_RATE for word in placed]
        long_enough = [(low, high) for low, high in self.pieces if high - low >= _WORTH_ASKING_AGAIN]
        wordless = [(low, high) for low, high in long_enough if not any(low <= middle <= high for middle in middles)]
        return Passage({span: self.pieces[span] for span in wordless})


def passages(recording: Path, voice: Voice) -> Iterator[Passage]:
    with closing(Soundtrack(str(recording), "mono" if voice.channel is None else "stereo")) as track:
        for group in _grouped(voice.spans):
            pieces = {}
            for span in group:
                track.advance(*span)
                pieces[span] = track.samples(*span)[voice.channel or 0]
            yield Passage(pieces)


def _grouped(spans: Sequence[Span]) -> Iterator[Sequence[Span]]:
    """A passage ends at the longest pause of its last third, which is seldom inside a sentence."""
    ends, longest = _bounds(spans)[1:], PASSAGE_SECONDS * SAMPLE_RATE
    first, done = 0, 0
    while ends[-1] - done > longest and first < len(spans) - 1:
        earliest = bisect.bisect(ends, done + longest * 2 // 3)
        latest = max(first + 1, bisect.bisect(ends, done + longest))
        cuts = range(min(earliest + 1, latest), latest + 1)
        cut = max(cuts, key=lambda at: spans[at][0] - spans[at - 1][1])
        yield spans[first:cut]
        first, done = cut, ends[cut - 1]
    yield spans[first:]


def _bounds(spans: Iterable[Span]) -> list[int]:
    """The sample at which each would start if they were joined, and last their length."""
    return [0, *itertools.accumulate(high - low + _JOINT for low, high in spans)]
