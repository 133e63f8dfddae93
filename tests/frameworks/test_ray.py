"""Runs the tests of Ray where nothing but loopback exists, since Ray probes outside addresses."""

import os
import subprocess
import sys
from pathlib import Path

from support.programs import environment


def test_ray_in_a_network_of_its_own():
    # With process numbers of its own too, nothing that Ray starts can outlive the tests.
    unshare = ["unshare", "--net", "--pid", "--mount-proc", "--kill-child"]
    if os.geteuid() != 0:
        unshare.append("--map-root-user")
    cases = [sys.executable, "-m", "pytest", Path(__file__).with_name("ray_cases.py")]
    done = subprocess.run(
        [*unshare, "sh", "-c", 'ip link set lo up && "$@"', "sh", *cases],
        env=environment(PATH=f"{os.environ['PATH']}:/usr/sbin:/sbin"),
        timeout=900,
        check=False,
    )
    assert done.returncode == 0
