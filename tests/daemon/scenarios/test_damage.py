"""Cut, damaged and foreign files: never a wrong record, and never a false clean end."""

import zlib

import pytest

from support.client import refused
from support.frames import (
    CODECS,
    HEADER_SIZE,
    A,
    B,
    C,
    flipped,
    frame,
    gzipped,
    header,
)
from support.resources import MIB, heap_growing_less_than

WHOLE = A + B + C
PAYLOADS = [b"aaaa", b"bbbb", b"cccc"]


@pytest.mark.stress(5)
def test_every_cut_keeps_the_whole_records_and_names_the_torn_one(root, client):
    for size in range(len(WHOLE) + 1):
        name = f"cut-{size}"
        (root / name).write_bytes(WHOLE[:size])
        whole, torn = divmod(size, 20)
        code = "incomplete" if torn else "out_of_range"

        payloads, end = client.read_all(name)
        assert payloads == PAYLOADS[:whole]
        assert (end.code, end.file, end.offset) == (code, name, whole * 20)
        for index in (whole, whole + 1):
            with refused(code, file=name):
                client.read(name, index=index)
        info = client.info(name)
        assert (info.records, info.end_offset) == (whole, whole * 20)
        assert info.state == ("incomplete" if torn else "ok")


@pytest.mark.stress(5)
def test_every_flip_in_the_first_header_makes_a_foreign_file(root, client):
    for position in range(HEADER_SIZE):
        name = f"flip-{position}"
        (root / name).write_bytes(flipped(WHOLE, position))
        with refused("not_record_file", file=name):
            client.read(name, offset=0)


@pytest.mark.stress(5)
def test_every_flip_in_a_later_header_breaks_the_framing_there(root, client):
    for position in (*range(20, 20 + HEADER_SIZE), *range(40, 40 + HEADER_SIZE)):
        name = f"flip-{position}"
        (root / name).write_bytes(flipped(WHOLE, position))
        whole = position // 20

        payloads, end = client.read_all(name)
        assert payloads == PAYLOADS[:whole]
        assert (end.code, end.file, end.offset) == ("data_loss", name, whole * 20)
        assert end.next_offset is None
        info = client.info(name)
        assert (info.records, info.end_offset, info.state) == (whole, whole * 20, "data_loss")
        for beyond in ({"index": 2}, {"index": 9}, {"offset": 40}, {"offset": 60}):
            with refused("data_loss", file=name):
                client.read(name, **beyond)


@pytest.mark.stress(5)
def test_every_flip_in_a_payload_or_footer_costs_only_that_record(root, client):
    for position in (p for p in range(len(WHOLE)) if p % 20 >= HEADER_SIZE):
        name = f"flip-{position}"
        (root / name).write_bytes(flipped(WHOLE, position))
        damaged = position // 20
        where = {"file": name, "offset": damaged * 20, "next_offset": damaged * 20 + 20}

        assert client.read_all(name)[0] == PAYLOADS[:damaged]
        for index, payload in enumerate(PAYLOADS):
            if index == damaged:
                with refused("data_loss", saying="Data loss", **where):
                    client.read(name, index=index)
            else:
                assert client.get(name, index=index) == payload
        info = client.info(name)
        assert (info.records, info.state) == (3, "data_loss")


@pytest.mark.parametrize("codec", ["gzip", "zlib"])
def test_no_cut_of_a_compressed_stream_is_a_clean_end(root, client, codec):
    content = CODECS[codec](WHOLE)
    for size in range(1, len(content)):
        name = f"cut-{size}"
        (root / name).write_bytes(content[:size])
        payloads, end = client.read_all(name)
        assert payloads == PAYLOADS[: len(payloads)]
        assert (end.code, end.file) == ("incomplete", name)
    assert payloads == PAYLOADS


@pytest.mark.parametrize("codec", ["gzip", "zlib", "snappy"])
def test_no_flip_in_a_compressed_stream_gives_a_wrong_record(root, client, codec):
    content = CODECS[codec](WHOLE)
    for position in range(len(content)):
        name = f"flip-{position}"
        (root / name).write_bytes(flipped(content, position))
        payloads, end = client.read_all(name)
        assert payloads == PAYLOADS[: len(payloads)], name
        # Nothing covers the time and origin in a gzip header.
        if codec == "gzip" and 4 <= position < 10:
            assert (payloads, end.code) == (PAYLOADS, "out_of_range"), name
        else:
            assert end.code in ("data_loss", "incomplete", "not_record_file"), name


@pytest.mark.stress(5)
def test_foreign_bytes_after_records_are_damage(root, client):
    files = {
        "zero-tail": A + bytes(4096),
        "log-line": A + b"INFO hi\n" + B,
        "junk-after-gzip": gzipped(A) + b"this is no gzip member",
        "two-zlib-streams": zlib.compress(A) + zlib.compress(B),
    }
    for name, content in files.items():
        (root / name).write_bytes(content)
        payloads, end = client.read_all(name)
        assert (payloads, end.code, end.file, end.offset) == ([b"aaaa"], "data_loss", name, 20)
        assert client.info(name).state == "data_loss"


def test_foreign_files_are_named_as_such(root, client):
    table = b"name,colour\napple,red\nlemon,yellow\n"
    for name, content in {"csv": table, "csv.gz": gzipped(table), "zeros": bytes(100)}.items():
        (root / name).write_bytes(content)
        with refused("not_record_file", file=name):
            client.read(name, offset=0)
        with refused("not_record_file", file=name):
            client.info(name)


@pytest.mark.stress(5)
def test_absurd_length_with_a_sound_checksum_is_too_large(root, daemon, client):
    for length in (2**31, 2**32, 2**63 - 1, 2**63, 2**64 - 16, 2**64 - 1):
        for codec in ("none", "gzip"):
            name = f"{length}-{codec}"
            (root / name).write_bytes(CODECS[codec](A + header(length) + B))
            with heap_growing_less_than(daemon, 16 * MIB):
                payloads, end = client.read_all(name)
            assert (payloads, end.code, end.file, end.offset) == ([b"aaaa"], "too_large", name, 20)
            info = client.info(name)
            assert (info.records, info.end_offset, info.state) == (1, 20, "incomplete")


@pytest.mark.stress(5)
def test_allowed_length_that_the_file_does_not_hold_is_incomplete(root, client):
    (root / "f").write_bytes(A + header(200 << 20) + B)
    with refused("incomplete", file="f", offset=20):
        client.read("f", offset=20)


def test_record_over_the_limit_can_be_skipped(root, serve, transport):
    (root / "f").write_bytes(frame(bytes(1024)) + frame(bytes(1025)) + A)
    client = serve("--max-record", "1K", root).connect(transport)
    payloads, end = client.read_all("f")
    assert payloads == [bytes(1024)]
    assert (end.code, end.offset, end.next_offset) == ("too_large", 1040, 2081)
    assert client.get("f", offset=end.next_offset) == b"aaaa"
    with refused("too_large", offset=1040, item=1):
        client.batch("f", indices=[0, 1, 2])


def test_records_past_4_gib_are_found(root, client):
    hole = 2**32 + 1
    far = len(A) + hole + 16
    with (root / "sparse").open("wb") as file:
        file.write(A + header(hole))
        file.seek(far)
        file.write(B + C)

    assert client.get("sparse", offset=far) == b"bbbb"
    records = client.read("sparse", index=3)
    assert (records.payloads, records.offset) == ([b"cccc"], far + 20)
    assert client.batch("sparse", offsets=[far + 20, 0, far]) == [b"cccc", b"aaaa", b"bbbb"]
    with refused("too_large", offset=20, next_offset=far):
        client.read("sparse", index=1)
    info = client.info("sparse")
    assert (info.records, info.end_offset) == (4, far + 40)
