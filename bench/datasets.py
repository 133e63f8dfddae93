"""Random batches from many shards, from gzip, and from a cold disk."""

import http.client
import os
import random
import shutil
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import servers
from harness import (
    Contender,
    Outcome,
    Settings,
    Setup,
    compete,
    cpu_cost,
    drop_from_cache,
    make_data,
    output_of,
    run_parts,
)
from loads import count_records, recordctl_bench

SIZE = 1024
FRAME = SIZE + 16
SHARDS = 1024
PER_SHARD = 488
COLD_RECORDS = 4_000_000


def compare_warm(settings: Settings, folder: Path) -> None:
    whole = make_data(settings, folder / "whole", SHARDS * PER_SHARD, SIZE)
    with whole.open("rb") as file:
        for number in range(SHARDS):
            shard = folder / f"part-{number:05}-of-{SHARDS:05}"
            shard.write_bytes(file.read(PER_SHARD * FRAME))
    convert = [str(settings.build / "recordctl"), "convert", "--compression", "gzip"]
    output_of([*convert, str(whole), str(folder / "whole.gz")])
    os.sync()
    with servers.recordd(settings, folder) as ours:

        def contender(name: str, spec: str) -> Contender:
            url = f"recordd://127.0.0.1:{ours.ports[1]}/{spec}"
            load = partial(recordctl_bench, settings, url, 256, 2)
            load(5)  # until the pass over the gzip file has ended
            return Contender(name, [Setup("2 connections", ours.pid, load)])

        one = contender("one plain file", "whole")
        many = contender("1,024 shards", f"part@{SHARDS}")
        packed = contender("one gzip file", "whole.gz")
        compete("Batches of 256 x 1 KiB, warm", [one, many, packed], settings, cpu_cost)
    for other, target in ((many, 1.3), (packed, 1.25)):
        ratio = other.median(cpu_cost) / one.median(cpu_cost)
        print(f"  {other.name}: {ratio:.2f}x the CPU (target at most {target}x)")


def pread_loop(path: Path, advice: int, seconds: int) -> float:
    """Records per second."""
    drop_from_cache([path])
    chance = random.Random(1)
    count = 0
    with path.open("rb") as file:
        os.posix_fadvise(file.fileno(), 0, 0, advice)
        started = time.monotonic()
        while time.monotonic() - started < seconds:
            os.pread(file.fileno(), FRAME, chance.randrange(COLD_RECORDS) * FRAME)
            count += 1
    return count / seconds


def health_delays(port: int, seconds: int) -> list[float]:
    link = http.client.HTTPConnection("127.0.0.1", port)
    delays = []
    for _ in range(seconds * 200):
        asked = time.monotonic()
        link.request("GET", "/healthz")
        link.getresponse().read()
        delays.append((time.monotonic() - asked) * 1000)
        time.sleep(0.004)
    return delays


def cold_batches(settings: Settings, path: Path) -> tuple[Outcome, list[float]]:
    with servers.recordd(settings, path.parent) as ours, ThreadPoolExecutor() as pool:
        count_records(ours.ports[0], f"file={path.name}")
        drop_from_cache([path])
        delays = pool.submit(health_delays, ours.ports[0], 1)
        url = f"recordd://127.0.0.1:{ours.ports[1]}/{path.name}"
        return recordctl_bench(settings, url, 256, 1, 1), delays.result()


def compare_cold(settings: Settings, folder: Path) -> None:
    """Each round lasts a second, in which under a fifth of the file gets into the cache."""
    path = make_data(settings, folder / "cold", COLD_RECORDS, SIZE)
    remote, local, delays = [], [], []
    for _ in range(settings.rounds):
        outcome, health = cold_batches(settings, path)
        remote.append(outcome.records / outcome.seconds)
        delays += health
        advices = (os.POSIX_FADV_NORMAL, os.POSIX_FADV_RANDOM)
        local.append(max(pread_loop(path, advice, 1) for advice in advices))
    ours, theirs = statistics.median(remote), statistics.median(local)
    print("\nRandom 1 KiB records from a cold 4 GiB file, one client")
    print(f"  recordd, batches of 256: {ours:,.0f}/s; a local loop of pread: {theirs:,.0f}/s")
    print(f"  {ours / theirs:.2f}x (target 2.5x)")
    print(f"  /healthz meanwhile: p99 {statistics.quantiles(delays, n=100)[-1]:.1f} ms (target 50)")


def run(settings: Settings) -> None:
    folder = settings.scratch / "datasets"
    folder.mkdir()
    parts = {"datasets/warm": compare_warm, "datasets/cold": compare_cold}
    run_parts(settings, {name: partial(part, settings, folder) for name, part in parts.items()})
    shutil.rmtree(folder)
