"""Progress on stderr: a bar on a terminal, a line now and then in a log file."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

log = logging.getLogger("emocause")
LOG_EVERY = 30.0  # seconds
type Display = Callable[[int, str], None]
"""Takes the number of units done, and the state in words."""


@contextmanager
def progress(title: str, total: int, unit: str) -> Iterator[Callable[[int], None]]:
    """Yield a function to call with the number of units just finished."""
    is_watched = sys.stderr is not None and sys.stderr.isatty() and log.isEnabledFor(logging.INFO)
    started, done = time.monotonic(), 0

    def advance(count: int) -> None:
        nonlocal done
        done += count
        rate = done / max(time.monotonic() - started, 1e-9)
        left = timedelta(seconds=round((total - done) / rate)) if done else "?"
        display(done, f"{done:,}/{total:,} {unit}, {rate:,.1f} a second, {left} left")

    with _bar(title, total) if is_watched else _lines(title) as display:
        yield advance
    log.info("%s: %s %s in %.1f s", title, f"{done:,}", unit, time.monotonic() - started)


@contextmanager
def _bar(title: str, total: int) -> Iterator[Display]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TextColumn("{task.fields[state]}")
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(title, total=total, state="")
        yield lambda done, state: bar.update(task, completed=done, state=state)


@contextmanager
def _lines(title: str) -> Iterator[Display]:
    logged = time.monotonic()

    def display(done: int, state: str) -> None:
        nonlocal logged
        if time.monotonic() - logged > LOG_EVERY:
            logged = time.monotonic()
            log.info("%s: %s", title, state)

    yield display
