"""The unit's filter on system calls, against what the daemon's tests make it do."""

import os
import re
import sys

from support.programs import BUILD, BUILD_DEADLINE_S, RECORDD, SOURCE, run

# Every daemon makes this call, so seeing it shows that the others would be seen too.
WITNESS = "listen"
# These trace the daemon themselves, or spend their time in a client.
LEFT_OUT = ["test_durability.py", "test_systemd.py", "test_recordctl_*", "test_page*"]

# Only the calls in question stop the daemon, so the tests keep their pace.
TRACED_RECORDD = """#!/bin/sh
preload=${{LD_PRELOAD-}}; unset LD_PRELOAD
exec strace -D -f -qq --seccomp-bpf -e signal=none -e 'trace=!{unwatched}' \\
    ${{preload:+-E "LD_PRELOAD=$preload"}} -A -o '{folder}'/$$.calls '{recordd}' "$@"
"""


def expand(name):
    if not name.startswith("@"):
        return {name}
    listing = run("systemd-analyze", "syscall-filter", name).stdout.decode()
    members = re.findall(r"^ +([-@\w]+)$", listing, re.MULTILINE)
    return set().union(*map(expand, members))


def allowed_by(unit):
    allowed = set()
    for denies, names in re.findall(r"^SystemCallFilter=(~?)(.*)", unit, re.MULTILINE):
        calls = set().union(*map(expand, names.split()))
        allowed = allowed - calls if denies else allowed | calls
    # seccomp cannot look into the argument of this one, so it is refused outright.
    return allowed - {"openat2"} if "\nRestrictSUIDSGID=yes" in unit else allowed


def test_daemon_makes_no_call_that_the_unit_forbids(tmp_path):
    allowed = allowed_by((BUILD / "systemd/recordd.service").read_text())
    assert WITNESS in allowed
    assert "mount" not in allowed

    build = tmp_path / "build"
    build.mkdir()
    for entry in BUILD.iterdir():
        if entry != RECORDD:
            (build / entry.name).symlink_to(entry)
    unwatched = ",".join(f"?{call}" for call in sorted(allowed - {WITNESS}))
    script = TRACED_RECORDD.format(unwatched=unwatched, folder=tmp_path, recordd=RECORDD)
    (build / "recordd").write_text(script)
    (build / "recordd").chmod(0o755)

    suite = run(
        *(sys.executable, "-m", "pytest", "tests/daemon", "-m", "not slow", "-k", "not unix"),
        *(f"--ignore-glob=*/{pattern}" for pattern in LEFT_OUT),
        *("-n", 2 * len(os.sched_getaffinity(0)), "--basetemp", tmp_path / "tests"),
        cwd=SOURCE,
        env={"RECORDD_BUILD": build},
        status=None,
        timeout=BUILD_DEADLINE_S,
    )
    traces = [path.read_text() for path in tmp_path.glob("*.calls")]
    seen = set(re.findall(r"^\d+ +(\w+)\(", "\n".join(traces), re.MULTILINE))
    assert seen == {WITNESS}
    assert sum(WITNESS in trace for trace in traces) > 300
    assert suite.returncode == 0, suite.stdout.decode()[-10000:]
