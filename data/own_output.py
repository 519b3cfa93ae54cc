"""Telling the predictions that emocause wrote from files that are somebody's work."""

from pathlib import Path


def is_own_output(path: Path) -> bool:
    """True for predictions that nobody has edited since. They may be replaced, and are no part of a folder's corpus."""
    return path.suffix.lower() == ".json" and b'"pair_probabilities"' in path.read_bytes()
