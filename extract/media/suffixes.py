"""Which file names stand for recordings. Each is of a format that `container.open_media` opens."""

from pathlib import PurePath

AUDIO_SUFFIXES = frozenset(
    {".wav", ".w64", ".flac", ".aiff", ".aif", ".aifc", ".caf", ".au"}
    | {".mp3", ".m4a", ".m4b", ".aac", ".ogg", ".oga", ".opus", ".mka", ".weba", ".wma", ".amr", ".ac3", ".eac3"}
)
VIDEO_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".3gp", ".mkv", ".webm", ".avi", ".wmv", ".asf", ".flv", ".ogv"}
    | {".ts", ".mts", ".m2ts", ".mpg", ".mpeg", ".vob"}
)


def is_recording(path: str | PurePath) -> bool:
    """By its name alone."""
    return PurePath(path).suffix.lower() in AUDIO_SUFFIXES | VIDEO_SUFFIXES
