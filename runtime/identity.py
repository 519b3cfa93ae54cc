"""Hashes of a user's own classes and settings, so that saved work is not taken for that of an edited version."""

import inspect
from collections.abc import Mapping
from dataclasses import is_dataclass
from functools import cached_property

import joblib

from emocause.runtime.errors import InputError, brief
from emocause.runtime.files import digest

_OF_PYTHON = ("__module__", "__firstlineno__")  # which change with the cell that a class is typed in


def code_digest(subclass: type, base: type, *more: object) -> str:
    """Of the source of `subclass` and of its ancestors below `base`. What they call elsewhere is not covered."""
    classes = [parent for parent in subclass.__mro__ if issubclass(parent, base) and parent is not base]
    return digest([_source(parent) for parent in classes], *more)


def _source(cls: type) -> object:
    try:
        return inspect.getsource(cls)
    except OSError, TypeError:  # typed at a prompt or in a notebook, where only the compiled methods are kept
        parts = {name: _compiled(value) for name, value in vars(cls).items() if name not in _OF_PYTHON}
        return cls.__name__, [(name, part) for name, part in parts.items() if part is not None]


def _compiled(value: object) -> object:
    """What a method does, or an attribute that is a setting. Others may be state, which changes with use."""
    if isinstance(value, property):
        return _compiled(value.fget)
    if isinstance(value, cached_property):
        return _compiled(value.func)
    if hasattr(value, "__wrapped__"):  # by a decorator, `staticmethod` and `classmethod` among them
        return _compiled(value.__wrapped__)
    if inspect.isfunction(value):
        return _compiled((value.__code__, value.__defaults__, tuple((value.__kwdefaults__ or {}).items())))
    if inspect.iscode(value):
        return value.co_code, value.co_names, _compiled(value.co_consts)
    if isinstance(value, tuple):
        return [_compiled(item) for item in value]
    if isinstance(value, frozenset):
        return sorted(map(repr, value))
    if is_dataclass(value) and not isinstance(value, type):
        return _compiled(tuple(vars(value).items()))
    return repr(value) if isinstance(value, str | bytes | int | float) else None


def settings_digest(attributes: Mapping[str, object]) -> str:
    try:
        return joblib.hash(dict(attributes))
    except Exception as error:  # whatever an attribute's own pickling raises
        raise InputError(
            f"The encoder's attributes cannot be hashed ({brief(error)}). Keep only settings there until `load`."
        ) from None
