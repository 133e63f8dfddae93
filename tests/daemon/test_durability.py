"""An append is acknowledged only after its sync, and a failed one leaves the file as it was."""

import re
import resource
import time
from dataclasses import dataclass

import pytest

from support.client import refused
from support.frames import A, B, frame
from support.polling import eventually
from support.programs import RECORDD, run

WRITES = "write,writev,pwrite64,pwritev,pwritev2,sendto,sendmsg"
SYNCS = "fsync,fdatasync"


@dataclass
class Call:
    """A system call on a descriptor. `start` and `end` are line numbers in the trace."""

    name: str
    target: str
    start: int
    end: int
    result: str


def parse_trace(text):
    calls = []
    latest = {}
    for number, line in enumerate(text.splitlines()):
        thread, rest = line.split(maxsplit=1)
        result = rest.rpartition(" = ")[2].split()[0]
        if begun := re.match(r"(\w+)\(\d+<(.*?)>", rest):
            latest[thread] = Call(begun[1], begun[2], number, number, result)
            calls.append(latest[thread])
        elif rest.startswith("<..."):
            latest[thread].end, latest[thread].result = number, result
    return calls


@pytest.fixture
def trace(root):
    return root.parent / "trace"


@pytest.fixture
def serve_traced(serve, root, trace):
    probe = run("strace", "-o", trace, "true", status=None)
    if probe.returncode:
        pytest.skip(f"strace may not trace here: {probe.stderr}")

    def start(*options):
        # With -D the daemon keeps the process id. LeakSanitizer cannot work under a tracer.
        command = ["strace", "-D", "-f", "-y", "-o", trace, *options, RECORDD]
        return serve("--writable", root, command=command, env={"ASAN_OPTIONS": "detect_leaks=0"})

    return start


@pytest.mark.parametrize("name", ["existing", "new", "folder/deeper/new"])
def test_reply_follows_the_syncs(root, trace, serve_traced, transport, name):
    (root / "existing").write_bytes(A)
    # Slow syncs give a reply that does not wait for them the time to overtake.
    daemon = serve_traced(f"--trace={WRITES},{SYNCS}", f"--inject={SYNCS}:delay_enter=30ms")
    daemon.connect(transport).append(name, b"bbbb")
    daemon.stop()
    exited = re.compile(rf"^{daemon.process.pid} +\+\+\+ exited", re.MULTILINE)
    eventually(lambda: exited.search(trace.read_text()), "the end of the trace")

    calls = parse_trace(trace.read_text())
    path = root / name
    *_, write = (c for c in calls if c.target == str(path) and "write" in c.name)
    *_, reply = (c for c in calls if c.target.startswith("socket:"))
    syncs = [c for c in calls if "sync" in c.name and c.result == "0" and c.end < reply.start]
    assert str(path) in [sync.target for sync in syncs if sync.start > write.end]
    if name != "existing":
        changed_folders = {str(folder) for folder in path.parents if folder.is_relative_to(root)}
        assert changed_folders <= {sync.target for sync in syncs}


def test_readers_see_a_record_only_after_its_sync(root, serve_traced):
    (root / "f").write_bytes(A)
    daemon = serve_traced(f"--trace={SYNCS}", f"--inject={SYNCS}:delay_enter=1s", "-P", root / "f")
    reader = daemon.connect("http")

    def visible():
        record = reader.request("GET", "/records?file=f&offset=20").status == 200
        return record or reader.request("GET", "/files/f").body != A or reader.info("f").records > 1

    started = time.monotonic()
    append = daemon.connect("tcp").start_append("f", B)
    eventually(visible, "the record")
    assert time.monotonic() - started >= 1
    assert append.result().offset == 20


def test_failed_sync_is_never_acknowledged(root, serve_traced, transport):
    (root / "f").write_bytes(A)
    daemon = serve_traced(f"--trace={SYNCS}", f"--inject={SYNCS}:error=EIO", "-P", root / "f")
    client = daemon.connect(transport)
    with refused("outcome_unknown", file="f"):
        client.append("f", b"bbbb")
    assert client.get("f", offset=0) == b"aaaa"


def test_file_size_limit_rolls_back_and_appends_resume(root, daemon, client):
    # Large enough to keep the daemon's log, which is a file too, clear of the limit.
    content = frame(bytes(100_000))
    (root / "f").write_bytes(content)
    pid = daemon.process.pid
    soft, hard = resource.prlimit(pid, resource.RLIMIT_FSIZE)

    for room in (0, 10, 30):
        resource.prlimit(pid, resource.RLIMIT_FSIZE, (len(content) + room, hard))
        with refused("no_space", file="f"):
            client.append("f", b"lost", b"lost")
        assert (root / "f").read_bytes() == content
        payloads, end = client.read_all("f")
        assert (len(payloads), end.code) == (1, "out_of_range")

    resource.prlimit(pid, resource.RLIMIT_FSIZE, (soft, hard))
    assert client.append("f", b"bbbb").index == 1
    assert (root / "f").read_bytes() == content + B
