"""recordd.follow."""

import itertools
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import recordd
from support.frames import A, B, C, flipped, frames, random_payloads
from support.polling import DEADLINE_S, eventually
from support.proxy import cut, flip


def now(url, **options):
    return recordd.follow(url, idle_timeout=0, **options)


def test_a_record_that_is_written_byte_by_byte_comes_once(daemon, root):
    with (root / "log").open("wb", buffering=0) as log:
        log.write(A)
        follower = now(daemon.target("log"))
        got = list(follower)
        for byte in B:
            assert got == [b"aaaa"]
            log.write(bytes([byte]))
            got += follower
    assert got == [b"aaaa", b"bbbb"]


@pytest.mark.parametrize(
    ("start", "expected"), [(0, b"abcd"), (2, b"cd"), (-1, b"cd"), (-9, b"abcd"), ("end", b"d")]
)
def test_it_starts_where_it_is_told(daemon, root, start, expected):
    (root / "log").write_bytes(frames([b"a", b"b", b"c"]))
    cursor = now(daemon.target("log"), start=start).cursor
    with recordd.Writer(daemon.target("log")) as writer:
        writer.write(b"d")
    assert b"".join(now(daemon.target("log"), cursor=cursor)) == expected


def test_a_cursor_resumes_after_the_last_record_given_out(daemon, root):
    payloads = random_payloads(20)
    (root / "log").write_bytes(frames(payloads))
    follower = now(daemon.target("log"))
    for taken, _ in enumerate(follower, 1):
        assert list(now(daemon.target("log"), cursor=follower.cursor + "\r\n")) == payloads[taken:]
    assert taken == 20
    with pytest.raises(recordd.BadRequestError, match="not a cursor"):
        now(daemon.target("log"), cursor="20")


def test_it_goes_on_across_bad_replies(proxy, root):
    (root / "log").write_bytes(A + B + C)
    follower = now(proxy.target("log"))
    proxy.faults.extend([cut(-20), cut(-3), flip(-6)])
    assert list(follower) == [b"aaaa", b"bbbb", b"cccc"]


def test_it_waits_across_a_restart_that_changes_the_generation(daemon, restart, root):
    (root / "log").touch()
    url = daemon.target("log", "unix")
    follower = recordd.follow(url, idle_timeout=DEADLINE_S)
    with ThreadPoolExecutor(1) as thread, recordd.Writer(url) as writer:
        writer.write(b"before")
        writer.flush()
        assert next(follower) == b"before"
        generation = follower.cursor.split(":")[1]
        waiting = thread.submit(list, itertools.islice(follower, 1))
        daemon.kill()
        restart(daemon)
        writer.write(b"after")
        writer.flush()
        assert waiting.result(DEADLINE_S) == [b"after"]
    assert follower.cursor.split(":")[1] != generation


def test_a_replaced_file_is_stale(daemon, root):
    (root / "log").write_bytes(A + B)
    follower = now(daemon.target("log"))
    assert len(list(follower)) == 2
    (root / "new").write_bytes(A + C + C)
    (root / "new").replace(root / "log")
    for each in (follower, now(daemon.target("log"), cursor=follower.cursor)):
        with pytest.raises(recordd.StaleError):
            eventually(lambda each=each: list(each), "the change to show")


def test_damage_names_the_record_to_start_after(daemon, root):
    (root / "log").write_bytes(A + flipped(B, 13) + C)
    follower = now(daemon.target("log"))
    assert next(follower) == b"aaaa"
    with pytest.raises(recordd.DataLossError) as caught:
        next(follower)
    assert list(now(daemon.target("log"), start=caught.value.record + 1)) == [b"cccc"]


def test_ctrl_c_within_a_step_loses_no_record(daemon, root):
    (root / "log").write_bytes(A + B + C)
    follower = now(daemon.target("log"))
    got = [next(follower)]

    def interrupt(frame, event, _):
        """Python handles a signal as a call returns."""
        if event == "c_return" and frame.f_code.co_name == "__next__":
            raise KeyboardInterrupt

    sys.setprofile(interrupt)
    try:
        with pytest.raises(KeyboardInterrupt):
            next(follower)
    finally:
        sys.setprofile(None)
    resumed = now(daemon.target("log"), cursor=follower.cursor)
    assert got + list(follower) == got + list(resumed) == [b"aaaa", b"bbbb", b"cccc"]
