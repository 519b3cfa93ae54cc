"""Cutting a stream of work into batches."""

from collections.abc import Callable, Iterable, Iterator


def filling[T](items: Iterable[T], cost: Callable[[T], float], budget: float) -> Iterator[list[T]]:
    """Consecutive groups. Each ends with the item that fills the budget."""
    group: list[T] = []
    filled = 0.0
    for item in items:
        group.append(item)
        filled += cost(item)
        if filled >= budget:
            yield group
            group, filled = [], 0.0
    if group:
        yield group
