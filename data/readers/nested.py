"""JSON whose utterances stand in lists inside other objects, laid out as the flat rows of a table."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

type Item = tuple[str, Any]
"""Where it stands in the file, and its value."""

_IDS = ("conversation_id", "dialogue_id", "dialog_id", "ticket_id", "id")
_LISTS = ("turns", "utterances", "messages", "dialogue", "dialog")
_NAMES = ("name", "display_name", "username", "role", "id")  # of a person who is given as an object


def flat(items: Sequence[Item], are_columns: Callable[[list[str]], bool]) -> list[Item]:
    """`are_columns` tells whether some keys are those of utterances."""
    rows: list[Item] = []
    for number, (place, item) in enumerate(items, 1):
        members = _members(item, are_columns) if isinstance(item, dict) else None
        if members is None:
            rows.append((place, _with_names(item)))
            continue
        name = next((item[key] for key in _IDS if key in item), number)
        shared = {"conversation": name} if len(items) > 1 else {}
        rows += [(f"{place}, utterance {at}", shared | _with_names(row)) for at, row in enumerate(members, 1)]
    return rows


def _members(item: dict[str, Any], are_columns: Callable[[list[str]], bool]) -> list[dict[str, Any]] | None:
    """The one list of utterances that it holds. Beside a text of its own, only the list's name can show that."""
    if are_columns(list(item)):
        item = {key: item[key] for key in _LISTS if key in item}
    found = [objects for objects in _lists(item) if are_columns(list({key for row in objects for key in row}))]
    return found[0] if len(found) == 1 else None


def _lists(item: dict[str, Any]) -> Iterator[list[dict[str, Any]]]:
    return (value for value in item.values() if isinstance(value, list) and all(isinstance(m, dict) for m in value))


def _with_names(row: Any) -> Any:
    if not isinstance(row, dict):
        return row
    people = {key: value for key, value in row.items() if isinstance(value, dict) and key not in ("text", "content")}
    return row | {key: next((value[name] for name in _NAMES if name in value), value) for key, value in people.items()}
