"""Progress on stderr: a bar on a terminal, a line now and then in a log file."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

log = logging.getLogger("emocause")
LOG_EVERY = 30.0  # seconds


@contextmanager
def progress(title: str, total: int, unit: str) -> Iterator[Callable[[int], None]]:
    """Yield a function to call with the number of units just finished."""
    console = Console(stderr=True)
    visible = console.is_terminal and log.isEnabledFor(logging.INFO)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TextColumn("{task.fields[state]}")
    started = logged = time.monotonic()
    done = 0

    def state() -> str:
        rate = done / max(time.monotonic() - started, 1e-9)
        left = timedelta(seconds=round((total - done) / rate)) if done else "?"
        return f"{done:,}/{total:,} {unit}, {rate:,.1f} a second, {left} left"

    def advance(count: int) -> None:
        nonlocal done, logged
        done += count
        bar.update(task, completed=done, state=state())
        if not visible and time.monotonic() - logged > LOG_EVERY:
            logged = time.monotonic()
            log.info("%s: %s", title, state())

    with Progress(*columns, console=console, disable=not visible, transient=True) as bar:
        task = bar.add_task(title, total=total, state=state())
        yield advance
    log.info("%s: %s %s in %.1f s", title, f"{done:,}", unit, time.monotonic() - started)
