"""A system's settings, and changing them by name."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, Self, Union, get_args, get_origin, get_type_hints

from emocause.runtime.errors import InputError
from emocause.train.loop import Schedule

_WORDS = {"true": True, "yes": True, "false": False, "no": False, "none": None}


@dataclass(frozen=True)
class Settings:
    """What every system has. Subclass it to add fields, or to give these other defaults."""

    learning_rate: float = 1e-3
    batch_size: int = 32  # in conversations
    weight_decay: float = 0.01
    warm_up: float | None = 0.1  # the share of the steps; None keeps the rate constant
    epochs: int | None = None  # for every stage; None leaves each its own

    def schedule(self, epochs: int, min_steps: int = 0) -> Schedule:
        """For a stage that usually takes `epochs`, or more on a corpus so small that they are under `min_steps`."""
        own = Schedule(epochs, self.learning_rate, self.batch_size, self.weight_decay, self.warm_up, min_steps)
        return own if self.epochs is None else replace(own, epochs=self.epochs, min_steps=0)

    @classmethod
    def names(cls) -> list[str]:
        return [field.name for field in fields(cls)]

    def changed(self, values: Mapping[str, Any]) -> Self:
        """A value may be text, as it comes from --set."""
        types = get_type_hints(type(self))
        for name in values:
            if name not in self.names():
                known = ", ".join(f"{known}={getattr(self, known)}" for known in self.names())
                raise InputError(f'There is no setting "{name}". The settings, with their defaults, are: {known}.')
        changes = {name: value for name, value in values.items() if value != getattr(self, name)}
        return replace(self, **{name: _checked(name, value, types[name]) for name, value in changes.items()})

    def check_saveable(self) -> None:
        for name in self.names():
            try:
                json.dumps(getattr(self, name))
            except TypeError:
                raise InputError(f"{name} cannot be saved. Make it a number, a string or a tuple.") from None


def _checked(name: str, given: Any, declared: Any) -> Any:
    if isinstance(given, list) and get_origin(declared) is not list:  # JSON has no tuples
        return tuple(given)
    allowed = get_args(declared) if get_origin(declared) is Union else (declared,)
    if not set(allowed) <= {int, float, bool, type(None)}:
        return given
    value = _parsed(given) if isinstance(given, str) else given
    if type(value) is int and float in allowed:
        value = float(value)
    if not isinstance(value, allowed) or (isinstance(value, bool) and bool not in allowed):
        kinds = {int: "a whole number", float: "a number", bool: "true or false", type(None): "none"}
        raise InputError(f'{name} must be {" or ".join(kinds[kind] for kind in allowed)}, not "{given}".')
    if type(value) in (int, float) and (problem := _out_of_range(name, value)):
        raise InputError(f"{name} must be {problem}, not {given}.")
    return value


def _parsed(text: str) -> Any:
    for number in (int, float):
        try:
            return number(text)
        except ValueError:
            continue
    return _WORDS.get(text.strip().lower(), text)


def _out_of_range(name: str, value: float) -> str | None:
    """A setting's name says what it measures."""
    if name.endswith("dropout"):
        return None if 0 <= value < 0.998 else "at least 0 and below 1"
    if name.endswith(("share", "warm_up")):
        return None if 0 <= value <= 1 else "from 0 to 1"
    if name.endswith(("learning_rate", "size", "width", "epochs", "members", "heads")):
        return None if 0 < value < math.inf else "above 0"
    if name.endswith(("weight", "decay", "layers")):
        return None if 0 <= value < math.inf else "0 or more"
    return None if math.isfinite(value) else "finite"
