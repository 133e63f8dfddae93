"""The results and operations that both protocols have, so that a scenario is written once."""

import contextlib
import select
from dataclasses import dataclass

import pytest

from support.frames import frames
from support.polling import LONG_S

# In the order of their numbers in the binary protocol.
HTTP_STATUS = {
    "ok": 200,
    "out_of_range": 416,
    "incomplete": 409,
    "bad_offset": 400,
    "data_loss": 500,
    "not_record_file": 422,
    "bad_request": 400,
    "unauthenticated": 401,
    "not_found": 404,
    "forbidden": 403,
    "conflict": 409,
    "stale": 412,
    "too_large": 413,
    "busy": 503,
    "no_space": 507,
    "io_error": 500,
    "outcome_unknown": 500,
}


@dataclass
class Records:
    payloads: list
    offset: int
    next_offset: int
    index: int | None
    generation: int


@dataclass
class Appended:
    generation: int
    offset: int
    next_offset: int
    index: int
    count: int
    duplicate: bool = False


@dataclass
class Published:
    generation: int
    records: int
    end_offset: int
    duplicate: bool = False


@dataclass
class Info:
    generation: int
    records: int
    end_offset: int
    compression: str
    state: str
    file: str


@dataclass
class Refusal(Exception):
    code: str
    detail: str
    file: str | None = None
    offset: int | None = None
    next_offset: int | None = None
    item: int | None = None

    def __str__(self):
        return repr(self)


@contextlib.contextmanager
def refused(*codes, saying="", **fields):
    """Requires a Refusal with one of `codes`, these `fields`, and `saying` in its detail."""
    with pytest.raises(Refusal) as caught:
        yield
    refusal = caught.value
    assert refusal.code in codes, refusal
    assert {name: getattr(refusal, name) for name in fields} == fields, refusal
    assert refusal.detail, refusal
    assert saying in refusal.detail, refusal


def outcome(pending):
    """The code of a reply."""
    try:
        pending.result()
    except Refusal as refusal:
        return refusal.code
    return "ok"


class Pending:
    """A request that has been sent. `result()` takes its reply."""

    def __init__(self, sock, result):
        self.socket = sock
        self.result = result

    def stays_unanswered(self, seconds=0.1):
        poller = select.poll()
        poller.register(self.socket, select.POLLIN)
        return not poller.poll(seconds * 1000)


class Client:
    """Subclasses add start_read, start_append, batch, info, publish, discard and close.
    Errors raise Refusal."""

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def read(self, file, **options):
        return self.start_read(file, **options).result()

    def get(self, file, **options):
        """The payload of one record."""
        (payload,) = self.read(file, **options).payloads
        return payload

    def read_all(self, file):
        """The payloads up to the first failure, and that Refusal."""
        payloads = []
        offset = 0
        while True:
            try:
                records = self.read(file, offset=offset, count=1000)
            except Refusal as refusal:
                return payloads, refusal
            assert records.offset == offset < records.next_offset
            payloads += records.payloads
            offset = records.next_offset

    def follow(self, file, count):
        """The first `count` payloads, waiting for each."""
        payloads = []
        offset = 0
        while len(payloads) < count:
            records = self.read(file, offset=offset, count=1000, wait=LONG_S)
            assert records.offset == offset
            payloads += records.payloads
            offset = records.next_offset
        return payloads

    def append(self, file, *payloads, **options):
        return self.start_append(file, frames(payloads), **options).result()
