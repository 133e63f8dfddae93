"""Indexing and verifying, on one core, beside the tfrecord package and tf.data."""

import os
import shutil
import statistics
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from pathlib import Path

import servers
from harness import (
    SERVER_CORE,
    Settings,
    anonymous_kib,
    drop_from_cache,
    make_data,
    output_of,
    pinned,
    run_parts,
)
from loads import count_records

SHARDS = 10_000
PER_SHARD = 9_000

# Each peer prints the seconds of its work alone, without its start-up, and the records it saw.
TFRECORD_INDEXER = """
import sys, time
from tfrecord.tools.tfrecord2idx import create_index
started = time.monotonic()
create_index(sys.argv[1], sys.argv[2])
print(time.monotonic() - started, sum(1 for _ in open(sys.argv[2])))
"""

TF_DATA_READER = """
import sys, time
import tensorflow as tf
def read(buffer_size):
    records = tf.data.TFRecordDataset(sys.argv[1], sys.argv[2], buffer_size).batch(1024)
    started = time.monotonic()
    count = int(records.reduce(0, lambda total, batch: total + tf.size(batch)))
    return time.monotonic() - started, count
print(*min(read(size) for size in (None, 1 << 20, 16 << 20) for _ in range(2)))
"""


def peer_seconds(settings: Settings, venv: str, code: str, count: int, *arguments: object) -> float:
    python = settings.build.parent / f"venv-{venv}/bin/python"
    seconds, seen = output_of(pinned(SERVER_CORE, python, "-c", code, *arguments)).split()
    if int(seen) != count:
        raise SystemExit(f"the peer saw {seen} of {count} records")
    return float(seconds)


def recordctl_seconds(settings: Settings, *arguments: object) -> float:
    command = pinned(SERVER_CORE, settings.build / "recordctl", *arguments)
    with (settings.scratch / "output").open("wb") as output:
        started = time.monotonic()
        subprocess.run(command, stdout=output, check=True)
        return time.monotonic() - started


def opening(settings: Settings, folder: Path, query: str, count: int) -> tuple[float, float]:
    """The seconds until a new daemon knows the count, and its peak of anonymous MiB."""
    with servers.recordd(settings, folder) as ours, ThreadPoolExecutor() as pool:
        started = time.monotonic()
        counting = pool.submit(count_records, ours.ports[0], query)
        peak = anonymous_kib(ours.pid)
        while wait([counting], timeout=0.01).not_done:
            peak = max(peak, anonymous_kib(ours.pid))
        if counting.result() != count:
            raise SystemExit(f"recordd counted {counting.result()} of {count} records")
        return time.monotonic() - started, peak / 1024


def forget_cache(settings: Settings) -> None:
    shutil.rmtree(settings.scratch / "cache", ignore_errors=True)
    os.sync()


def first_opening(settings: Settings, path: Path, count: int) -> tuple[float, float]:
    results = []
    for _ in range(settings.rounds):
        forget_cache(settings)
        results.append(opening(settings, path.parent, f"file={path.name}", count))
    return statistics.median(result[0] for result in results), max(result[1] for result in results)


def compare_indexers(settings: Settings, folder: Path) -> None:
    count = 5_000_000
    path = make_data(settings, folder / "small", count, 100)
    text = settings.scratch / "small.idx"
    theirs = min(
        peer_seconds(settings, "bench", TFRECORD_INDEXER, count, path, text) for _ in range(2)
    )
    print(f"\nIndexing 5 million records of 100 bytes; the tfrecord package: {theirs:.2f} s")
    for name, ours in (
        ("recordd", first_opening(settings, path, count)[0]),
        ("recordctl index", min(recordctl_seconds(settings, "index", path) for _ in range(2))),
    ):
        print(f"  {name}: {ours:.2f} s, {theirs / ours:.1f}x (target 10x)")


def compare_verify(settings: Settings, folder: Path) -> None:
    print("\nVerifying about 500 MB on one core, beside tf.data reading it")
    for count, size in ((500_000, 1024), (4_600, 110 * 1024)):
        plain = make_data(settings, folder / f"plain-{size}", count, size)
        packed = folder / f"gzip-{size}"
        recordctl_seconds(settings, "convert", plain, packed, "--compression", "gzip")
        for path, codec, target in ((plain, "", 3), (packed, "GZIP", 1.5)):
            verify = partial(recordctl_seconds, settings, "verify", "--threads", 1, path)
            ours = min(verify() for _ in range(6))
            theirs = peer_seconds(settings, "tensorflow", TF_DATA_READER, count, path, codec)
            print(
                f"  {size // 1024:3} KiB records, {codec.lower() or 'plain':5}: {ours:.2f} s "
                f"against {theirs:.2f} s, {theirs / ours:.1f}x (target {target}x)"
            )


def compare_reopening(settings: Settings, folder: Path) -> None:
    content = make_data(settings, settings.scratch / "shard", PER_SHARD, 100).read_bytes()
    shards = [folder / f"part-{number:05}-of-{SHARDS:05}" for number in range(SHARDS)]
    for shard in shards:
        shard.write_bytes(content)
    forget_cache(settings)
    drop_from_cache(shards)
    reopen = partial(opening, settings, folder, f"dataset=part@{SHARDS}", SHARDS * PER_SHARD)
    first = reopen()[0]
    os.sync()
    again = statistics.median(reopen()[0] for _ in range(settings.rounds))
    print(f"\nOpening 10,000 shards of 1 MB from the disk: {first:.2f} s")
    print(f"  After a restart: {again:.2f} s, {first / again:.1f}x (target 20x)")


def compare_sizes(settings: Settings, folder: Path) -> None:
    (small, _), (large, peak) = (
        first_opening(settings, make_data(settings, folder / str(count), count, 16), count)
        for count in (10_000_000, 100_000_000)
    )
    print(f"\nIndexing 10 and 100 million records of 16 bytes: {small:.2f} s and {large:.2f} s")
    print(f"  {large / small:.1f}x (target at most 12x), in {peak:.0f} MiB (target under 128)")


def run(settings: Settings) -> None:
    def in_own_folder(name: str) -> None:
        folder = settings.scratch / "indexing"
        folder.mkdir()
        parts[name](settings, folder)
        shutil.rmtree(folder)

    parts = {
        "indexing/small": compare_indexers,
        "indexing/verify": compare_verify,
        "indexing/reopen": compare_reopening,
        "indexing/scale": compare_sizes,
    }
    run_parts(settings, {name: partial(in_own_folder, name) for name in parts})
