"""Reads, runs and batches that cross shards."""

import itertools
import random

import pytest

from support.client import refused
from support.datasets import Model, Run, datasets, family
from support.frames import CODECS, A, B, C, flipped, frame


@pytest.fixture
def mixed(root):
    counts = [0, 30, 1, 0, 0, 200, 64, 65, 1, 1, 17, 0]
    return Model(root, zip(family("train", 12), counts, strict=True), CODECS)


def test_shards_of_2_0_and_1_records_are_numbered_through(root, sets):
    model = Model(root, {"a": 2, "b": 0, "c": 1})
    opened = sets.open(".")
    assert (opened.records, opened.shards) == (3, [("a", 2), ("b", 0), ("c", 1)])
    for index in range(3):
        assert sets.read(".", index) == sets.read(".", index - 3) == model.run(index, 1)
    for index, count in itertools.product(range(3), (1, 2, 3, 4, 2**32 - 1)):
        assert sets.read(".", index, count) == model.run(index, count)
    assert sets.read(".", -2, 5) == model.run(1, 2)
    for index in (3, 4, -4, 2**32, 2**63 - 1, 1 - 2**63):
        with refused("out_of_range"):
            sets.read(".", index)


def test_data_set_of_empty_shards_has_no_records(root, sets):
    Model(root, {"a": 0, "b": 0, "c": 0}, ["none", "gzip", "zlib"])
    assert sets.open(".").shards == [("a", 0), ("b", 0), ("c", 0)]
    assert sets.batch(".", []) == []
    for index in (0, -1):
        with refused("out_of_range"):
            sets.read(".", index)


def test_runs_cross_shards_of_every_codec(mixed, sets):
    rng = random.Random(1)
    total = len(mixed.payloads)
    for _ in range(60):
        index, count = rng.randrange(total), rng.choice([1, 2, 70, total])
        assert sets.read("train@12", index, count) == mixed.run(index, count)
    assert sets.open("train@12").shards == mixed.shards


def test_batches_keep_order_and_duplicates_across_codecs(mixed, sets):
    rng = random.Random(2)
    payloads = mixed.payloads
    for size in (1, 2, 500, 500, 0):
        indices = rng.choices(range(-len(payloads), len(payloads)), k=size)
        assert sets.batch("train@12", indices) == [payloads[index] for index in indices]


def test_item_limit_is_exact(root, sets):
    for name, record in (("a", A), ("b", B)):
        (root / name).write_bytes(record)
    is_right = sets.framed_batch(".", [1, 0] * 32768) == (B + A) * 32768
    assert is_right
    with refused("too_large"):
        sets.batch(".", [0] * 65537)


def test_first_failing_item_is_named(mixed, sets):
    with refused("out_of_range", item=2):
        sets.batch("train@12", [0, 5, len(mixed.payloads), 1, 10**9])


@pytest.mark.parametrize("codec", ["none", "gzip"])
@pytest.mark.parametrize("place", [0, 1, 2])
def test_damaged_payload_keeps_its_number_and_fails_alone(root, sets, codec, place):
    records = [frame(b"%04d" % number) for number in range(5)]
    bad = place + 1
    records[bad] = flipped(records[bad], 13)
    for name, part in (("a", records[:1]), ("b", records[1:4]), ("c", records[4:])):
        (root / name).write_bytes(CODECS[codec](b"".join(part)))
    before = sets.open(".")
    assert before.records == 5

    named = {"file": "b", "offset": 20 * place}
    for count in (None, 9):
        with refused("data_loss", **named):
            sets.read(".", bad, count)
    with refused("data_loss", item=1, **named):
        sets.batch(".", [4, bad, 0])
    assert sets.read(".", 0, 9) == Run([b"%04d" % n for n in range(bad)], 0, 0, 20 * max(place, 1))
    assert sets.read(".", bad + 1, 9).payloads == [b"%04d" % n for n in range(bad + 1, 5)]
    assert sets.open(".") == before


def test_record_over_the_limit_ends_a_run_and_can_be_skipped(root, serve, transport):
    for name, content in (("a", A), ("b", frame(bytes(2000)) + B), ("c", C)):
        (root / name).write_bytes(content)
    sets = datasets(serve("--max-record", "1K", root).connect(transport))
    assert sets.read(".", 0, 9).payloads == [b"aaaa"]
    with refused("too_large", file="b", offset=0):
        sets.read(".", 1, 9)
    assert sets.read(".", 2, 9).payloads == [b"bbbb", b"cccc"]


def test_run_stops_before_64_mib(root, daemon):
    # Each frame is 64 KiB, so 1,024 of them make the limit exactly.
    (root / "0").write_bytes(frame(bytes(65520)) * 300)
    for name in "123":
        (root / name).hardlink_to(root / "0")
    response = daemon.connect("http").request("GET", "/records?dataset=.&index=1&count=1200")
    assert len(response.expect(200).body) == 64 << 20
    assert response.headers["Record-Count"] == "1024"
    assert response.headers["Record-Next-Offset"] == str(125 * 65536)
