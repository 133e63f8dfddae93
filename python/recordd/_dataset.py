"""A snapshot of a daemon's shards, read by record number."""

import bisect
import functools
import itertools
import operator
import os
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, Self, SupportsIndex, TypeAlias, overload

import numpy as np
from numpy.typing import NDArray

from recordd import _examples, _url
from recordd._core import Connection
from recordd._pool import CONNECT_TIMEOUT, TIMEOUT, Pool, log
from recordd.errors import (
    BusyError,
    DataLossError,
    DecodeError,
    Error,
    IncompleteError,
    OutOfRangeError,
    StaleError,
    TooLargeError,
)

Indices: TypeAlias = Iterable[SupportsIndex] | NDArray[np.integer[Any]]
# The records of one request: their numbers, and a list of payloads or a packed block.
_Piece: TypeAlias = tuple[list[int], Any]

# A request asks for about this much, going by the sizes of the latest records.
_REQUEST_BYTES = 32 << 20
_FIRST_REQUEST_RECORDS = 512
_MAX_REQUEST_RECORDS = 8192


class Shard(NamedTuple):
    name: str  # its path below the served directory
    records: int
    bytes: int  # of those records with their framing, uncompressed


def _size_of_first(records: int, name: bytes, connection: Connection) -> int:
    generation, present, end = connection.info(name)
    if present == records:
        return end
    if present < records:
        raise StaleError("the shard has lost records", file=os.fsdecode(name))
    try:
        return connection.read(name, generation, False, records, 1, 0)[1]
    except (DataLossError, TooLargeError) as error:
        if error.offset is None:
            raise
        return error.offset


class Dataset:
    """What `recordd.open` returns. It is safe under threads, fork and pickle."""

    def __init__(
        self,
        url: str,
        *,
        token: str | None = None,
        timeout: float = TIMEOUT,
        connect_timeout: float = CONNECT_TIMEOUT,
        skip_budget: int = 0,
        partial: bool = False,
    ) -> None:
        if operator.index(skip_budget) < 0:
            raise ValueError("skip_budget must not be negative")
        addresses, self._spec = _url.parse(url)
        self._pool = Pool(addresses, token, timeout)
        self._partial = partial
        self._request_records = _FIRST_REQUEST_RECORDS
        self.skip_budget = skip_budget
        self.skipped: dict[int, Error] = {}
        """The records that this copy of the data set has left out, and why."""
        try:
            self._snapshot, folder, shards, self._shard_list = self._pool.call(
                "open", lambda c: c.dataset(self._spec, partial), connect_timeout
            )
        except IncompleteError as error:
            error.detail += "; partial=True accepts its whole records"
            raise
        self._names = [folder + name for name, _ in shards]
        self._starts = list(itertools.accumulate((records for _, records in shards), initial=0))
        self._length = self._starts[-1]
        self._shards: tuple[Shard, ...] = ()

    @property
    def spec(self) -> str:
        return os.fsdecode(self._spec)

    @property
    def snapshot(self) -> str:
        return f"{self._snapshot:016x}"

    @property
    def shards(self) -> tuple[Shard, ...]:
        """The first use asks the daemon about each one."""

        def describe(name: bytes, start: int, end: int) -> Shard:
            size = self._pool.call("info", functools.partial(_size_of_first, end - start, name))
            return Shard(os.fsdecode(name), end - start, size)

        if not self._shards:
            self._shards = tuple(map(describe, self._names, self._starts, self._starts[1:]))
        return self._shards

    def __repr__(self) -> str:
        return f"recordd.Dataset(spec={self.spec!r}, snapshot={self.snapshot!r})"

    def __len__(self) -> int:
        return self._length

    @overload
    def __getitem__(self, index: SupportsIndex) -> bytes: ...
    @overload
    def __getitem__(self, index: slice) -> list[bytes]: ...
    def __getitem__(self, index: SupportsIndex | slice) -> bytes | list[bytes]:
        """A single record is never skipped, since there would be nothing to return."""
        if isinstance(index, slice):
            return self.__getitems__(range(self._length)[index])
        payloads: list[bytes] = self._request([operator.index(index)], False)
        return payloads[0]

    def __getitems__(self, indices: Indices) -> list[bytes]:
        """The payloads in the order asked, without those that are skipped."""
        payloads: list[bytes] = []
        for _, piece in self._pieces(indices, False):
            payloads += piece
        return payloads

    # Grain's name for it.
    _getitems = __getitems__

    def __iter__(self) -> Iterator[bytes]:
        for _, piece in self._pieces(range(self._length), False):
            yield from piece

    def read(self, indices: Indices) -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
        """`data` and `offsets`, where payload i is data[offsets[i]:offsets[i + 1]]."""
        return _join(list(self._pieces(indices, True)))

    def examples(
        self, indices: Indices, features: _examples.Features | None = None
    ) -> dict[str, _examples.Column]:
        """Those records as columns; see `recordd.decode_examples`."""
        pieces = list(self._pieces(indices, True))
        try:
            return _examples.decode(features, (), *_join(pieces))
        except DecodeError as error:
            if error.record is not None:
                numbers = [number for piece, _ in pieces for number in piece]
                error.record = operator.index(numbers[error.record]) % self._length
                error.file = os.fsdecode(self._names[bisect.bisect(self._starts, error.record) - 1])
            raise

    def close(self) -> None:
        """Closes the idle connections. A later read makes a new one."""
        self._pool.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _pieces(self, indices: Any, packed: bool) -> Iterator[_Piece]:
        if hasattr(indices, "__array__"):
            indices = np.asarray(indices)
        elif not isinstance(indices, list | range):
            indices = list(indices)
        done = 0
        while done < len(indices):
            part = indices[done : done + self._request_records]
            done += len(part)
            yield from self._fetch(
                part.tolist() if isinstance(part, np.ndarray) else list(part), packed
            )

    def _fetch(self, indices: list[int], packed: bool) -> list[_Piece]:
        """Halving finds both the size that the daemon takes, and the damaged records."""
        try:
            return [(indices, self._request(indices, packed))]
        except (DataLossError, TooLargeError) as error:
            if isinstance(error, DataLossError) and error.record is None:
                raise
            if len(indices) == 1:
                self._skip(error)
                return []
        half = len(indices) // 2
        return self._fetch(indices[:half], packed) + self._fetch(indices[half:], packed)

    def _skip(self, error: Error) -> None:
        if error.record is None or not self.skip_budget:
            raise error
        # Noted before it is counted, so that threads cannot pass the budget together.
        is_new = self.skipped.setdefault(error.record, error) is error
        if is_new and len(self.skipped) > self.skip_budget:
            del self.skipped[error.record]
            error.detail += f"; the skip budget of {self.skip_budget} is spent"
            raise error
        if is_new:
            log.warning("skipped %d of at most %d: %s", len(self.skipped), self.skip_budget, error)
            error.__traceback__ = None

    def _request(self, indices: list[int], packed: bool) -> Any:
        arguments = self._spec, self._snapshot, self._partial, self._length, indices, packed

        def request(connection: Connection) -> tuple[Any, int]:
            try:
                return connection.batch(*arguments)
            except (BusyError, OutOfRangeError, TooLargeError):
                raise
            except Error as error:
                if error.errno or (isinstance(error, DataLossError) and error.record is not None):
                    raise
            # A daemon that does not know the snapshot can check its shards against our list.
            connection.dataset(
                self._spec, self._partial, self._snapshot, len(self._names), self._shard_list
            )
            return connection.batch(*arguments)

        records, size = self._pool.call("read", request)
        fitting = _REQUEST_BYTES * len(indices) // (size + 1)
        self._request_records = max(1, min(fitting, _MAX_REQUEST_RECORDS))
        return records


def _join(pieces: list[_Piece]) -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
    offsets = [np.frombuffer(block, np.int64, len(numbers) + 1) for numbers, block in pieces]
    data = [
        np.frombuffer(block, np.uint8)[part.nbytes :]
        for (_, block), part in zip(pieces, offsets, strict=True)
    ]
    if len(pieces) == 1:
        return data[0], offsets[0]
    sizes = np.concatenate([np.zeros(1, np.int64), *map(np.diff, offsets)])
    return np.concatenate([np.empty(0, np.uint8), *data]), np.cumsum(sizes)


def open(
    url: str,
    *,
    token: str | None = None,
    timeout: float = TIMEOUT,
    connect_timeout: float = CONNECT_TIMEOUT,
    skip_budget: int = 0,
    partial: bool = False,
) -> Dataset:
    """Opens recordd://HOST:PORT/SPEC, and pins its records as they are now.

    Several HOST:PORT, with commas between them, name daemons with the same data. The token is
    RECORDD_TOKEN by default. A request is tried for `timeout` seconds, but this first one only for
    `connect_timeout` if nobody listens. Batches may leave out `skip_budget` different records that
    are damaged or too large. `partial` accepts shards that stop inside a record.
    """
    return Dataset(
        url,
        token=token,
        timeout=timeout,
        connect_timeout=connect_timeout,
        skip_budget=skip_budget,
        partial=partial,
    )
