"""Random reads from a warm cache, beside nginx and Redis, in records per server CPU second."""

import json
import random
import socket
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import servers
from harness import (
    Contender,
    Settings,
    Setup,
    anonymous_kib,
    compete,
    cpu_cost,
    cpu_seconds,
    judge,
    make_data,
    run_parts,
)
from loads import RedisBenchmark, recordctl_bench, redis_cli, save_requests, wrk
from servers import Server

BATCH = 256
BATCH_CONNECTIONS = (2, 8)
SINGLE_CONNECTIONS = (16, 64)
HEADER, OVERHEAD = 12, 16


@dataclass(frozen=True)
class Data:
    """Each file is about 500 MiB, far more than the processor's caches hold."""

    name: str
    count: int
    size: int

    def offset(self, number: int) -> int:
        return number * (self.size + OVERHEAD)

    def payload_range(self, number: int) -> str:
        start = self.offset(number) + HEADER
        return f"{start}-{start + self.size - 1}"

    def draws(self, batch: int) -> Iterator[list[int]]:
        chance = random.Random(1)
        for _ in range(self.count // batch):
            yield [chance.randrange(self.count) for _ in range(batch)]


SMALL = Data("small.tfrecord", 500_000, 1024)
LARGE = Data("large.tfrecord", 4_600, 110 * 1024)


def range_request(data: Data, numbers: list[int]) -> str:
    ranges = ",".join(map(data.payload_range, numbers))
    return f"GET /{data.name} HTTP/1.1\r\nHost: 127.0.0.1\r\nRange: bytes={ranges}\r\n\r\n"


def record_request(data: Data, numbers: list[int]) -> str:
    target = f"/records?file={data.name}&offset={data.offset(numbers[0])}"
    return f"GET {target} HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n"


def batch_request(data: Data, numbers: list[int]) -> str:
    body = json.dumps({"indices": numbers})
    return (
        f"POST /records/batch?file={data.name} HTTP/1.1\r\nHost: 127.0.0.1\r\n"
        f"Content-Length: {len(body)}\r\n\r\n{body}"
    )


def http_contender(
    settings: Settings,
    name: str,
    pid: int,
    ports: dict[str, int],
    data: Data,
    batch: int,
    request: Callable[[Data, list[int]], str],
) -> Contender:
    path = settings.scratch / f"{request.__name__}-{data.name}-{batch}"
    save_requests(path, (request(data, numbers).encode() for numbers in data.draws(batch)))
    setups = [
        Setup(f"{mode}{count} connections", pid, partial(wrk, port, path, batch, data.size, count))
        for mode, port in ports.items()
        for count in (SINGLE_CONNECTIONS if batch == 1 else BATCH_CONNECTIONS)
    ]
    return Contender(name, setups)


def nginx_contender(
    settings: Settings, name: str, nginx: Server, data: Data, batch: int
) -> Contender:
    ports = {f"{mode}, ": port for mode, port in zip(servers.NGINX_MODES, nginx.ports, strict=True)}
    return http_contender(settings, name, nginx.pid, ports, data, batch, range_request)


def fill_redis(port: int, path: Path, data: Data) -> None:
    with socket.create_connection(("127.0.0.1", port)) as link, path.open("rb") as file:
        link.sendall(b"CLIENT REPLY OFF\r\n")
        for number in range(data.count):
            payload = file.read(data.size + OVERHEAD)[HEADER : HEADER + data.size]
            command = b"*3\r\n$3\r\nSET\r\n$12\r\n%012d\r\n$%d\r\n" % (number, data.size)
            link.sendall(command + payload + b"\r\n")
        link.sendall(b"CLIENT REPLY ON\r\n")
        link.recv(16)
    if int(redis_cli(port, "dbsize")) != data.count:
        raise SystemExit("Redis did not take all the records")


def compare_batches(settings: Settings, folder: Path, ours: Server, nginx: Server) -> None:
    url = f"recordd://127.0.0.1:{ours.ports[1]}/{SMALL.name}"
    binary = Contender(
        "recordd binary",
        [
            Setup(f"{n} connections", ours.pid, partial(recordctl_bench, settings, url, BATCH, n))
            for n in BATCH_CONNECTIONS
        ],
    )
    http = http_contender(
        settings, "recordd HTTP", ours.pid, {"": ours.ports[0]}, SMALL, BATCH, batch_request
    )
    ranges = nginx_contender(settings, "nginx multi-range", nginx, SMALL, BATCH)
    with servers.redis(settings) as redis:
        port = redis.ports[0]
        fill_redis(port, folder / SMALL.name, SMALL)
        words = ["MGET", *["__rand_int__"] * BATCH]
        setups = [
            Setup(
                f"{n} connections",
                redis.pid,
                RedisBenchmark(port, ["-c", n, "-r", SMALL.count], words, BATCH),
            )
            for n in BATCH_CONNECTIONS
        ]
        mget = Contender("Redis MGET", setups)
        compete("Batches of 256 x 1 KiB", [binary, http, mget, ranges], settings, cpu_cost)
    judge(binary, mget, 2, cpu_cost)
    judge(binary, ranges, 10, cpu_cost)
    judge(http, mget, 1.5, cpu_cost)


def compare_singles(
    settings: Settings, data: Data, target: float, ours: Server, nginx: Server
) -> None:
    http = http_contender(
        settings, "recordd HTTP", ours.pid, {"": ours.ports[0]}, data, 1, record_request
    )
    ranges = nginx_contender(settings, "nginx Range", nginx, data, 1)
    compete(f"One {data.size // 1024} KiB record per GET", [http, ranges], settings, cpu_cost)
    judge(http, ranges, target, cpu_cost)


def report_idle(ours: Server) -> None:
    time.sleep(15)  # until it has closed its files
    before = cpu_seconds(ours.pid)
    time.sleep(5)
    spent = cpu_seconds(ours.pid) - before
    anonymous = anonymous_kib(ours.pid) / 1024
    print(f"\nIdle after all this: {anonymous:.1f} MiB of anonymous memory (target under 16),")
    print(f"  and {spent:.2f} s of CPU in 5 s (target 0)")


def run(settings: Settings) -> None:
    folder = settings.scratch / "reads"
    folder.mkdir()
    for data in (SMALL, LARGE):
        make_data(settings, folder / data.name, data.count, data.size)
    with servers.recordd(settings, folder) as ours, servers.nginx(settings, folder) as nginx:
        parts: dict[str, Callable[[], None]] = {
            "reads/batches": partial(compare_batches, settings, folder, ours, nginx),
            "reads/small": partial(compare_singles, settings, SMALL, 1.0, ours, nginx),
            "reads/large": partial(compare_singles, settings, LARGE, 0.95, ours, nginx),
            "reads/idle": partial(report_idle, ours),
        }
        run_parts(settings, parts)
