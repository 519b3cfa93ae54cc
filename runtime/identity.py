"""Hashes of a user's own classes and settings, so that saved work is not taken for that of an edited version."""

import inspect
from collections.abc import Mapping

import joblib

from emocause.runtime.errors import InputError, brief
from emocause.runtime.files import digest


def code_digest(subclass: type, base: type, *more: object) -> str:
    """Of the source of `subclass` and of its ancestors below `base`. What they call elsewhere is not covered."""
    classes = [parent for parent in subclass.__mro__ if issubclass(parent, base) and parent is not base]
    return digest([_source(parent) for parent in classes], *more)


def _source(cls: type) -> object:
    try:
        return inspect.getsource(cls)
    except (OSError, TypeError):  # typed at a prompt or in a notebook, where only the compiled methods are kept
        codes = {name: value.__code__ for name, value in vars(cls).items() if inspect.isfunction(value)}
        constants = {name: [c for c in code.co_consts if not inspect.iscode(c)] for name, code in codes.items()}
        return cls.__name__, constants, [(code.co_code, code.co_names) for code in codes.values()]


def settings_digest(attributes: Mapping[str, object]) -> str:
    try:
        return joblib.hash(dict(attributes))
    except Exception as error:  # whatever an attribute's own pickling raises
        raise InputError(
            f"The encoder's attributes cannot be hashed ({brief(error)}). Keep only settings there until `load`."
        ) from None
