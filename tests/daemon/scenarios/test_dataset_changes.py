"""Data sets without a snapshot, whose shards other programs change."""

import os
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.client import refused
from support.datasets import Model, attempt, both_protocols, datasets, overwrite, replace
from support.frames import CODECS, flipped, frames
from support.numbered import Numbered
from support.polling import eventually
from support.stress import scaled


def test_change_to_the_shard_that_is_read_shows_in_the_next_request(root, client):
    model = Model(root, {"a": 2, "b": 2})
    sets = datasets(client)
    assert sets.read_all(".") == model.payloads
    model.grow("a", b"more")
    assert sets.read(".", 0, 9).payloads == model.payloads
    model.grow("b", b"more")
    assert sets.get(".", 5) == b"more"
    overwrite(root / "b", frames([b"new", *model.contents["b"][1:]]))
    assert sets.get(".", 3) == b"new"
    os.truncate(root / "b", 0)
    with refused("out_of_range"):
        sets.batch(".", [0, 3])


def test_reads_of_other_shards_are_renumbered(root, daemon):
    changes = {
        "grown": lambda model: model.grow("grown/1", b"more"),
        "appended": lambda _: daemon.connect("http").append("appended/1", b"more"),
        "added": lambda model: model.write("added/0", [b"more"]),
        "replaced": lambda model: model.write("replaced/1", [b"1", b"2", b"3"], "gzip"),
        "removed": lambda model: model.remove("removed/1"),
    }
    clients = both_protocols(daemon)
    expected = {}
    for spec, change in changes.items():
        model = Model(root, {f"{spec}/1": 2, f"{spec}/2": 9})
        assert [sets.get(spec, 5) for sets in clients] == [model.contents[f"{spec}/2"][3]] * 2
        change(model)
        expected[spec] = model.contents[f"{spec}/2"][5 if spec == "removed" else 2]
    for sets in clients:
        eventually(lambda s=sets: {k: s.get(k, 5) for k in changes} == expected, "new numbers")


def test_data_set_follows_a_changed_link_and_a_renamed_folder(root, daemon):
    model = Model(root, {"one/f": 1, "two/f": 1})
    (root / "latest").symlink_to("one")
    clients = both_protocols(daemon)

    def answers():
        return [[attempt(sets.get, spec, 0) for spec in ("latest", "one")] for sets in clients]

    assert answers() == [model.contents["one/f"] * 2] * 2
    (root / "latest").unlink()
    (root / "latest").symlink_to("two")
    (root / "one").rename(root / "old")
    eventually(lambda: answers() == [[*model.contents["two/f"], "not_found"]] * 2, "the new names")


def under_load(daemon, read, changes):
    """Has clients of both protocols call `read`, which tells whether it got records, and takes a
    step of `changes` whenever a few more calls have."""
    done = threading.Event()
    successes = []

    def keep_reading(seed, sets):
        rng = random.Random(seed)
        while not done.is_set():
            if read(sets, rng):
                successes.append(seed)

    clients = both_protocols(daemon) + both_protocols(daemon)
    with ThreadPoolExecutor(len(clients)) as pool:
        readers = [pool.submit(keep_reading, *each) for each in enumerate(clients)]
        try:
            for _ in changes:
                goal = len(successes) + 3
                eventually(
                    lambda g=goal: len(successes) >= g or any(r.done() for r in readers), "replies"
                )
        finally:
            done.set()
    for reader in readers:
        reader.result()


@pytest.mark.parametrize("codec", ["none", "gzip"])
@pytest.mark.stress(6)
def test_each_reply_has_one_version_of_each_shard(root, daemon, codec):
    count, names = 400, "012"
    # Two sizes, so that one version's offsets lead to sound but wrong records in another.
    versions = {
        name: [
            Numbered.uniform(count, size, f"{name}{n}") for n, size in enumerate((512, 512, 1024))
        ]
        for name in names
    }
    stored = {name: [CODECS[codec](v.stream()) for v in versions[name]] for name in names}
    for name in names:
        (root / name).write_bytes(stored[name][0])
    snapshot = both_protocols(daemon)[0].open(".").snapshot

    def read(sets, rng):
        pin = rng.choice([0, snapshot])
        chosen = {name: rng.choices(range(count), k=20) for name in names}
        indices = [int(name) * count + n for name in names for n in chosen[name]]
        reply = attempt(sets.framed_batch, ".", indices, snapshot=pin)
        if isinstance(reply, str):
            assert reply in ("stale", "busy"), reply
            return False
        for name in names:
            possible = [version.frames(chosen[name]) for version in versions[name]]
            (match,) = filter(reply.startswith, possible[:1] if pin else possible)
            reply = reply[len(match) :]
        assert reply == b""
        return True

    def changes():
        rng = random.Random(1)
        for _ in range(scaled(25, 1000)):
            name = rng.choice(names)
            # The draft is hidden, so the data set is whole at every moment.
            replace(root / name, rng.choice(stored[name]))
            yield
        for name in names:
            replace(root / name, stored[name][2])

    under_load(daemon, read, changes())
    last = b"".join(versions[name][2].frame(7) for name in names)
    for sets in both_protocols(daemon):
        indices = range(7, 3 * count, count)
        eventually(lambda s=sets, i=indices: s.framed_batch(".", i) == last, "the last version")


@pytest.mark.parametrize("codec", ["none", "gzip"])
@pytest.mark.stress(6)
def test_shard_cut_deleted_and_rewritten_in_place_gives_no_wrong_record(root, daemon, codec):
    count = 600
    steady = Numbered.mixed(count)
    steady.write(root / "0")
    versions = [Numbered.uniform(count, size, n) for n, size in enumerate((512, 512, 1024))]
    stored = [CODECS[codec](version.stream()) for version in versions]
    (root / "1").write_bytes(stored[0])
    snapshot = both_protocols(daemon)[0].open(".").snapshot
    failures = ("out_of_range", "incomplete", "data_loss", "not_found", "stale", "busy")

    def read(sets, rng):
        pin = rng.choice([0, snapshot])
        chosen = rng.choices(range(count), k=50)
        reply = attempt(sets.framed_batch, ".", [5, *(count + n for n in chosen)], snapshot=pin)
        if isinstance(reply, str):
            assert reply in failures, reply
            return False
        possible = versions[:1] if pin else versions
        is_right = reply in (steady.frame(5) + version.frames(chosen) for version in possible)
        assert is_right
        return True

    def changes():
        rng = random.Random(2)
        for _ in range(scaled(25, 1000)):
            if rng.random() < 0.3:
                (root / "1").unlink()
            else:
                os.truncate(root / "1", rng.randrange(len(stored[0])))
            (root / "1").write_bytes(rng.choice(stored))
            yield
        (root / "1").write_bytes(stored[2])

    under_load(daemon, read, changes())
    for sets in both_protocols(daemon):
        assert sets.open(".").records == 2 * count
        versions[2].check_random(sets, "1", 200)


@pytest.mark.parametrize("writer", ["ours", "foreign"])
def test_pinned_reads_never_fail_while_shards_grow(root, daemon, writer):
    model = Model(root, {"0": 50, "1.gz": 50}, ["none", "gzip"])
    model.write("2", [bytes([n]) * 3000 for n in range(100)])
    pinned = model.payloads
    snapshot = both_protocols(daemon)[0].open(".").snapshot
    append = daemon.connect("tcp").append if writer == "ours" else model.grow

    def read(sets, rng):
        indices = rng.choices(range(len(pinned)), k=20)
        assert sets.batch(".", indices, snapshot=snapshot) == [pinned[n] for n in indices]
        return True

    files = random.Random(3).choices(model.files, k=scaled(60, 2000))
    under_load(daemon, read, (append(file, b"more") for file in files))
    assert both_protocols(daemon)[1].open(".").records == len(pinned) + len(files)


def test_damage_that_a_read_has_seen_shows_in_the_description(root, daemon):
    (root / "a").write_bytes(flipped(frames([b"aaaa", b"bbbb"]), 33))
    sets = both_protocols(daemon)[0]
    assert daemon.report("/info?dataset=.")["files"][0]["state"] == "ok"
    with refused("data_loss", file="a"):
        sets.get(".", 1)
    assert daemon.report("/info?dataset=.")["files"][0]["state"] == "data_loss"


def test_rewriting_the_same_records_is_never_reported_as_damage(root, daemon):
    payloads = [b"%05d" % n + bytes(200) for n in range(3000)]
    content = frames(payloads)
    (root / "a").write_bytes(content)
    ended = threading.Event()

    def read(seed):
        chance = random.Random(seed)
        sets = both_protocols(daemon)[seed % 2]
        while not ended.is_set():
            indices = [chance.randrange(len(payloads)) for _ in range(30)]
            expected = [payloads[index] for index in indices]
            result = attempt(sets.batch, "a", indices)
            assert result in (expected, "out_of_range", "incomplete", "stale")

    with ThreadPoolExecutor() as pool:
        readers = [pool.submit(read, seed) for seed in range(4)]
        for _ in range(scaled(200, 2000)):
            (root / "a").write_bytes(content)
            ended.wait(0.01)
        ended.set()
    for reader in readers:
        reader.result()


def test_pinned_read_never_sees_an_overwrite_that_is_under_way(root, daemon):
    size, count = 1 << 16, 512
    old, new = (frames([letter * size]) * count for letter in (b"o", b"n"))
    (root / "a").write_bytes(old)
    sets = both_protocols(daemon)[1]
    snapshot = sets.open(".").snapshot
    assert sets.batch(".", range(200), snapshot=snapshot) == [b"o" * size] * 200
    with ThreadPoolExecutor() as pool:
        writing = pool.submit(overwrite, root / "a", new)
        while not writing.done():
            assert attempt(sets.get, ".", 0, snapshot=snapshot) in (b"o" * size, "stale")
    assert attempt(sets.get, ".", 0, snapshot=snapshot) == "stale"
