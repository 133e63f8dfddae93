"""Stopping with work in progress."""

import itertools
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support.binary_client import Connection
from support.client import Refusal, refused
from support.daemon import TRANSPORTS
from support.frames import A, frame, unframe
from support.polling import eventually


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT], ids=lambda stop: stop.name)
def test_idle_clients_do_not_hold_the_daemon_up(root, daemon, stop):
    (root / "f").write_bytes(A)
    for transport in TRANSPORTS:
        assert daemon.connect(transport).get("f", offset=0) == b"aaaa"
    daemon.process.send_signal(stop)
    daemon.wait_for_clean_exit()
    assert not Path(daemon.addresses["unix"]).exists()


def test_parked_waits_get_a_reply(root, daemon):
    (root / "f").write_bytes(A)
    clients = [daemon.connect(transport) for transport in TRANSPORTS * 10]
    assert all(client.info("f").records == 1 for client in clients)
    waits = [client.start_read("f", offset=20, wait=600) for client in clients]
    assert waits[-1].stays_unanswered(0.3)
    daemon.stop()
    for wait in waits:
        with refused("out_of_range", "busy"):
            wait.result()


@pytest.mark.parametrize("busy_bytes", [1, 2000, 10000])
def test_file_holds_exactly_the_acknowledged_appends(root, daemon, busy_bytes):
    (root / "f").touch()

    def write(writer, client):
        acknowledged = {}
        for turn in itertools.count():
            payload = b"%d/%d" % (writer, turn)
            try:
                acknowledged[client.append("f", payload).index] = payload
            except ConnectionError:
                return acknowledged
            except Refusal as refusal:
                if refusal.code != "busy":
                    raise
                return acknowledged

    clients = [daemon.connect(transport) for transport in TRANSPORTS * 3]
    with ThreadPoolExecutor(len(clients)) as pool:
        writers = [pool.submit(write, *writer) for writer in enumerate(clients)]
        try:
            eventually(lambda: (root / "f").stat().st_size >= busy_bytes, "appends")
            daemon.stop()
        finally:
            daemon.process.kill()
    acknowledged = {index: p for writer in writers for index, p in writer.result().items()}
    assert dict(enumerate(unframe((root / "f").read_bytes()))) == acknowledged


def test_stalled_readers_and_uploads_do_not_hold_the_daemon_up(root, daemon):
    content = frame(bytes(100_000)) * 300
    (root / "f").write_bytes(content)
    for transport in TRANSPORTS:
        stalled = daemon.connect(transport).start_read("f", offset=0, count=300)
        assert not stalled.stays_unanswered(30)
    with Connection(daemon.addresses["http"]) as upload:
        upload.send(
            b"POST /records?file=f HTTP/1.1\r\nHost: localhost\r\nContent-Length: 100\r\n"
            b"Expect: 100-continue\r\n\r\n"
        )
        assert upload.receive(12) == b"HTTP/1.1 100"
        upload.send(b"only a part")
        daemon.stop()
    assert (root / "f").read_bytes() == content
