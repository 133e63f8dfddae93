"""Writes and syncs that fail."""

import errno
import shlex
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support.client import Refusal, outcome, refused
from support.frames import A, B, C, frame, stored_payloads
from support.polling import LONG_S, eventually
from support.programs import RECORDD, run
from support.stress import Writer, assert_history, scaled

ONCE = {"producer": "me", "sequence": 0}
each_codec = pytest.mark.parametrize("name", ["f", "f.gz"])


def health(daemon):
    return daemon.report("/healthz").get("appends")


def assert_reads(client, name, payloads):
    read, end = client.read_all(name)
    assert (read, end.code) == (payloads, "out_of_range")


@each_codec
@pytest.mark.stress(3)
def test_failed_write_is_taken_back(root, faulty, faults, transport, name):
    client = faulty.connect(transport)
    client.append(name, b"aaaa")
    before = (root / name).read_bytes()
    wait = faulty.connect(transport).start_read(name, offset=20, wait=LONG_S)
    codes = {errno.ENOSPC: "no_space", errno.EDQUOT: "no_space", errno.EIO: "io_error"}
    for error, code in codes.items():
        for size in (0, 7, 20, 25):
            faults.arm("write", f"*/{name}", error, after_bytes=size)
            with refused(code, file=name):
                client.append(name, b"lost", b"lost", **ONCE)
            assert (root / name).read_bytes() == before
            assert_reads(client, name, [b"aaaa"])
            assert health(faulty) == code
    assert client.append(name, b"bbbb", **ONCE).index == 1
    assert wait.result().payloads == [b"bbbb"]
    assert health(faulty) is None


def test_failed_first_append_leaves_no_file(root, faulty, faults, transport):
    faults.arm("write", "*/f", errno.ENOSPC, after_bytes=7)
    with refused("no_space"):
        faulty.connect(transport).append("f", b"lost")
    assert list(root.iterdir()) == []


@each_codec
def test_failed_sync_is_unknown_and_its_repeat_stores_one_copy(
    root, faulty, faults, transport, name
):
    client = faulty.connect(transport)
    client.append(name, b"aaaa")
    wait = faulty.connect(transport).start_read(name, offset=20, wait=LONG_S)
    faults.arm("sync", f"*/{name}", errno.EIO)
    with refused("outcome_unknown", file=name):
        client.append(name, b"bbbb", **ONCE)
    assert health(faulty) == "outcome_unknown"
    assert stored_payloads(root / name) == [b"aaaa"]
    assert wait.stays_unanswered(0.05)

    assert not client.append(name, b"bbbb", **ONCE).duplicate
    assert wait.result().payloads == [b"bbbb"]
    assert stored_payloads(root / name) == [b"aaaa", b"bbbb"]
    assert health(faulty) is None


@pytest.mark.stress(3)
def test_no_append_succeeds_while_syncs_fail(root, faulty, faults, transport):
    client = faulty.connect(transport)
    client.append("f", b"aaaa")
    faults.arm("sync", "*/f", errno.EIO, once=False)
    with refused("outcome_unknown"):
        client.append("f", b"bbbb", **ONCE)
    with refused("outcome_unknown"):
        client.append("f", b"bbbb", **ONCE)
    with refused("io_error"):
        client.append("f", b"lost")
    assert_reads(client, "f", [b"aaaa"])
    assert client.append("other", b"aaaa").index == 0

    faults.disarm()
    assert client.append("f", b"cccc").index == 1
    assert (root / "f").read_bytes() == A + C


def test_failed_sync_of_a_new_name_is_not_acknowledged(root, faulty, faults, transport):
    client = faulty.connect(transport)
    faults.arm("sync", root, errno.EIO, once=False)
    for _ in range(2):
        with refused("outcome_unknown", "io_error"):
            client.append("f", b"aaaa", **ONCE)
    faults.disarm()
    client.append("f", b"aaaa", **ONCE)
    assert (root / "f").read_bytes() == A


@pytest.mark.parametrize(
    ("call", "error", "code"),
    [("write", errno.ENOSPC, "no_space"), ("sync", errno.EIO, "outcome_unknown")],
)
def test_failing_journal_stops_the_append(root, faulty, faults, transport, call, error, code):
    client = faulty.connect(transport)
    client.append("f", b"aaaa")
    faults.arm(call, f"{faulty.state}/*", error, once=False)
    with refused(code, file="f"):
        client.append("f", b"bbbb", **ONCE)
    assert (root / "f").read_bytes() == A
    assert health(faulty) == code
    faults.disarm()
    assert not client.append("f", b"bbbb", **ONCE).duplicate
    assert (root / "f").read_bytes() == A + B


def test_publish_and_discard_with_a_failed_sync_are_unknown(root, faulty, faults, transport):
    client = faulty.connect(transport)
    generation = client.append("kept", b"aaaa", staged=True).generation
    client.append("dropped", b"bbbb", staged=True)
    faults.arm("sync", root, errno.EIO, once=False)
    for _ in range(2):
        with refused("outcome_unknown"):
            client.publish("kept", "part", generation=generation)
    with refused("outcome_unknown"):
        client.discard("dropped")
    faults.disarm()
    assert client.publish("kept", "part", generation=generation).records == 1
    assert (root / "part").read_bytes() == A


@pytest.mark.stress(3)
def test_failure_reaches_every_append_of_its_group(root, faulty, faults):
    clients = faulty.connect_many(12)
    clients[0].append("f", b"aaaa")
    faults.arm("write", "*/f", errno.ENOSPC, after_bytes=15, once=False)
    appends = [client.start_append("f", B) for client in clients]
    assert set(map(outcome, appends)) == {"no_space"}
    assert (root / "f").read_bytes() == A


@each_codec
@pytest.mark.stress(3)
def test_writers_and_a_follower_agree_through_a_series_of_faults(root, faulty, faults, name):
    (root / name).touch()
    writers = [Writer(number, name, is_producer=number % 2) for number in range(8)]
    series = [
        ("write", f"*/{name}", errno.EIO),
        ("sync", f"*/{name}", errno.EIO),
        ("write", f"*/{name}", errno.ENOSPC),
        ("write", f"{faulty.state}/*", errno.EIO),
        ("sync", f"{faulty.state}/*", errno.EIO),
    ] * scaled(3, 100)
    codes = set()
    seen = []

    def write(writer, client):
        while series:
            try:
                writer.append(client)
            except Refusal as refusal:
                codes.add(refusal.code)

    def follow(client):
        while series:
            try:
                seen.extend(client.read(name, index=len(seen), count=1000, wait=1).payloads)
            except Refusal as refusal:
                if refusal.code != "out_of_range":
                    raise

    with ThreadPoolExecutor(9) as pool:
        jobs = [pool.submit(follow, faulty.connect("tcp"))]
        jobs += map(pool.submit, [write] * 8, writers, faulty.connect_many(8))
        try:
            while series:
                known = len(seen)
                eventually(lambda known=known: len(seen) > known or jobs[0].done(), "new records")
                faults.arm(*series[-1], after_bytes=len(series) % 17)
                eventually(lambda: faults.has_struck, "the fault")
                series.pop()
        finally:
            series.clear()
        for job in jobs:
            job.result()

    assert codes == {"io_error", "no_space", "outcome_unknown"}
    stored = stored_payloads(root / name)
    assert_history(stored, writers)
    assert seen == stored[: len(seen)]


@pytest.mark.parametrize("full", ["served", "state"])
@pytest.mark.stress(3)
def test_full_filesystem_refuses_appends_until_there_is_room(root, serve, transport, full):
    state = root.with_name("state")
    state.mkdir()
    small = root.with_name(full)
    mount = f"mount -t tmpfs -o size=1m tmpfs {shlex.quote(str(small))}"
    probe = run("unshare", "-m", "sh", "-c", mount, status=None)
    if probe.returncode:
        pytest.skip(f"a private tmpfs is not permitted here: {probe.stderr}")
    command = ["unshare", "-m", "sh", "-c", f'{mount} && exec "$@"', "sh", RECORDD]
    daemon = serve("--writable", "--state-dir", state, root, command=command)
    client = daemon.connect(transport)

    def inside(path):
        return Path(f"/proc/{daemon.process.pid}/root{path}")

    (inside(root) / "f").write_bytes(A)
    with pytest.raises(OSError, match="No space"):
        (inside(small) / "ballast").write_bytes(bytes(2 << 20))
    large = bytes(10_000)
    for name in ("f", "new", "new.gz"):
        with refused("no_space", file=name):
            client.append(name, b"bbbb", large, **ONCE)
    assert {p.name for p in inside(root).iterdir()} - {"ballast"} == {"f"}
    assert (inside(root) / "f").read_bytes() == A
    assert_reads(client, "f", [b"aaaa"])
    assert health(daemon) == "no_space"

    (inside(small) / "ballast").unlink()
    assert client.append("f", b"bbbb", large, **ONCE).index == 1
    assert (inside(root) / "f").read_bytes() == A + B + frame(large)
    assert health(daemon) is None
