"""Reads a file's records as they are appended."""

import collections
import functools
import math
import operator
import re
import time
import zlib
from typing import Literal, Self

from recordd import _url
from recordd._core import Connection
from recordd._pool import CONNECT_TIMEOUT, TIMEOUT, Pool
from recordd.errors import (
    BadOffsetError,
    BadRequestError,
    Error,
    IncompleteError,
    OutOfRangeError,
    StaleError,
)

_FRAME_OVERHEAD = 16
_READ_RECORDS = 1024
_LONGEST_WAIT = 5.0
# A daemon that is stopping ends each wait at once.
_SHORTEST_WAIT = 0.02
# Version 1: the generation, the next record's index and offset, and the latest one's size and CRC.
_CURSOR = re.compile(r"1:([0-9a-f]{16}):(\d{1,18}):(\d{1,18}):(\d{1,18}):(\d{1,10})")


class Follower:
    """What `recordd.follow` returns: an iterator of payloads, for one thread at a time."""

    def __init__(self, pool: Pool, name: bytes, cursor: str, idle_timeout: float) -> None:
        self._pool, self._name, self._idle_timeout = pool, name, idle_timeout
        self._ready: collections.deque[bytes] = collections.deque()
        fields = _CURSOR.fullmatch(cursor.lstrip("\ufeff").strip())
        if not fields:
            raise BadRequestError("this is not a cursor; take one from a follower's .cursor")
        self._generation = int(fields[1], 16)
        # Until a record has been given out, the offset is 0 and the index counts.
        self._index, self._offset, size, crc = map(int, fields.groups()[1:])
        self._latest: bytes | tuple[int, int] = size, crc
        self._first_offset = 0  # of the records that are ready
        self._was_away = True  # since the generation was last confirmed

    @property
    def cursor(self) -> str:
        """Names the place after the record that was last given out, for `recordd.follow`."""
        size, crc = self._fingerprint()
        return f"1:{self._generation:016x}:{self._index}:{self._offset}:{size}:{crc}"

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> bytes:
        if not self._ready:
            self._wait()
        payload = self._ready[0]
        end = (self._offset or self._first_offset) + len(payload) + _FRAME_OVERHEAD
        # No call comes between these, so Ctrl-C cannot either.
        del self._ready[0]
        self._latest, self._offset = payload, end
        self._index += 1
        return payload

    def close(self) -> None:
        self._pool.close()

    def _fingerprint(self) -> tuple[int, int]:
        latest = self._latest
        return (len(latest), zlib.crc32(latest)) if isinstance(latest, bytes) else latest

    def _wait(self) -> None:
        until = time.monotonic() + self._idle_timeout
        while True:
            asked = time.monotonic()
            wait = max(0, min(_LONGEST_WAIT, self._pool.timeout / 4, until - asked))
            try:
                self._pool.call("follow", functools.partial(self._read, wait))
            except Error as error:
                error.record = self._index if error.offset is not None else None
                raise
            if self._ready:
                return
            if time.monotonic() >= until:
                raise StopIteration
            time.sleep(max(0, asked + _SHORTEST_WAIT - time.monotonic()))

    def _read(self, wait: float, connection: Connection) -> None:
        self._was_away |= not connection.is_connected()
        place = self._offset > 0, self._offset or self._index, _READ_RECORDS, math.ceil(wait * 1000)
        try:
            self._generation, self._first_offset, payloads = connection.read(
                self._name, self._generation, *place
            )
            self._ready.extend(payloads)
        except (OutOfRangeError, IncompleteError):
            pass
        except StaleError:
            if not (self._was_away and self._adopt_generation(connection)):
                raise
            self._was_away = False
            return self._read(wait, connection)
        self._was_away = False

    def _adopt_generation(self, connection: Connection) -> bool:
        """A restart can change a file's generation. The last record tells that from a new file."""
        if not self._offset:
            if self._index == 0:
                self._generation = 0
            return self._index == 0
        size, crc = self._fingerprint()
        offset = max(0, self._offset - size - _FRAME_OVERHEAD)
        try:
            generation, _, (payload,) = connection.read(self._name, 0, True, offset, 1, 0)
        except (OutOfRangeError, IncompleteError, BadOffsetError):
            return False
        if (len(payload), zlib.crc32(payload)) != (size, crc):
            return False
        self._generation = generation
        return True


def follow(
    url: str,
    *,
    cursor: str | None = None,
    start: int | Literal["end"] = 0,
    idle_timeout: float | None = None,
    token: str | None = None,
    timeout: float = TIMEOUT,
    connect_timeout: float = CONNECT_TIMEOUT,
) -> Follower:
    """Gives each record of recordd://HOST:PORT/FILE once, and waits for more.

    It goes on from an earlier follower's `cursor`, or else starts at record `start`, which counts
    from the end if it is negative. It stops after `idle_timeout` seconds without a record, and can
    then be iterated again. If the file is replaced, it raises StaleError.
    """
    addresses, name = _url.parse_one(url)
    pool = Pool(addresses, token, timeout)
    generation, records, _ = pool.call("info", lambda c: c.info(name), connect_timeout)
    if cursor is None:
        index = records if start == "end" else operator.index(start)
        cursor = f"1:{generation:016x}:{index if index >= 0 else max(0, records + index)}:0:0:0"
    return Follower(pool, name, cursor, math.inf if idle_timeout is None else idle_timeout)
