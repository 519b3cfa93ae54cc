"""Files for HDF5 to read and write through, which keep from it what would make it hang or crash."""

import io
import struct
from pathlib import Path
from typing import Any

_HEAP = b"GCOL\x01\0\0\0"
_HEADER = struct.Struct("<H6xQ")  # of an object in the heap: its number and size. The heap's own is as long.


class GuardedFile(io.FileIO):
    """Strings lie in "global heaps", which have no checksum. HDF5 never gets past a zeroed stretch of one."""

    def readinto(self, buffer: Any) -> int | None:
        start = self.tell()
        count = super().readinto(buffer)
        if memoryview(buffer)[: len(_HEAP)].tobytes() == _HEAP:
            self._check_heap(start)
        return count

    def _check_heap(self, start: int) -> None:
        self.seek(start)
        _, heap_size = _HEADER.unpack(self.read(_HEADER.size))
        at = _HEADER.size
        heap = self.read(heap_size - at) if heap_size < 2**32 else b""
        while at + _HEADER.size <= heap_size:
            number, size = _HEADER.unpack_from(heap, at - _HEADER.size)
            if number == 0 and at + size != heap_size:  # object 0 is the free space, which runs to the end
                raise ValueError("a damaged heap")
            at += _HEADER.size + (size + 7) // 8 * 8


class FileThatHidesFailure(io.FileIO):
    """HDF5 may crash after a write that fails, as on a full disk. So from then on its writes are kept in memory."""

    def __init__(self, path: Path) -> None:
        super().__init__(path, "r+")
        self._failure: OSError | None = None
        self._unwritten: list[tuple[int, bytes]] = []

    def write(self, data: Any) -> int:
        whole, written = memoryview(data).cast("B"), 0
        try:
            while not self._failure and written < len(whole):
                written += super().write(whole[written:])
        except OSError as failure:
            self._failure = failure
        if self._failure:
            self._unwritten.append((self.tell() - written, whole.tobytes()))
        return len(whole)

    def readinto(self, buffer: Any) -> int:
        start, whole = self.tell(), memoryview(buffer).cast("B")
        count = super().readinto(whole) or 0
        whole[count:] = bytes(len(whole) - count)
        for at, data in self._unwritten:
            low, high = max(start, at), min(start + len(whole), at + len(data))
            if low < high:
                whole[low - start : high - start] = data[low - at : high - at]
        return len(whole)

    def truncate(self, size: int | None = None) -> int:
        try:
            return super().truncate(size)
        except OSError as failure:
            self._failure = self._failure or failure
            return 0

    def raise_any_failure(self) -> None:
        if self._failure:
            raise self._failure
