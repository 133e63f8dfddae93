"""Staged files, which stay hidden until they are published or discarded."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from support.client import Published, Refusal, refused
from support.frames import A, B, C, stored_payloads


def contents(root):
    files = (path for path in root.rglob("*") if path.is_file())
    return {str(path.relative_to(root)): path.read_bytes() for path in files}


def listed(daemon, query=""):
    return [entry["file_path"] for entry in daemon.report(f"/files{query}")["files"]]


def test_staged_file_is_hidden_until_it_is_published(root, daemon, client):
    generation = client.append("out/try", b"aaaa", staged=True).generation
    assert client.append("out/try", b"bbbb", staged=True, expect_offset=20).index == 1
    assert contents(root) == {"out/.try.staged": A + B}
    assert (listed(daemon), listed(daemon, "?staged=1")) == ([], ["out/try"])
    with refused("not_found"):
        client.read("out/try", offset=0)

    assert client.publish("out/try", "new/folder/part") == Published(generation, 2, 40)
    assert contents(root) == {"new/folder/part": A + B}
    assert (listed(daemon), listed(daemon, "?staged=1")) == (["new/folder/part"], [])
    assert client.get("new/folder/part", index=1, generation=generation) == b"bbbb"
    assert client.append("new/folder/part", b"cccc").index == 2


def test_staged_and_ordinary_files_of_one_name_are_apart(root, client):
    client.append("f", b"aaaa")
    assert client.append("f", b"bbbb", staged=True).offset == 0
    client.discard("f")
    assert contents(root) == {"f": A}


def test_staged_name_can_be_its_final_name_and_be_used_again(root, client):
    client.append("f", b"aaaa", staged=True)
    client.publish("f", "f")
    assert client.append("f", b"bbbb", staged=True).offset == 0
    assert contents(root) == {"f": A, ".f.staged": B}


def test_staged_file_named_gz_is_gzip(root, client):
    client.append("try.gz", b"aaaa", staged=True)
    client.append("try.gz", b"bbbb", staged=True)
    assert client.publish("try.gz", "part.gz").end_offset == 40
    assert stored_payloads(root / "part.gz") == [b"aaaa", b"bbbb"]


def test_publishing_never_replaces_anything(root, client):
    (root / "file").write_bytes(B)
    (root / "empty").touch()
    (root / "folder").mkdir()
    (root / "link").symlink_to("nowhere")
    client.append("try", b"aaaa", staged=True)
    for taken in ("file", "empty", "folder", "link"):
        with refused("conflict"):
            client.publish("try", taken)
    assert contents(root) == {"file": B, "empty": b"", ".try.staged": A}
    assert client.publish("try", "free").records == 1


def test_one_of_several_attempts_wins_a_name(root, daemon):
    clients = daemon.connect_many(6)

    def attempt(number):
        clients[number].append(f"try-{number}", b"%d" % number, staged=True)
        try:
            clients[number].publish(f"try-{number}", "part")
        except Refusal as refusal:
            clients[number].discard(f"try-{number}")
            return refusal.code
        return "ok"

    with ThreadPoolExecutor(6) as pool:
        codes = list(pool.map(attempt, range(6)))
    assert sorted(codes) == ["conflict"] * 5 + ["ok"]
    assert list(contents(root)) == ["part"]
    assert stored_payloads(root / "part") == [b"%d" % codes.index("ok")]


@pytest.mark.parametrize("end", [None, "stop", "kill"])
def test_repeated_publish_with_the_generation_is_a_duplicate(root, daemon, restart, transport, end):
    client = daemon.connect(transport)
    generation = client.append("try", b"aaaa", staged=True).generation
    first = client.publish("try", "part", generation=generation)
    if end:
        getattr(daemon, end)()
        client = restart(daemon).connect(transport)
    assert client.publish("try", "part", generation=generation) == replace(first, duplicate=True)
    with refused("not_found"):
        client.publish("try", "part")
    with refused("not_found"):
        client.publish("try", "part", generation=generation ^ 2)
    with refused("not_found"):
        client.publish("try", "elsewhere", generation=generation)
    assert contents(root) == {"part": A}


def test_staged_file_and_its_producers_outlast_a_crash(root, daemon, restart, transport):
    once = {"staged": True, "producer": "me", "sequence": 0}
    generation = daemon.connect(transport).append("try", b"aaaa", **once).generation
    daemon.kill()
    daemon = restart(daemon)
    client = daemon.connect(transport)
    assert listed(daemon, "?staged=1") == ["try"]
    assert client.append("try", b"aaaa", **once).duplicate
    assert client.publish("try", "part", generation=generation) == Published(generation, 1, 20)


def test_wrong_generation_is_stale(root, client):
    wrong = client.append("try", b"aaaa", staged=True).generation ^ 2
    with refused("stale"):
        client.publish("try", "folder/part", generation=wrong)
    with refused("stale"):
        client.discard("try", generation=wrong)
    assert list(root.iterdir()) == [root / ".try.staged"]


def test_discarding_ends_the_file_and_its_producers(root, client):
    once = {"staged": True, "producer": "me", "sequence": 0}
    client.discard("try", generation=client.append("try", b"aaaa", **once).generation)
    assert contents(root) == {}
    with refused("not_found"):
        client.discard("try")
    assert not client.append("try", b"aaaa", **once).duplicate


def test_only_staged_files_can_be_published_or_discarded(root, client):
    (root / "f").write_bytes(A)
    (root / ".link.staged").symlink_to("f")
    before = contents(root)
    for name in ("f", "missing", "folder/missing", "link"):
        with refused("not_found"):
            client.publish(name, "part")
        with refused("not_found"):
            client.discard(name)
    assert contents(root) == before


def test_file_with_a_staged_name_and_no_records_is_not_discarded(root, client):
    (root / ".notes.staged").write_text("some text that is no record\n")
    with refused("not_record_file", "not_found"):
        client.publish("notes", "part")
    with refused("not_record_file", "not_found"):
        client.discard("notes")
    assert list(contents(root)) == [".notes.staged"]


def test_link_with_a_staged_name_takes_no_staged_appends(root, client):
    (root / "f").write_bytes(A)
    (root / ".link.staged").symlink_to("f")
    with refused("conflict", "forbidden", "not_found", "bad_request"):
        client.append("link", b"lost", staged=True)
    assert (root / "f").read_bytes() == A


def test_hidden_file_takes_no_ordinary_appends(root, client):
    client.append("try", b"aaaa", staged=True)
    for name in (".try.staged", ".new.staged"):
        with refused("bad_request"):
            client.append(name, b"lost")
    assert contents(root) == {".try.staged": A}


def test_final_name_is_an_ordinary_name_inside_the_served_folder(root, client):
    (root.parent / "outside").mkdir()
    (root / "exit").symlink_to(root.parent / "outside")
    client.append("try", b"aaaa", staged=True)
    for name in ("", ".hidden", ".other.staged", ".git/part", "_SUCCESS", "part.json"):
        with refused("bad_request"):
            client.publish("try", name)
    for name in ("../outside/part", "exit/part", "exit/deeper/part"):
        with refused("forbidden"):
            client.publish("try", name)
    assert list((root.parent / "outside").iterdir()) == []
    assert contents(root) == {".try.staged": A}


def test_broken_staged_file_can_only_be_discarded(root, client):
    client.append("try", b"aaaa", staged=True)
    with (root / ".try.staged").open("ab") as other:
        other.write(C[:7])
    with refused("incomplete"):
        client.publish("try", "part")
    client.discard("try")
    assert contents(root) == {}


def test_staged_files_need_the_right_to_write(root, serve, transport, tmp_path):
    (root / ".try.staged").write_bytes(A)
    (tmp_path / "tokens").touch(mode=0o600)
    (tmp_path / "tokens").write_text("read a-token-for-this-test\n")
    guarded = serve("--writable", "--token-file", tmp_path / "tokens", root)
    for client in (
        serve(root).connect(transport),
        guarded.connect(transport, "a-token-for-this-test"),
    ):
        with refused("forbidden"):
            client.append("try", b"lost", staged=True)
        with refused("forbidden"):
            client.publish("try", "part")
        with refused("forbidden"):
            client.discard("try")
    assert contents(root) == {".try.staged": A}


@pytest.mark.parametrize(("staged", "final"), [("try", "part.gz"), ("try.gz", "part")])
def test_final_name_must_agree_with_the_compression(root, client, staged, final):
    client.append(staged, b"aaaa", staged=True)
    with refused("bad_request", saying=".gz"):
        client.publish(staged, final)
    assert list(contents(root)) == [f".{staged}.staged"]
