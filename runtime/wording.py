"""Counts and times, as text."""


def counted(count: int, noun: str) -> str:
    """As in "1 conversation" and "1,200 conversations"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def clock(seconds: float) -> str:
    """As in 01:02:03.450."""
    minutes, milliseconds = divmod(round(seconds * 1000), 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds / 1000:06.3f}"
