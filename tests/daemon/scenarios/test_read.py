"""Reading sound files."""

import random

import pytest

from support.client import refused
from support.frames import CODECS, A, B, C, frame, frames, gzipped, offsets, random_payloads


def test_next_offset_leads_through_the_file_to_a_clean_end(root, client):
    payloads = [b"foo", b"bar", b"", b"xxxx"]
    (root / "f").write_bytes(frames(payloads))
    offset = 0
    for payload in payloads:
        records = client.read("f", offset=offset)
        assert (records.payloads, records.offset) == ([payload], offset)
        offset = records.next_offset
    assert offset == 74
    for _ in range(2):
        with refused("out_of_range", file="f", offset=74):
            client.read("f", offset=74)


def test_indexes_count_from_either_end(root, client):
    (root / "f").write_bytes(A + B + C)
    for index in range(-3, 3):
        records = client.read("f", index=index)
        assert records.payloads == [[b"aaaa", b"bbbb", b"cccc"][index]]
        assert (records.index, records.offset) == (index % 3, index % 3 * 20)


def test_positions_beyond_the_file_are_out_of_range(root, client):
    (root / "f").write_bytes(A + B)
    for index in (2, 3, -3, 2**32, 2**63 - 1, -(2**63) + 1):
        with refused("out_of_range", file="f"):
            client.read("f", index=index)
    for offset in (40, 41, 2**32, 2**63 - 1):
        with refused("out_of_range", file="f"):
            client.read("f", offset=offset)


def test_negative_offset_and_zero_count_are_bad_requests(root, client):
    (root / "f").write_bytes(A)
    with refused("bad_request"):
        client.read("f", offset=-1)
    with refused("bad_request"):
        client.read("f", offset=0, count=0)


def test_count_gives_consecutive_records_and_stops_at_the_end(root, client):
    (root / "f").write_bytes(A + B + C)
    assert client.read("f", offset=0, count=1).payloads == [b"aaaa"]
    records = client.read("f", index=0, count=2)
    assert (records.payloads, records.next_offset) == ([b"aaaa", b"bbbb"], 40)
    records = client.read("f", offset=20, count=1000)
    assert (records.payloads, records.next_offset) == ([b"bbbb", b"cccc"], 60)


def test_offset_inside_a_record_is_a_bad_offset(root, client):
    (root / "f").write_bytes(A + B + C)
    for offset in set(range(60)) - {0, 20, 40}:
        with refused("bad_offset", file="f", offset=offset):
            client.read("f", offset=offset)


def test_frames_inside_a_payload_are_not_records(root, client):
    (root / "f").write_bytes(frame(A + B) + C)
    assert client.info("f").records == 2
    for offset in (12, 32):
        with refused("bad_offset", file="f", offset=offset):
            client.read("f", offset=offset)
        with refused("bad_offset", offset=offset, item=1):
            client.batch("f", offsets=[0, offset])


def test_files_without_content_are_sound(root, client):
    for name, content in (("plain", b""), ("gzip", gzipped(b""))):
        (root / name).write_bytes(content)
        info = client.info(name)
        assert (info.records, info.end_offset, info.state) == (0, 0, "ok")
        for position in ({"offset": 0}, {"index": 0}, {"index": -1}):
            with refused("out_of_range", file=name):
                client.read(name, **position)


@pytest.mark.parametrize("codec", CODECS)
def test_every_codec_is_read_in_any_order(root, client, codec):
    payloads = random_payloads(500)
    starts = offsets(payloads)
    (root / "f").write_bytes(CODECS[codec](frames(payloads)))

    info = client.info("f")
    assert (info.file, info.compression, info.state) == ("f", codec, "ok")
    assert (info.records, info.end_offset) == (500, starts[-1])
    chosen = random.Random(1).choices(range(500), k=30)
    for index in chosen:
        assert client.get("f", index=index) == payloads[index]
        assert client.get("f", offset=starts[index]) == payloads[index]
    assert client.batch("f", indices=chosen) == [payloads[index] for index in chosen]
    found, end = client.read_all("f")
    assert (found, end.code) == (payloads, "out_of_range")


def test_records_larger_than_any_buffer_arrive_whole(root, client):
    payloads = [b"small", random.Random(1).randbytes((1 << 20) + 1), b"last"]
    for codec in ("none", "gzip"):
        (root / codec).write_bytes(CODECS[codec](frames(payloads)))
        assert client.get(codec, index=1) == payloads[1]
        assert client.read_all(codec)[0] == payloads


def test_codec_is_told_from_content_and_never_from_the_name(root, client):
    (root / "plain.gz").write_bytes(A)
    (root / "gzip.tfrecord").write_bytes(gzipped(A))
    assert client.info("plain.gz").compression == "none"
    assert client.info("gzip.tfrecord").compression == "gzip"


def test_plain_file_may_start_with_the_magic_of_a_codec(root, client):
    for size, magic in ((376, b"\x78\x01"), (40056, b"\x78\x9c"), (559903, b"\x1f\x8b\x08")):
        content = frame(bytes(size))
        assert content.startswith(magic)
        (root / str(size)).write_bytes(content)
        assert client.get(str(size), offset=0) == bytes(size)


def test_gzip_members_may_be_empty_or_split_a_record(root, client):
    (root / "f").write_bytes(b"".join(map(gzipped, [b"", A + B[:7], b"", B[7:], C, b""])))
    payloads, end = client.read_all("f")
    assert (payloads, end.code) == ([b"aaaa", b"bbbb", b"cccc"], "out_of_range")


def test_generation_pins_a_version(root, client):
    (root / "f").write_bytes(A)
    generation = client.info("f").generation
    assert generation != 0
    assert client.read("f", offset=0, generation=generation).generation == generation
    with refused("stale", file="f"):
        client.read("f", offset=0, generation=generation ^ 2)
