"""Two processes of DistributedDataParallel, with gloo on loopback."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from support.programs import run


def test_ranks_take_equal_steps_over_uneven_shards(shards, tmp_path):
    url = shards(5, 0, 2)

    def rank(number):
        command = sys.executable, Path(__file__).with_name("ddp_rank.py"), url, number
        done = run(*command, tmp_path / "meeting", env={"GLOO_SOCKET_IFNAME": "lo"}, timeout=300)
        return json.loads(done.stdout.splitlines()[-1])

    with ThreadPoolExecutor() as pool:
        first, second = pool.map(rank, range(2))

    for remainder, steps, distinct in (("pad", 4, 7), ("drop", 3, 6)):
        for one, other in zip(first[remainder], second[remainder], strict=True):
            assert (len(one), len(other), len({*one, *other})) == (steps, steps, distinct)
        assert first[remainder][0] != first[remainder][1]
    assert (first["exact"], second["exact"]) == ([0, 2, 4, 6], [1, 3, 5])
    assert first["weight"] == second["weight"]
    assert abs(first["weight"] - 2) < abs(first["first_weight"] - 2) / 2
