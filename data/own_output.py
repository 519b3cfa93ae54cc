"""Telling the predictions that emocause wrote from files that are somebody's work.

A file that could be taken for a corpus carries a seal, a checksum of its other bytes, which any edit breaks.
"""

import io
import zipfile
import zlib
from pathlib import Path

MEMBER = "Subtask_{}_pred.json"  # of a submission zip
_NAME = b"emocause:"
_DIGITS = 8
BLANK_SEAL = _NAME.decode() + "0" * _DIGITS
GENERATOR = '<meta name="generator" content="emocause">'
_HEAD = 1024  # bytes, within which a page names its generator
_TAIL = 64  # bytes, within which a seal stands
_BITS_AS_SPACE = bytes.maketrans(b"01", b" \t")


def sealed(content: bytes) -> bytes:
    """Fill in the seal that stands near the end of `content`."""
    before, name, rest = content.rpartition(_NAME)
    after = rest[_DIGITS:]
    return before + name + b"%08x" % zlib.crc32(before + after) + after


def sealed_archive(content: bytes) -> bytes:
    """The seal of a workbook is its zip comment, which spreadsheet programs do not keep."""
    buffer = io.BytesIO(content)
    with zipfile.ZipFile(buffer, "a") as archive:
        archive.comment = BLANK_SEAL.encode()
    return sealed(buffer.getvalue())


def sealed_json(content: bytes) -> bytes:
    """The official format has no field for a seal, so it is spelled in the white space before the last bracket."""
    items = content.rpartition(b"]")[0].rstrip(b" \t")
    bits = f"{zlib.crc32(items):032b}".encode()
    return items + bits.translate(_BITS_AS_SPACE) + b"]\n"


def is_own_output(path: Path) -> bool:
    """True for predictions that nobody has edited since. They may be replaced, and are no part of a folder's corpus."""
    try:
        return path.is_file() and _is_own(path)
    except OSError, ValueError, NotImplementedError, zipfile.BadZipFile:
        return False


def _is_own(path: Path) -> bool:
    kind = path.suffix.lower()
    if kind == ".zip":
        with zipfile.ZipFile(path) as archive:
            names = set(archive.namelist())
        return bool(names) and names <= {MEMBER.format(1), MEMBER.format(2)}
    with path.open("rb") as file:
        head = file.read(_HEAD)
        file.seek(max(0, path.stat().st_size - _TAIL))
        tail = file.read()
    if kind == ".html":
        return GENERATOR.encode() in head
    if kind == ".json":
        return head.startswith(b'[\n{"conversation_ID": ') and _is_own_json(path.read_bytes())
    if _NAME not in tail:
        return False
    content = path.read_bytes()
    return sealed(content) == content


def _is_own_json(content: bytes) -> bool:
    if content.endswith(b"}\n]\n"):  # as it is printed, with no seal
        return b'"pair_probabilities": ' in content
    return sealed_json(content) == content
