"""What a daemon uses: its cache folder, its reads and memory, and mounts of its own."""

import contextlib
import os
import re
import shlex
import threading
import time
from pathlib import Path

import pytest

from support.programs import RECORDD, run

KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30


class Cache:
    """A --cache-dir that outlasts a daemon."""

    def __init__(self, folder):
        self.folder = folder

    def arguments(self, size=None):
        return ["--cache-dir", self.folder, *(() if size is None else ("--cache-size", size))]

    def files(self, kind=""):
        """The status of each "index", "copy", "checkpoints" or "snapshot" file, by its path."""
        found = {}
        for path in sorted(self.folder.glob(f"*/*.{kind}*")):
            with contextlib.suppress(FileNotFoundError):
                found[path] = path.stat()
        return found

    def size(self, kind=""):
        return sum(status.st_size for status in self.files(kind).values())

    def stamps(self, kind=""):
        """What changes if a file is written again."""
        return {path: (s.st_ino, s.st_mtime_ns) for path, s in self.files(kind).items()}


def _proc(daemon, name):
    return Path(f"/proc/{daemon.process.pid}/{name}").read_text()


def bytes_read(daemon):
    """Through read calls, so far. Scans and inflating use them."""
    if not Path("/proc/self/io").exists():
        pytest.skip("this kernel does not count a process's reads")
    return int(re.search(r"^rchar: (\d+)", _proc(daemon, "io"), re.MULTILINE)[1])


def is_mapped(daemon, path):
    return str(path) in _proc(daemon, "maps")


def cpu_seconds(daemon):
    # The clock that clock_getcpuclockid() gives. /proc counts only hundredths.
    return time.clock_gettime(~daemon.process.pid << 3 | 2)


def anonymous_memory(daemon):
    return int(re.search(r"^RssAnon:\s*(\d+)", _proc(daemon, "status"), re.MULTILINE)[1]) * KIB


def is_sanitized(daemon):
    """A sanitizer keeps freed memory and more beside it, so under one no limit on memory holds."""
    return bool(re.search("lib[at]san", _proc(daemon, "maps")))


@contextlib.contextmanager
def heap_growing_less_than(daemon, limit):
    before = anonymous_memory(daemon)
    yield
    assert anonymous_memory(daemon) - before < limit or is_sanitized(daemon)


@contextlib.contextmanager
def within_budget(daemon, memory):
    """Meanwhile, anonymous memory must never be seen above `memory` and a fifth."""
    seen = []
    done = threading.Event()

    def watch():
        while not done.wait(0.005):
            seen.append(anonymous_memory(daemon))

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield
    finally:
        done.set()
        watcher.join()
    peak = max([anonymous_memory(daemon), *seen])
    print(f"anonymous memory reached {peak / memory:.2f} of --memory")
    assert peak <= 1.2 * memory or is_sanitized(daemon)


def make_cold(*paths):
    """Drops the files' pages from memory, apart from those that some process has mapped."""
    for path in paths:
        with path.open("rb") as file:
            os.fdatasync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def with_mounts(*mounts):
    """A command for recordd in a mount namespace of its own, after `mount` has run with each list
    of arguments. Skips the test where that is not permitted."""
    script = " && ".join(shlex.join(map(str, ["mount", *arguments])) for arguments in mounts)
    unshare = ["unshare", "--mount", *(["--map-root-user"] if os.geteuid() else [])]
    command = [*unshare, "sh", "-c", f'{script} && exec "$@"', "sh"]
    trial = run(*command, "true", status=None)
    if trial.returncode != 0:
        pytest.skip(f"mounting is not permitted: {trial.stderr.strip()}")
    return [*command, RECORDD]


def as_seen_by(daemon, path):
    """An absolute path within the daemon's mounts."""
    return Path(f"/proc/{daemon.process.pid}/root{path}")
