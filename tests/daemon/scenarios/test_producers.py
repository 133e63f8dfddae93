"""Appends that happen exactly once."""

from dataclasses import replace

import pytest

from support.client import outcome, refused
from support.frames import A, B, C, frame, frames, stored_payloads
from support.polling import eventually


def me(sequence):
    return {"producer": "me", "sequence": sequence}


def again(reply):
    return replace(reply, duplicate=True)


@pytest.mark.parametrize("name", ["f", "f.gz"])
def test_repeat_gets_the_first_reply_and_stores_nothing(root, daemon, client, name):
    first = client.append(name, b"aaaa", **me(0))
    client.append(name, b"other")
    second = client.append(name, b"bbbb", b"cccc", **me(1))
    assert (first.duplicate, second.duplicate, second.index) == (False, False, 2)
    for repeater in daemon.connect_many(3):
        assert repeater.append(name, b"aaaa", **me(0)) == again(first)
        assert repeater.append(name, b"bbbb", b"cccc", **me(1)) == again(second)
    assert stored_payloads(root / name) == [b"aaaa", b"other", b"bbbb", b"cccc"]
    assert client.info(name).records == 4


def test_gap_and_repeat_with_other_records_are_conflicts(root, client):
    client.append("f", b"aaaa", **me(0))
    for payloads, sequence in (([b"bbbb"], 2), ([b"aaab"], 0), ([b"aaaa", b""], 0)):
        with refused("conflict", file="f"):
            client.append("f", *payloads, **me(sequence))
    assert (root / "f").read_bytes() == A


def test_exactly_the_last_16_appends_can_be_repeated(root, client):
    replies = [client.append("f", b"%d" % number, **me(number)) for number in range(20)]
    for number in range(4, 20):
        assert client.append("f", b"%d" % number, **me(number)) == again(replies[number])
    for number in (0, 3):
        with refused("conflict", file="f"):
            client.append("f", b"%d" % number, **me(number))
    assert len(stored_payloads(root / "f")) == 20


def test_sequences_start_at_0_for_each_producer_and_file(root, client):
    client.append("f", b"aaaa", **me(0))
    for name, producer in (("f", "you"), ("folder/g", "me")):
        with refused("conflict"):
            client.append(name, b"aaaa", producer=producer, sequence=1)
        assert list(root.iterdir()) == [root / "f"]
    for name, producer in (("f", "you"), ("folder/g", "me")):
        assert not client.append(name, b"aaaa", producer=producer, sequence=0).duplicate
    assert (root / "f").read_bytes() == A + A


def test_producer_is_the_same_under_another_name_of_the_file(root, client):
    first = client.append("f", b"aaaa", **me(0))
    (root / "alias").hardlink_to(root / "f")
    assert client.append("alias", b"aaaa", **me(0)) == again(first)
    (root / "f").rename(root / "renamed")
    client.append("renamed", b"bbbb", **me(1))
    assert (root / "alias").read_bytes() == A + B


def test_refused_append_does_not_use_up_its_number(root, client):
    client.append("f", b"aaaa", **me(0))
    with refused("conflict"):
        client.append("f", b"lost", expect_offset=0, **me(1))
    with refused("bad_request"):
        client.start_append("f", B + C[:-1], **me(1)).result()
    with (root / "f").open("ab"), refused("conflict"):
        client.append("f", b"lost", **me(1))
    assert not client.append("f", b"bbbb", **me(1)).duplicate
    assert (root / "f").read_bytes() == A + B


def test_repeat_is_answered_though_a_new_append_would_be_refused(root, client):
    first = client.append("f", b"aaaa", expect_offset=0, **me(0))
    assert client.append("f", b"aaaa", expect_offset=0, **me(0)) == again(first)
    with (root / "f").open("ab"):
        assert client.append("f", b"aaaa", **me(0)) == again(first)


def test_name_has_up_to_128_bytes(root, client):
    name = "é &=" * 25 + "xyz"
    assert not client.append("f", b"aaaa", producer=name, sequence=0).duplicate
    assert not client.append("f", b"aaaa", producer=name[:-1] + "!", sequence=0).duplicate
    for wrong in (name + "x", ""):
        with refused("bad_request"):
            client.append("f", b"lost", producer=wrong, sequence=0)
    assert (root / "f").read_bytes() == A + A


def test_racing_repeats_store_one_copy(root, daemon):
    clients = daemon.connect_many(9)
    for number in range(20):
        appends = [client.start_append("f", A + B, **me(number)) for client in clients]
        replies = [append.result() for append in appends]
        assert sorted(reply.duplicate for reply in replies) == [False] + [True] * 8
        assert {reply.offset for reply in replies} == {number * 40}
    assert (root / "f").read_bytes() == (A + B) * 20


def test_pipelined_sequences_are_applied_in_order(root, binary):
    payloads = [b"%d" % number for number in range(200)]
    appends = [binary.start_append("f", frame(p), **me(n)) for n, p in enumerate(payloads)]
    assert [append.result().index for append in appends] == list(range(200))
    assert (root / "f").read_bytes() == frames(payloads)


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_append_whose_reply_was_dropped_is_stored_once_across_a_restart(
    root, daemon, restart, transport, end
):
    (root / "f").write_bytes(A)
    with daemon.connect(transport) as hasty:
        hasty.start_append("f", B, **me(0))
        eventually(lambda: (root / "f").read_bytes() == A + B, "the append")
    getattr(daemon, end)()
    client = restart(daemon).connect(transport)
    repeat = client.append("f", b"bbbb", **me(0))
    assert (repeat.duplicate, repeat.offset, repeat.index) == (True, 20, 1)
    assert client.append("f", b"cccc", **me(1)).offset == 40
    assert (root / "f").read_bytes() == A + B + C


@pytest.mark.parametrize("change", ["rename over", "rewrite", "copy"])
def test_replacing_the_file_forgets_its_producers(root, client, change):
    client.append("f", b"aaaa", **me(0))
    content = A if change == "copy" else B + B
    if change == "rewrite":
        (root / "f").write_bytes(content)
    else:
        (root / "next").write_bytes(content)
        (root / "next").replace(root / "f")
    with refused("conflict", file="f"):
        client.append("f", b"lost", **me(1))
    assert not client.append("f", b"aaaa", **me(0)).duplicate
    assert (root / "f").read_bytes() == content + A


def test_records_of_another_program_leave_the_producers_known(root, client):
    first = client.append("f", b"aaaa", **me(0))
    with (root / "f").open("ab") as other:
        other.write(B)
    assert client.append("f", b"aaaa", **me(0)) == again(first)
    assert client.append("f", b"cccc", **me(1)).index == 2


@pytest.mark.parametrize(("days", "code"), [(6.9, "ok"), (7.1, "conflict")])
def test_producer_is_remembered_for_7_days(daemon, restart, faults, days, code):
    daemon.connect("tcp").append("f", b"aaaa", **me(0))
    daemon.stop()
    later = restart(daemon, env=faults.environment(days_later=days))
    assert outcome(later.connect("tcp").start_append("f", B, **me(1))) == code


@pytest.mark.slow
def test_full_table_takes_a_new_producer_only_once_others_are_idle_for_a_day(
    daemon, restart, faults
):
    client = daemon.connect("unix")
    for first in range(0, 65536, 128):
        names = map(str, range(first, first + 128))
        appends = [client.start_append("f", A, producer=name, sequence=0) for name in names]
        assert set(map(outcome, appends)) == {"ok"}
    with refused("busy"):
        client.append("f", b"lost", **me(0))
    assert client.append("f", b"bbbb", producer="0", sequence=1).index == 65536
    daemon.stop()
    later = restart(daemon, env=faults.environment(days_later=1.1))
    assert later.connect("tcp").append("f", b"cccc", **me(0)).index == 65537


def test_repeat_is_answered_from_a_file_that_has_been_damaged_since(root, client):
    client.append("f", b"aaaa", **me(0))
    second = client.append("f", b"bbbb", **me(1))
    with (root / "f").open("r+b") as file:
        file.seek(13)
        file.write(b"x")
    repeat = client.append("f", b"bbbb", **me(1))
    assert (repeat.duplicate, repeat.offset) == (True, second.offset)
    with refused("data_loss"):
        client.append("f", b"cccc", **me(2))
