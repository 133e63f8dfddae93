"""Records the client's waits during a range of training steps, as Chrome trace JSON."""

import collections
import contextlib
import json
import os
import threading
import time
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Any

_START = b'{"traceEvents": [\n'
_END = b"\n]}\n"
# A loop that ends inside its range leaves the window open, so only this many events are kept.
_MAX_PENDING = 1 << 18


class _Window:
    """Its file is whole after each step."""

    def __init__(self, path: Path) -> None:
        self.pending: collections.deque[dict[str, Any]] = collections.deque(maxlen=_MAX_PENDING)
        self.step_ended: float | None = None
        self._path = path
        name = {"name": "process_name", "ph": "M", "pid": os.getpid(), "args": {"name": "python"}}
        path.write_bytes(_START + json.dumps(name).encode() + _END)

    def save(self) -> None:
        with self._path.open("r+b") as file:
            file.seek(-len(_END), os.SEEK_END)
            for _ in range(len(self.pending)):
                file.write(b",\n" + json.dumps(self.pending.popleft()).encode())
            file.write(_END)


# Those that are open. They stay so between steps, where a loader fetches its batches.
windows: dict[tuple[int, int, object], _Window] = {}
os.register_at_fork(after_in_child=windows.clear)


def _event(name: str, category: str, started: float, **details: object) -> dict[str, Any]:
    return {
        "name": name,
        "cat": category,
        "ph": "X",
        "ts": started * 1e6,
        "dur": (time.monotonic() - started) * 1e6,
        "pid": os.getpid(),
        "tid": threading.get_native_id(),
        "args": details,
    }


def record(name: str, category: str, started: float, **details: object) -> None:
    """Notes what has lasted from `started`, on the monotonic clock, until now."""
    event = _event(name, category, started, **details)
    for window in list(windows.values()):
        window.pending.append(event)


@contextlib.contextmanager
def profile_range(
    step: int,
    start: int,
    end: int,
    exit_after: bool = False,
    *,
    path: str | os.PathLike[str] | None = None,
) -> Iterator[bool]:
    """Wraps one training step, and yields whether start <= step < end.

    From the first such step to the last, this process's waits for daemons are recorded in `path`,
    by default recordd-profile-PID.json. So is the time between steps, in which a loop waits for its
    next batch. With `exit_after`, leaving step end - 1 in any way raises SystemExit(0); an
    exception that this replaces is printed.
    """
    key = (start, end, path)
    if not start <= step < end:
        if abandoned := windows.pop(key, None):
            abandoned.save()
        yield False
        return

    if key not in windows:
        windows[key] = _Window(Path(path or f"recordd-profile-{os.getpid()}.json").absolute())
    if (ended := windows[key].step_ended) is not None:
        windows[key].pending.append(_event("between steps", "input", ended, step=int(step)))
    is_last = step == end - 1
    started = time.monotonic()
    try:
        yield True
    except BaseException:
        if is_last and exit_after:
            traceback.print_exc()
        raise
    finally:
        record(f"step {int(step)}", "step", started, step=int(step))
        if window := windows.pop(key, None) if is_last else windows.get(key):
            window.save()
            window.step_ended = time.monotonic()
        if is_last and exit_after:
            raise SystemExit(0)
