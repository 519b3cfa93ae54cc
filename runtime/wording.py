"""Small pieces of the messages that users read."""


def counted(count: int, noun: str) -> str:
    """As in "1 conversation" and "1,200 conversations"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
