"""Appends records in batches, each exactly once."""

import functools
import os
import threading
import uuid
import weakref
from typing import Self

from recordd import _core, _url
from recordd._pool import CONNECT_TIMEOUT, TIMEOUT, Pool
from recordd.errors import Error, ForbiddenError, OutcomeUnknownError, TooLargeError

_FRAME_OVERHEAD = 16
# An append holds at most 2**20 records, and this many bytes cannot be more.
_MAX_BATCH_BYTES = 16 << 20
# What an append needs beside its frames and the file's name.
_REQUEST_OVERHEAD = 256


def _size_of(record: bytes | bytearray | memoryview) -> int:
    view = memoryview(record)
    if view.format == "O":
        raise TypeError("an array of objects is not a record; write each of its items")
    return view.nbytes


class _Batches:
    """A writer's state, apart from it so that it can still be flushed when the writer is gone."""

    def __init__(self, pool: Pool, name: bytes, staged: bool) -> None:
        self.pool, self.name, self._staged = pool, name, staged
        self.pid = os.getpid()
        self.lock = threading.RLock()
        self.frames = bytearray()
        self.count = 0
        self.stored = 0
        self.generation = 0
        # Once sent, a batch must not change: a repeat has to bring the same bytes.
        self.is_sent = False
        self._is_in_doubt = False
        self._producer = b"python-" + uuid.uuid4().hex.encode()
        self._sequence = 0

    def flush(self) -> None:
        if not self.frames:
            return
        self.is_sent = True
        sequence = self._sequence
        generation = self.pool.call(
            "append", functools.partial(self._append, sequence, self.frames)
        )
        empty = bytearray()
        if sequence != self._sequence:
            return  # A signal handler has flushed this batch meanwhile.
        # No call comes between these, so Ctrl-C cannot either.
        self.frames, self.generation = empty, generation
        self.stored += self.count
        self._sequence += 1
        self.count = 0
        self.is_sent = self._is_in_doubt = False

    def _append(self, sequence: int, frames: bytearray, connection: _core.Connection) -> int:
        was_in_doubt, self._is_in_doubt = self._is_in_doubt, True
        try:
            return connection.append(self.name, self._staged, self._producer, sequence, frames)
        except OutcomeUnknownError:
            raise
        except Error as error:
            if was_in_doubt:
                # This says nothing about the earlier attempt.
                detail = f"{error.detail}; an earlier attempt may have stored the records"
                raise OutcomeUnknownError(detail, file=error.file, errno=error.errno) from error
            self._is_in_doubt = False
            raise

    def close(self) -> None:
        if self.pid != os.getpid():
            return
        with self.lock:
            try:
                self.flush()
            except Error as error:
                fate = "in doubt" if self._is_in_doubt else "not stored"
                error.detail += f"; records: {self.stored} stored, {self.count} {fate}"
                error.file = error.file or os.fsdecode(self.name)
                raise
            finally:
                self.pool.close()


class Writer:
    """Appends to recordd://HOST:PORT/FILE, which the first record creates if need be.

    Records are sent when they fill `batch_bytes`, and are durable once `flush` or `close` has
    returned. A batch that fails is kept, and the next call tries it again. With `staged`, the file
    stays hidden until `recordd.publish`. Threads may share a writer; processes may not.
    """

    def __init__(
        self,
        url: str,
        *,
        token: str | None = None,
        staged: bool = False,
        timeout: float = TIMEOUT,
        connect_timeout: float = CONNECT_TIMEOUT,
        batch_bytes: int = 4 << 20,
    ) -> None:
        addresses, name = _url.parse_one(url)
        pool = Pool(addresses, token, timeout)
        may_write, max_body, max_record = pool.call(
            "connect", _core.Connection.limits, connect_timeout
        )
        if not may_write:
            raise ForbiddenError(
                "appending needs a daemon with --writable, and any token for writing"
            )
        max_frames = max_body - len(name) - _REQUEST_OVERHEAD
        self._max_record = min(max_record, max_frames - _FRAME_OVERHEAD)
        self._batch_bytes = min(batch_bytes, max_frames, _MAX_BATCH_BYTES)
        self._connect_timeout = connect_timeout
        self._batches = _Batches(pool, name, staged)
        # A writer that is never closed is flushed when it is collected, or at exit.
        self._finalizer = weakref.finalize(self, self._batches.close)

    @property
    def stored(self) -> int:
        """How many of this writer's records are known to be durable."""
        return self._batches.stored

    @property
    def generation(self) -> str | None:
        """That of the file, for `recordd.publish`; None until a record is stored."""
        return f"{self._batches.generation:016x}" if self._batches.generation else None

    def write(self, record: bytes | bytearray | memoryview) -> None:
        """If it raises, `record` was not taken."""
        size = len(record) if type(record) is bytes else _size_of(record)
        batches = self._own_batches()
        if size > self._max_record:
            raise TooLargeError(
                f"the record has {size} bytes, and the daemon takes at most {self._max_record}; "
                "see recordd's --max-record",
                file=os.fsdecode(batches.name),
            )
        with batches.lock:
            if not self._finalizer.alive:
                raise ValueError("the writer is closed")
            if batches.is_sent or len(batches.frames) + size + _FRAME_OVERHEAD > self._batch_bytes:
                batches.flush()
            _core.add_frame(batches.frames, record)
            batches.count += 1

    def flush(self) -> None:
        """Returns once all that was written is durable."""
        batches = self._own_batches()
        with batches.lock:
            batches.flush()

    def close(self) -> None:
        """Flushes, and raises if any record is not stored. Closing again then tries once more."""
        self._finalizer.detach()
        self._batches.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, exception: BaseException | None, traceback: object) -> None:
        if isinstance(exception, KeyboardInterrupt | Error):
            # The user, or the timeout, has had enough of waiting for a daemon.
            self._batches.pool.timeout = min(self._batches.pool.timeout, self._connect_timeout)
        self.close()

    def __reduce__(self) -> str:
        raise TypeError("a recordd.Writer cannot be pickled; make one in each process")

    def _own_batches(self) -> _Batches:
        if self._batches.pid != os.getpid():
            raise RuntimeError("this Writer belongs to the parent process; make a new one here")
        return self._batches
