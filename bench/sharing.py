"""Whether event loops share a lock or a written cache line while they read. Two cores cannot show
how reads scale, so sharing_probe.c counts the lines that would move between four."""

import os
import re
import urllib.request
from collections.abc import Callable
from functools import partial
from pathlib import Path

import servers
from harness import Outcome, Settings, make_data, output_of
from loads import count_records, read_load, recordctl_bench, save_requests, wrk
from read_data import Data, record_request

LOOPS = 4
CONNECTIONS = 2 * LOOPS
DATA = Data("a.tfrecord", "1 KiB", 20_000, 1024)


def run(settings: Settings) -> None:
    folder = settings.scratch / "sharing"
    folder.mkdir()
    for name in (DATA.name, "b.tfrecord"):
        make_data(settings, folder / name, DATA.count, DATA.size)
    count, probe = settings.scratch / "moves", settings.scratch / "sharing_probe.so"
    count.write_bytes(bytes(8))
    source = Path(__file__).with_name("sharing_probe.c")
    build = settings.build.with_name("threads")
    daemon = os.fspath(build / ".libs/recordd")
    (runtime,) = re.findall(r"NEEDED +(libtsan\S+)", output_of(["objdump", "-p", daemon]))
    flags = ["-O2", "-D_GNU_SOURCE", "-shared", "-fPIC", f"-Wl,-soname,{runtime}"]
    output_of(["cc", *flags, "-o", str(probe), str(source)])
    requests = save_requests(
        settings.scratch / "sharing-requests",
        (record_request(DATA, numbers).encode() for numbers in DATA.draws(1)),
    )
    libraries = f"LD_PRELOAD={probe}", f"LD_LIBRARY_PATH={build}/lib/.libs"
    program = ["env", *libraries, f"SHARING_COUNT={count}", daemon]

    def report(title: str, load: Callable[[int], Outcome], batch: int) -> None:
        load(1)
        before = int.from_bytes(count.read_bytes(), "little")
        served = load(settings.seconds).records // batch
        moved = int.from_bytes(count.read_bytes(), "little") - before
        print(f"  {title:44}{served:12,}{moved:12,}{moved / served:14.3f}", flush=True)

    with servers.recordd(settings, folder, "--threads", str(LOOPS), program=program) as ours:
        http, binary = ours.ports
        count_records(http, "dataset=.")
        url = f"recordd://127.0.0.1:{binary}"
        gets = partial(wrk, http, requests, 1, DATA.size, CONNECTIONS)
        target = f"127.0.0.1:{binary}", DATA.name, DATA.count
        print(f"\nCache lines that move between {LOOPS} loops, connecting and renewals included")
        print(f"  {'':44}{'requests':>12}{'lines':>12}{'per request':>14}")
        report("Single GETs", gets, 1)
        report("Pipelined reads", partial(read_load, settings, target, 64, CONNECTIONS), 1)
        for title, name in (("a file", DATA.name), ("a data set", "*.tfrecord")):
            load = partial(recordctl_bench, settings, f"{url}/{name}", 16, CONNECTIONS)
            report(f"Batches of 16 from {title}", load, 16)
        window = f"http://127.0.0.1:{http}/trace/profile?start={10**12}&end={10**12 + 1}"
        urllib.request.urlopen(window, b"").close()
        report("Control: GETs, numbered under a shared lock", gets, 1)
