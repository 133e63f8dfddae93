"""Many writers on one file."""

import itertools
import os
from concurrent.futures import ThreadPoolExecutor

from support.client import Refusal
from support.daemon import TRANSPORTS
from support.frames import A, frames, offsets, unframe


def connect_many(daemon, count):
    return [daemon.connect(t) for t in itertools.islice(itertools.cycle(TRANSPORTS), count)]


def outcome(append):
    try:
        append.result()
    except Refusal as refusal:
        return refusal.code
    return "ok"


def test_each_record_is_where_its_reply_said(root, daemon):
    (root / "f").touch()
    os.link(root / "f", root / "alias")

    def write(writer, client):
        sent = []
        for turn in range(30):
            payloads = [b"%d/%d/%d" % (writer, turn, part) for part in range(turn % 3 + 1)]
            sent.append((client.append(["f", "alias"][writer % 2], *payloads), payloads))
        return sent

    with ThreadPoolExecutor(16) as pool:
        writers = list(pool.map(write, range(16), connect_many(daemon, 16)))

    stored = unframe((root / "f").read_bytes())
    starts = offsets(stored)
    assert len(stored) == 16 * 60
    for reply, payloads in itertools.chain(*writers):
        end = reply.index + reply.count
        assert stored[reply.index : end] == payloads
        assert (reply.offset, reply.next_offset) == (starts[reply.index], starts[end])


def test_writers_racing_to_create_a_file_all_land_in_it(root, daemon):
    clients = connect_many(daemon, 9)
    for name in (f"folder-{number}/f" for number in range(10)):
        appends = [client.start_append(name, A) for client in clients]
        assert sorted(append.result().index for append in appends) == list(range(9))
        assert (root / name).read_bytes() == A * 9


def test_conditional_append_has_one_winner(root, daemon):
    clients = connect_many(daemon, 9)
    for turn in range(20):
        appends = [client.start_append("f", A, expect_offset=turn * 20) for client in clients]
        assert sorted(map(outcome, appends)) == ["conflict"] * 8 + ["ok"]
    assert (root / "f").read_bytes() == A * 20


def test_two_daemons_on_one_file_store_exactly_what_they_acknowledge(root, serve):
    (root / "f").write_bytes(A)
    clients = [serve("--writable", root).connect("tcp") for _ in range(2)]
    acknowledged = {0: b"aaaa"}
    for turn in range(50):
        payloads = [b"%d/%d" % (writer, turn) for writer in range(2)]
        appends = [c.start_append("f", frames([p])) for c, p in zip(clients, payloads, strict=True)]
        for append, payload in zip(appends, payloads, strict=True):
            try:
                assert acknowledged.setdefault(append.result().index, payload) == payload
            except Refusal as refusal:
                if refusal.code != "conflict":
                    raise
    assert len(acknowledged) > 1
    assert dict(enumerate(unframe((root / "f").read_bytes()))) == acknowledged
