"""Who speaks when. Speakers are known only in a call that has one on each channel.

In such a call the balance between the channels swings far to one side or the other, and stays there for a turn. In
ordinary stereo it keeps to the middle, or to one side.
"""

from dataclasses import dataclass

import numpy as np

from emocause.extract.transcription.listening import Activity, Span, spans

_SYLLABLE = 8  # frames, a quarter of a second
_ECHO = 10  # frames by which a line's echo may lag the voice
_SPEECH = 0.5  # Silero's own threshold
_LEAD = 3.0  # dB by which a channel must be the louder to count as speaking
_SWING = 16.0  # dB between the balance in one speaker's turns and the other's; allows crosstalk at -8 dB
_LEAST_FRAMES = 15  # half a second, for each speaker
_LEAST_ONE_SIDED = 0.6  # share of the speech; the rest is both at once, or a voice in the middle
_OVER_CROSSTALK = 6.0  # dB by which a speaker who talks over the other must exceed the crosstalk
_RANGE = 25.0  # dB below a speaker's usual level, beyond which a sound is not that speaker
_CANCELLED = 15.0  # dB by which the mix is quieter than a channel, when the other is wired the wrong way round


@dataclass(frozen=True)
class Voice:
    spans: list[Span]
    channel: int | None = None  # None is the mix of all channels
    speaker: str = ""

    @property
    def samples(self) -> int:
        return sum(high - low for low, high in self.spans)


def voices(activity: Activity) -> list[Voice]:
    """One for each channel of a call, else one for all who speak. Empty if nobody does."""
    speech, decibels = activity.speech, activity.decibels
    everyone = Voice(spans(speech[0]))
    if len(speech) > 1:
        call = _call(speech[1:], decibels[1:])
        if call and all(voice.spans for voice in call):
            return call
        mix, left, _ = np.percentile(decibels, 95, axis=1)
        if mix < left - _CANCELLED:
            everyone = Voice(spans(speech[1]), channel=0)
    return [everyone] if everyone.spans else []


def _call(speech: np.ndarray, decibels: np.ndarray) -> list[Voice]:
    """Both are [2, frames]. Empty unless each channel has a speaker of its own."""
    levels = _peaks(decibels, _SYLLABLE)
    lead = levels - levels[::-1]
    talking = speech > _SPEECH
    turns = talking & (lead > _LEAD)
    if turns.sum(1).min() < _LEAST_FRAMES or turns.sum() < _LEAST_ONE_SIDED * talking.any(0).sum():
        return []
    usual_lead = [np.median(lead[channel, turns[channel]]) for channel in (0, 1)]
    if sum(usual_lead) < _SWING:
        return []
    echoing = _peaks(decibels, _SYLLABLE + _ECHO)
    found = []
    for channel, other in ((0, 1), (1, 0)):
        crosstalk = echoing[other] - usual_lead[other]
        faintest = np.median(levels[channel, turns[channel]]) - _RANGE
        own = levels[channel] > np.maximum(crosstalk + _OVER_CROSSTALK, faintest)
        found.append(Voice(spans(speech[channel] * own), channel, f"Channel {channel + 1}"))
    return found


def _peaks(decibels: np.ndarray, before: int) -> np.ndarray:
    """For each frame, the highest level from `before` frames earlier to a syllable later."""
    padded = np.pad(decibels, ((0, 0), (before, _SYLLABLE)), "edge")
    return np.lib.stride_tricks.sliding_window_view(padded, before + 1 + _SYLLABLE, axis=1).max(2)
