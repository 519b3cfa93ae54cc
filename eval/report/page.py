"""Filling the templates. Users' text is escaped, and never reaches a script or a style."""

from collections.abc import Sequence
from typing import Any

import jinja2

from emocause.data.own_output import GENERATOR
from emocause.eval.summary.text import listed_counts, speaker_name

_HUES = {"anger": 2, "disgust": 100, "fear": 280, "joy": 42, "sadness": 215, "surprise": 175}
_GOLDEN_ANGLE = 137  # degrees; keeps any number of other hues apart


def render(template: str, emotions: Sequence[str], **values: Any) -> str:
    hues = {name: _HUES.get(name, (320 + _GOLDEN_ANGLE * at) % 360) for at, name in enumerate(emotions)}
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("emocause.eval.report"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.globals.update(hues=hues, generator=GENERATOR)
    environment.filters.update(
        anchor=_anchor, clock=_clock, counts=listed_counts, percent=_percent, speaker=speaker_name
    )
    return environment.get_template(template).render(values)


def _anchor(place: tuple[int, int]) -> str:
    conversation, line = place
    return f"c{conversation + 1}-{line + 1}"


def _clock(seconds: float) -> str:
    minutes, second = divmod(int(seconds), 60)
    hours, minute = divmod(minutes, 60)
    return f"{hours}:{minute:02}:{second:02}" if hours else f"{minute}:{second:02}"


def _percent(share: float) -> str:
    return f"{share:.0%}"
