"""What 5,000 parked followers cost, and how soon one wakes."""

import http.client
import resource
import socket
import statistics
import struct
import time
from contextlib import ExitStack
from pathlib import Path

import servers
from harness import Settings, anonymous_kib, make_data
from loads import recordctl_bench
from servers import Server

PARKED = 5000


def http_wait(index: int, seconds: int) -> bytes:
    target = f"/records?file=log&index={index}&wait={seconds}"
    return f"GET {target} HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n".encode()


def binary_wait(index: int, seconds: int) -> bytes:
    hello = struct.pack("<IBBHQHHH", 6, 1, 0, 0, 1, 1, 1, 0)
    read = struct.pack("<H3sQBqII", 3, b"log", 0, 0, index, 1, seconds * 1000)
    return b"\x89REC" + hello + struct.pack("<IBBHQ", len(read), 2, 0, 0, 2) + read


def descriptors(ours: Server) -> int:
    return sum(1 for _ in Path(f"/proc/{ours.pid}/fd").iterdir())


def park(settings: Settings, ours: Server, name: str, port: int, request: bytes) -> None:
    url = f"recordd://127.0.0.1:{ours.ports[1]}/other"
    alone = recordctl_bench(settings, url, 256, 1, settings.seconds).p99_us
    memory, open_before = anonymous_kib(ours.pid), descriptors(ours)
    with ExitStack() as links:
        for _ in range(PARKED):
            links.enter_context(socket.create_connection(("127.0.0.1", port))).sendall(request)
        time.sleep(1)
        each = (anonymous_kib(ours.pid) - memory) / PARKED
        beside = recordctl_bench(settings, url, 256, 1, settings.seconds).p99_us
    left = time.monotonic()
    while descriptors(ours) > open_before + 2 and time.monotonic() - left < 30:
        time.sleep(0.01)
    print(
        f"  {name:8}{each:5.1f} KiB each (target 64); a reader's p99 {beside / alone:.2f}x "
        f"(target 5x); all freed {time.monotonic() - left:.2f} s after leaving (target 1)"
    )


def wake(ours: Server) -> None:
    writer = http.client.HTTPConnection("127.0.0.1", ours.ports[0])
    delays = []
    for index in range(1, 501):
        with socket.create_connection(("127.0.0.1", ours.ports[0])) as follower:
            follower.sendall(http_wait(index, 10))
            time.sleep(0.002)
            writer.request("POST", "/records?file=log", b"x")
            writer.getresponse().read()
            acknowledged = time.monotonic()
            if not follower.recv(4096).startswith(b"HTTP/1.1 200"):
                raise SystemExit("a follower missed its record")
            delays.append((time.monotonic() - acknowledged) * 1000)
    print(
        f"  A follower wakes {statistics.median(delays):.2f} ms after the acknowledgement, and "
        f"{max(delays):.2f} ms at worst (target 50)"
    )


def run(settings: Settings) -> None:
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    folder = settings.scratch / "followers"
    folder.mkdir()
    make_data(settings, folder / "log", 1, 1)
    make_data(settings, folder / "other", 100_000, 1024)
    print(f"\n{PARKED:,} parked followers")
    for name, port, request in (("HTTP", 0, http_wait), ("binary", 1, binary_wait)):
        with servers.recordd(settings, folder) as ours:
            park(settings, ours, name, ours.ports[port], request(1, 600))
    with servers.recordd(settings, folder, "--writable") as ours:
        wake(ours)
