"""Clients that are too slow, or never read, on bare sockets."""

import contextlib
import select
import socket
import time

from support.binary_client import (
    APPEND,
    HEADER,
    HELLO,
    MAGIC,
    READ,
    Connection,
    hello_body,
    message,
    read_body,
    string,
)
from support.http_client import url
from support.polling import DEADLINE_S

GREETING = MAGIC + message(HELLO, hello_body())


def http_get(target):
    return f"GET {target} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode()


def read_request(transport, file, **options):
    if transport == "http":
        return http_get(url("/records", file=file, **options))
    return message(READ, read_body(file, **options))


def append_head(transport, file, size):
    """What comes before `size` bytes of frames."""
    if transport == "http":
        line = f"POST {url('/records', file=file, format='tfrecord')} HTTP/1.1\r\n"
        return f"{line}Host: localhost\r\nContent-Length: {size}\r\n\r\n".encode()
    return HEADER.pack(len(string(file)) + size, APPEND, 0, 0, 2) + string(file)


class Crowd(contextlib.ExitStack):
    """Connections that are closed together."""

    def __init__(self, daemon):
        super().__init__()
        self._daemon = daemon
        self.members = []

    def join(self, transport, data=b"", greets=True):
        """Sends as much of `data` as the socket takes at once."""
        member = self.enter_context(Connection(self._daemon.addresses[transport]))
        self.members.append(member)
        offer(member, (GREETING if greets and transport != "http" else b"") + data)
        return member


def offer(connection, data):
    connection.socket.setblocking(False)
    with contextlib.suppress(BlockingIOError, ConnectionError):
        connection.socket.send(data)
    connection.socket.settimeout(DEADLINE_S)


def is_cut_off(connection):
    """Whether the daemon has closed it. That takes none of what it has sent."""
    poller = select.poll()
    poller.register(connection.socket, select.POLLRDHUP)
    return bool(poller.poll(0))


def receive_slowly(connection, seconds):
    """Under 1 MB a second, so that a full TCP socket takes nothing new for over a second."""
    connection.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 16)
    pieces = []
    until = time.monotonic() + seconds
    while time.monotonic() < until:
        pieces.append(connection.receive(1 << 14))
        time.sleep(0.02)
    return b"".join(pieces)
