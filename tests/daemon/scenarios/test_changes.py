"""Files that other programs change while they are served."""

import itertools
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.client import Refusal, refused
from support.frames import A, B, C, flipped, frames, gzipped
from support.polling import eventually


def add(path, data):
    with path.open("ab") as file:
        file.write(data)


def overwrite(path, data):
    with path.open("r+b") as file:
        file.write(data)


def first_record(client, file):
    """Its payload, or the code of the failure."""
    try:
        return client.get(file, index=0)
    except Refusal as refusal:
        return refusal.code


def test_growth_shows_at_once_and_keeps_the_generation(root, client):
    (root / "f").write_bytes(A)
    generation = client.info("f").generation
    add(root / "f", B + C[:9])
    assert client.get("f", index=1, generation=generation) == b"bbbb"
    assert client.info("f").state == "incomplete"
    add(root / "f", C[9:])
    assert client.get("f", index=-1, generation=generation) == b"cccc"
    info = client.info("f")
    assert (info.records, info.state) == (3, "ok")


def test_new_gzip_member_shows_at_once(root, client):
    (root / "f").touch()
    assert client.info("f").records == 0
    for index, (record, payload) in enumerate([(A, b"aaaa"), (B, b"bbbb")]):
        add(root / "f", gzipped(record))
        assert client.get("f", index=index) == payload
    assert client.info("f").compression == "gzip"


@pytest.mark.stress(6)
def test_shrinking_starts_a_new_generation(root, client):
    (root / "f").write_bytes(A + B + C)
    generation = client.info("f").generation
    with (root / "f").open("r+b") as file:
        file.truncate(30)
    with refused("incomplete", offset=20):
        client.read("f", index=1)
    with refused("stale"):
        client.read("f", index=0, generation=generation)
    assert client.info("f").records == 1


@pytest.mark.stress(6)
def test_rewrite_at_the_same_size_is_numbered_afresh(root, client):
    (root / "f").write_bytes(A + B + C)
    generation = client.info("f").generation
    # The last record keeps its offset and its bytes, and changes its number.
    overwrite(root / "f", frames([bytes(24)]) + C)
    with refused("out_of_range"):
        client.read("f", index=2)
    assert client.get("f", index=1) == b"cccc"
    with refused("stale"):
        client.read("f", index=0, generation=generation)


def test_rewrite_to_a_larger_size_is_not_taken_for_growth(root, client):
    (root / "f").write_bytes(A + B)
    generation = client.info("f").generation
    (root / "f").write_bytes(C + B + A)
    with refused("stale"):
        client.read("f", index=2, generation=generation)
    assert client.batch("f", indices=[0, 1, 2]) == [b"cccc", b"bbbb", b"aaaa"]


def test_damage_is_seen_after_indexing_and_forgotten_after_repair(root, client):
    (root / "f").write_bytes(A + B)
    assert client.batch("f", indices=[0, 1]) == [b"aaaa", b"bbbb"]
    overwrite(root / "f", A + flipped(B, 13))
    with refused("data_loss", offset=20):
        client.batch("f", indices=[0, 1])
    overwrite(root / "f", A + B)
    assert client.get("f", index=1) == b"bbbb"
    assert client.info("f").state == "ok"


@pytest.mark.stress(6)
def test_file_renamed_over_another_takes_its_place(root, client):
    (root / "f").write_bytes(A)
    generation = client.info("f").generation
    (root / "next").write_bytes(B)
    (root / "next").replace(root / "f")
    eventually(lambda: client.get("f", index=0) == b"bbbb", "the new file")
    with refused("stale"):
        client.read("f", index=0, generation=generation)


def test_append_goes_to_the_file_that_has_the_name_now(root, client):
    client.append("f", b"aaaa")
    (root / "f").rename(root / "rotated")
    assert client.append("f", b"bbbb").offset == 0
    assert ((root / "rotated").read_bytes(), (root / "f").read_bytes()) == (A, B)


@pytest.mark.stress(6)
def test_deleted_file_is_gone_until_it_is_made_again(root, client):
    (root / "f").write_bytes(A)
    generation = client.info("f").generation
    (root / "f").unlink()
    eventually(lambda: first_record(client, "f") == "not_found", "the file to go")
    (root / "f").write_bytes(B)
    eventually(lambda: first_record(client, "f") == b"bbbb", "the new file")
    assert client.info("f").generation != generation


def test_names_follow_a_changed_link_and_a_renamed_folder(root, client):
    for folder, record in (("one", A), ("two", B)):
        (root / folder).mkdir()
        (root / folder / "f").write_bytes(record)
    (root / "latest").symlink_to("one")
    assert [first_record(client, name) for name in ("latest/f", "one/f")] == [b"aaaa"] * 2
    (root / "latest").unlink()
    (root / "latest").symlink_to("two")
    (root / "one").rename(root / "old")
    eventually(lambda: first_record(client, "latest/f") == b"bbbb", "the link's new target")
    eventually(lambda: first_record(client, "one/f") == "not_found", "the old folder to go")


@pytest.mark.stress(6)
def test_truncating_and_rewriting_under_load_gives_right_records_or_errors(root, daemon, transport):
    count = 1000
    # Two sizes, so that one version's offsets lead to sound but wrong records in the other.
    versions = [[(b"%d:" % n).ljust(size, b".") for n in range(count)] for size in (496, 1008)]
    contents = [frames(payloads) for payloads in versions]
    (root / "f").write_bytes(contents[0])
    done = threading.Event()
    successes = [0, 0]

    def read(reader):
        rng = random.Random(reader)
        client = daemon.connect(transport)
        while not done.is_set():
            chosen = rng.choices(range(count), k=256)
            try:
                payloads = client.batch("f", indices=chosen)
            except Refusal as refusal:
                if refusal.code not in ("out_of_range", "incomplete", "stale", "data_loss", "busy"):
                    raise
            else:
                assert payloads in [[version[n] for n in chosen] for version in versions]
                successes[reader] += 1

    def wait_for_successes(readers):
        goal = sum(successes) + 4
        eventually(lambda: sum(successes) >= goal or any(r.done() for r in readers), "batches")

    with ThreadPoolExecutor() as pool:
        readers = [pool.submit(read, reader) for reader in range(2)]
        try:
            rng = random.Random(9)
            for content in itertools.islice(itertools.cycle(contents), 40):
                wait_for_successes(readers)
                with (root / "f").open("r+b") as file:
                    file.truncate(rng.randrange(len(contents[0])))
                (root / "f").write_bytes(content)
        finally:
            done.set()
        for reader in readers:
            reader.result()
    assert daemon.connect(transport).read_all("f")[0] == versions[1]
