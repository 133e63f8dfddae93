"""Batches from one file."""

import random

from support.client import refused
from support.frames import A, B, C, flipped, frames, offsets, random_payloads

MAX_ITEMS = 65536


def test_request_order_and_duplicates_are_kept(root, client):
    (root / "f").write_bytes(A + B + C)
    wanted = [b"cccc", b"aaaa", b"cccc", b"bbbb"]
    assert client.batch("f", indices=[2, 0, -1, 1]) == wanted
    assert client.batch("f", offsets=[40, 0, 40, 20]) == wanted


def test_empty_batch_gives_no_records(root, client):
    (root / "f").write_bytes(A)
    assert client.batch("f", indices=[]) == []


def test_repeated_random_batches_match_the_file(root, client):
    payloads = random_payloads(2000)
    starts = offsets(payloads)
    (root / "f").write_bytes(frames(payloads))
    rng = random.Random(1)
    for size in (1, 2, 3, *[256] * 10, 1025, 5000):
        chosen = rng.choices(range(2000), k=size)
        wanted = [payloads[index] for index in chosen]
        assert client.batch("f", offsets=[starts[index] for index in chosen]) == wanted
        assert client.batch("f", indices=chosen) == wanted


def test_item_limit_is_exact(root, client):
    (root / "f").write_bytes(A)
    assert client.batch("f", indices=[0] * MAX_ITEMS) == [b"aaaa"] * MAX_ITEMS
    with refused("too_large", "bad_request"):
        client.batch("f", indices=[0] * (MAX_ITEMS + 1))


def test_first_failing_item_is_named(root, client):
    (root / "f").write_bytes(A + flipped(B, 13) + C)
    with refused("out_of_range", file="f", item=1):
        client.batch("f", indices=[0, 3, 1])
    with refused("data_loss", file="f", offset=20, item=2):
        client.batch("f", indices=[0, 2, 1, 3])
    with refused("bad_offset", file="f", offset=7, item=0):
        client.batch("f", offsets=[7, 0])


def test_missing_file_is_not_found(client):
    with refused("not_found", file="missing"):
        client.batch("missing", indices=[0])


def test_generation_pins_a_version(root, client):
    (root / "f").write_bytes(A)
    generation = client.info("f").generation
    assert client.batch("f", indices=[0], generation=generation) == [b"aaaa"]
    with refused("stale"):
        client.batch("f", indices=[0], generation=generation ^ 2)


def test_reply_of_gigabytes_is_too_large(root, client):
    (root / "f").write_bytes(frames([bytes(100_000)]))
    with refused("too_large"):
        client.batch("f", indices=[0] * 60000)
