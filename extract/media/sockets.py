"""Python objects over a socket. An array's bytes go from the sender's array straight into the receiver's."""

import pickle
import socket
import struct
from contextlib import suppress

import numpy as np

_LENGTH = struct.Struct("<Q")
_SEND_BUFFER = 2**22  # bytes: a whole clip's frames, where the system allows as much
type Parts = list[bytes | memoryview]


def pair() -> tuple[socket.socket, socket.socket]:
    ends = socket.socketpair()
    for end in ends:
        end.setblocking(True)  # whatever default timeout the program has set
        with suppress(OSError):  # some systems refuse a size over their limit, where Linux gives what it can
            end.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _SEND_BUFFER)
    return ends


def pack(message: object) -> Parts:
    """A head, which holds the pickle and the sizes of its arrays, and then the memory of each array."""
    arrays: list[pickle.PickleBuffer] = []
    body = pickle.dumps(message, protocol=5, buffer_callback=arrays.append)
    views = [array.raw() for array in arrays]
    head = pickle.dumps((body, [view.nbytes for view in views]))
    return [_LENGTH.pack(len(head)) + head, *views]


def send(channel: socket.socket, parts: Parts) -> None:
    for part in parts:
        channel.sendall(part)


def receive(channel: socket.socket) -> object:
    """Raises EOFError if the other end has gone, and TimeoutError if it is silent for the socket's timeout."""
    (length,) = _LENGTH.unpack(_read(channel, _LENGTH.size))
    body, sizes = pickle.loads(_read(channel, length))
    return pickle.loads(body, buffers=[_read(channel, size) for size in sizes])


def _read(channel: socket.socket, size: int) -> memoryview:
    buffer = np.empty(size, np.uint8).data  # a bytearray would first be filled with zeros
    filled = 0
    while filled < size:
        count = channel.recv_into(buffer[filled:])
        if not count:
            raise EOFError
        filled += count
    return buffer
