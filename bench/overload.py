"""What careless clients and a slow disk cost the others. It also runs on its own."""

import http.client
import resource
import socket
import statistics
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import servers
from followers import descriptors
from harness import Settings, anonymous_kib, drop_from_cache, make_data, run_parts
from servers import Server

MEMORY_MIB = 256
TIMEOUT_S = 5
HELLO = b"\x89REC" + struct.pack("<IBBHQHHH", 6, 1, 0, 0, 1, 1, 1, 0)
HELLO_REPLY_SIZE = 39


def http_get(target: str) -> bytes:
    return f"GET {target} HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n".encode()


def binary_read(file: str) -> bytes:
    body = struct.pack("<H", len(file)) + file.encode() + struct.pack("<QBqII", 0, 0, 0, 1, 0)
    return struct.pack("<IBBHQ", len(body), 2, 0, 0, 2) + body


def connect(stack: ExitStack, port: int, data: bytes) -> socket.socket:
    link = stack.enter_context(socket.create_connection(("127.0.0.1", port)))
    link.sendall(data)
    return link


@contextmanager
def probes(ours: Server) -> Iterator[dict[str, Callable[[], None]]]:
    """Each makes one small request, on a connection that it keeps."""
    with ExitStack() as stack:
        web = stack.enter_context(closing(http.client.HTTPConnection("127.0.0.1", ours.ports[0])))
        link = connect(stack, ours.ports[1], HELLO)
        link.recv(HELLO_REPLY_SIZE, socket.MSG_WAITALL)

        def get(target: str, status: int = 200) -> None:
            web.request("GET", target)
            reply = web.getresponse()
            if (body := reply.read()) and reply.status != status:
                raise SystemExit(f"{target} gave {body!r}")

        def read() -> None:
            link.sendall(binary_read("small"))
            length, _, status = struct.unpack("<IBB10x", link.recv(16, socket.MSG_WAITALL))
            if (body := link.recv(length, socket.MSG_WAITALL)) and status:
                raise SystemExit(f"a binary read gave {body!r}")

        yield {
            "health": lambda: get("/healthz"),
            "HTTP": lambda: get("/records?file=small&index=0"),
            "binary": read,
            "refusal": lambda: get("/records?file=outward&index=0", 403),
        }


def p99_ms(ours: Server, goes_on: Callable[[], bool]) -> dict[str, float]:
    with probes(ours) as all_probes:
        delays: dict[str, list[float]] = {name: [] for name in all_probes}
        while goes_on() or len(delays["HTTP"]) < 2:
            for name, probe in all_probes.items():
                began = time.perf_counter()
                probe()
                delays[name].append((time.perf_counter() - began) * 1000)
    return {
        name: statistics.quantiles(v, n=100, method="inclusive")[-1] for name, v in delays.items()
    }


def lasting(seconds: float) -> Callable[[], bool]:
    until = time.monotonic() + seconds
    return lambda: time.monotonic() < until


def seconds_until(condition: Callable[[], bool]) -> float:
    began = time.monotonic()
    while not condition():
        if time.monotonic() > began + 60:
            raise SystemExit("recordd has not let its clients go")
        time.sleep(0.01)
    return time.monotonic() - began


def unread(settings: Settings, folder: Path) -> None:
    print(f"\n100 clients pipeline reads of 4 MiB and never read, with --memory {MEMORY_MIB}M")
    flags = ["--memory", f"{MEMORY_MIB}M", "--client-timeout", str(settings.seconds + TIMEOUT_S)]
    for name, port, requests in (
        ("HTTP", 0, http_get("/records?file=large&index=0") * 100),
        ("binary", 1, HELLO + binary_read("large") * 100),
    ):
        with servers.recordd(settings, folder, *flags) as ours, ExitStack() as stack:
            alone = p99_ms(ours, lasting(settings.seconds))
            for _ in range(100):
                connect(stack, ours.ports[port], requests)
            peak_kib = 0
            filling = lasting(2)
            while filling():
                peak_kib = max(peak_kib, anonymous_kib(ours.pid))
                time.sleep(0.005)
            beside = p99_ms(ours, lasting(settings.seconds))
        ratios = ", ".join(f"{p} {beside[p] / alone[p]:.2f}x" for p in ("HTTP", "binary"))
        print(
            f"  {name:8}memory {peak_kib / 1024 / MEMORY_MIB:.2f}x (target 1.2x); "
            f"the p99 of others: {ratios} (target 5x)"
        )
    print(f"  A link that leads outside is refused in {alone['refusal']:.2f} ms (p99; target 100)")


def crowd(settings: Settings, folder: Path) -> None:
    count = min(10_000, resource.getrlimit(resource.RLIMIT_NOFILE)[1] // 2 - 10)
    print(f"\n{count:,} connections that have each made a request")
    for name, port, request in (
        ("HTTP", 0, http_get("/records?file=small&index=0")),
        ("binary", 1, HELLO + binary_read("small")),
    ):
        with servers.recordd(settings, folder, "--client-timeout", "600") as ours:
            alone = p99_ms(ours, lasting(settings.seconds))
            before = anonymous_kib(ours.pid)
            with ExitStack() as stack:
                for _ in range(count):
                    connect(stack, ours.ports[port], request).recv(4096)
                each = (anonymous_kib(ours.pid) - before) / count
                beside = p99_ms(ours, lasting(settings.seconds))
            ratio = beside[name] / alone[name]
            left = time.monotonic()
            p99_ms(ours, lasting(0))
            print(
                f"  {name:8}{each:5.1f} KiB each; the p99 of others {ratio:.2f}x; "
                f"a new client is served {time.monotonic() - left:.2f} s after all leave (target 1)"
            )


def drips(settings: Settings, folder: Path) -> None:
    post = b"POST /records?file=log HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: 9999\r\n\r\n"
    append = HELLO + struct.pack("<IBBHQ", 9999, 4, 0, 0, 2)
    starts = [(0, b"GET /"), (0, post), (1, HELLO[:4] + append[-16:]), (1, append)]
    flags = ["--writable", "--client-timeout", str(TIMEOUT_S)]
    with servers.recordd(settings, folder, *flags) as ours, ExitStack() as stack:
        before = descriptors(ours)
        links = [connect(stack, ours.ports[port], data) for port, data in starts * 250]

        def drip() -> bool:
            for link in links:
                with suppress(ConnectionError):
                    link.send(b"x")
            time.sleep(0.05)
            return descriptors(ours) <= before

        late_s = seconds_until(drip) - TIMEOUT_S
    print(f"\n1,000 drip-fed requests are closed {late_s:.2f} s after the deadline (target 1)")


@contextmanager
def with_slow_syncs(settings: Settings, folder: Path, cache: Path) -> Iterator[Server]:
    ports = servers.free_ports(2)
    command = [
        *("strace", "-D", "-f", "--seccomp-bpf", "-o", "/dev/null", "-e", "trace=fdatasync"),
        *("-e", "inject=fdatasync:delay_enter=2s", settings.build / "recordd", "--writable"),
        *("--http", f"127.0.0.1:{ports[0]}", "--binary", f"127.0.0.1:{ports[1]}"),
        *("--cache-dir", cache, "--state-dir", cache, folder),
    ]
    with servers.running(command, ports) as server:
        yield server


def beside_slow_work(settings: Settings, parent: Path, name: str) -> None:
    with tempfile.TemporaryDirectory(dir=parent) as scratch:
        folder = populate(settings, Path(scratch))
        drop_from_cache([make_data(settings, folder / "cold", 10_000_000, 16)])
        with with_slow_syncs(settings, folder, Path(scratch)) as ours, ExitStack() as stack:
            p99_ms(ours, lasting(0))
            url = f"http://127.0.0.1:{ours.ports[0]}/files/large#[1-1000000]"
            stream = stack.enter_context(
                subprocess.Popen(["curl", "-s", url], stdout=subprocess.DEVNULL)
            )
            stack.callback(stream.terminate)
            post = (
                b"POST /records?file=log HTTP/1.1\r\nHost: localhost\r\nContent-Length: 1\r\n\r\nx"
            )
            requests = [post, *[http_get("/info?file=cold")] * 100]
            links = [connect(stack, ours.ports[0], request) for request in requests]
            with ThreadPoolExecutor() as pool:
                replies = pool.submit(lambda: [link.recv(10) for link in links[1:]])
                delays = p99_ms(ours, lambda: not replies.done())
            if {*replies.result(), links[0].recv(10)} != {b"HTTP/1.1 2"}:
                raise SystemExit("the slow work has failed")
    print(
        f"  {name:8}" + ", ".join(f"{p} {delays[p]:.1f} ms" for p in ("health", "HTTP", "binary"))
    )


def slow_work(settings: Settings) -> None:
    print("\nThe p99 beside a download, 2 s syncs and the indexing of 10 M records (target 50 ms)")
    beside_slow_work(settings, settings.scratch, "disk")
    beside_slow_work(settings, Path("/dev/shm"), "tmpfs")


def populate(settings: Settings, parent: Path) -> Path:
    folder = parent / "overload"
    folder.mkdir()
    make_data(settings, folder / "small", 1, 1024)
    make_data(settings, folder / "large", 16, 4 << 20)
    (folder / "outward").symlink_to("..")
    return folder


def run(settings: Settings) -> None:
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    folder = populate(settings, settings.scratch)
    run_parts(
        settings,
        {
            "overload/unread": lambda: unread(settings, folder),
            "overload/crowd": lambda: crowd(settings, folder),
            "overload/drips": lambda: drips(settings, folder),
            "overload/slow-work": lambda: slow_work(settings),
        },
    )


if __name__ == "__main__":
    if len(sys.argv) != 2:
        raise SystemExit("usage: python3 bench/overload.py BUILD_FOLDER")
    build = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory(prefix="bench-", dir=build) as own_scratch:
        run(Settings(build, Path(own_scratch), seconds=3, rounds=1, only=""))
