"""Hashes of a user's own classes and settings, so that saved work is not taken for that of an edited version."""

import inspect
from collections.abc import Mapping

import joblib

from emocause.runtime.errors import InputError, brief
from emocause.runtime.files import digest

_OF_PYTHON = ("__module__", "__firstlineno__", "_abc_impl")  # what it adds to a class, and may change by itself


def code_digest(subclass: type, base: type, *more: object) -> str:
    """Of the source of `subclass` and of its ancestors below `base`. What they call elsewhere is not covered."""
    classes = [parent for parent in subclass.__mro__ if issubclass(parent, base) and parent is not base]
    return digest([_source(parent) for parent in classes], *more)


def _source(cls: type) -> object:
    try:
        return inspect.getsource(cls)
    except (OSError, TypeError):  # typed at a prompt or in a notebook, where only the compiled methods are kept
        return cls.__name__, [(name, _compiled(value)) for name, value in vars(cls).items() if name not in _OF_PYTHON]


def _compiled(value: object) -> object:
    """What a method or a class's attribute does or is, with nothing that changes from one run to the next."""
    if isinstance(value, staticmethod | classmethod):
        return _compiled(value.__func__)
    if isinstance(value, property):
        return _compiled(value.fget)
    if inspect.isfunction(value):
        return _compiled(value.__code__), _compiled(value.__defaults__), _compiled(value.__kwdefaults__)
    if inspect.iscode(value):
        return value.co_code, value.co_names, [_compiled(constant) for constant in value.co_consts]
    try:
        return joblib.hash(value)
    except Exception:  # whatever its own pickling raises
        return type(value).__name__


def settings_digest(attributes: Mapping[str, object]) -> str:
    try:
        return joblib.hash(dict(attributes))
    except Exception as error:  # whatever an attribute's own pickling raises
        raise InputError(
            f"The encoder's attributes cannot be hashed ({brief(error)}). Keep only settings there until `load`."
        ) from None
