"""The files that the read benchmarks use, and the requests for their records."""

import json
import random
import socket
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from harness import Settings, make_data
from loads import redis_cli

HEADER, OVERHEAD = 12, 16


@dataclass(frozen=True)
class Data:
    """Each file has 200 MiB or more, far more than the processor's caches hold."""

    name: str
    title: str
    count: int
    size: int
    is_skewed: bool = False

    def path(self, settings: Settings) -> Path:
        """Makes the file if it is not there yet."""
        path = settings.scratch / "reads" / self.name
        if not path.exists():
            make_data(settings, path, self.count, self.size, *["skewed"] * self.is_skewed)
        return path

    def offset(self, number: int) -> int:
        return number * (self.size + OVERHEAD)

    def payload_range(self, number: int) -> str:
        start = self.offset(number) + HEADER
        return f"{start}-{start + self.size - 1}"

    def draws(self, batch: int) -> Iterator[list[int]]:
        chance = random.Random(1)
        for _ in range(self.count // batch):
            yield [chance.randrange(self.count) for _ in range(batch)]


TINY = Data("tiny.tfrecord", "100 bytes", 2_000_000, 100)
SMALL = Data("small.tfrecord", "1 KiB", 500_000, 1024)
LARGE = Data("large.tfrecord", "110 KiB", 4_600, 110 * 1024)
SKEWED = Data("skewed.tfrecord", "128 bytes to 128 KiB, skewed", 500_000, 128, is_skewed=True)


def get(target: str, *headers: str) -> str:
    return "\r\n".join([f"GET {target} HTTP/1.1", "Host: 127.0.0.1", *headers, "", ""])


def range_request(data: Data, numbers: list[int]) -> str:
    return get(f"/{data.name}", f"Range: bytes={','.join(map(data.payload_range, numbers))}")


def record_request(data: Data, numbers: list[int]) -> str:
    return get(f"/records?file={data.name}&offset={data.offset(numbers[0])}")


def batch_request(data: Data, numbers: list[int]) -> str:
    body = json.dumps({"indices": numbers})
    return (
        f"POST /records/batch?file={data.name} HTTP/1.1\r\nHost: 127.0.0.1\r\n"
        f"Content-Length: {len(body)}\r\n\r\n{body}"
    )


def fill_redis(port: int, path: Path, count: int) -> None:
    """The keys are those that redis-benchmark draws."""
    with (
        socket.create_connection(("127.0.0.1", port)) as link,
        link.makefile("wb") as commands,
        path.open("rb") as file,
    ):
        commands.write(b"CLIENT REPLY OFF\r\n")
        for number in range(count):
            size = int.from_bytes(file.read(HEADER)[:8], "little")
            commands.write(b"*3\r\n$3\r\nSET\r\n$12\r\n%012d\r\n$%d\r\n" % (number, size))
            commands.write(file.read(size + OVERHEAD - HEADER)[:size] + b"\r\n")
        commands.write(b"CLIENT REPLY ON\r\n")
        commands.flush()
        link.recv(16)
    if int(redis_cli(port, "dbsize")) != count:
        raise SystemExit("Redis did not take all the records")
