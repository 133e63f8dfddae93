"""recordctl against servers that are guarded, absent, silent or wrong."""

import socket
import struct
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.binary_client import HEADER, HELLO, MAGIC, message
from support.frames import A, flipped
from support.polling import DEADLINE_S
from support.programs import recordctl


@pytest.fixture
def port():
    """A TCP port that is ours, and refuses connections until it is told to listen."""
    with socket.socket() as sock:
        sock.bind(("127.0.0.1", 0))
        sock.settimeout(DEADLINE_S)
        yield sock


def target(port):
    return "recordd://{}:{}/f".format(*port.getsockname())


def answer_once(port, reply_to):
    """Greets one client, gives its first request `reply_to(op, id)`, and hangs up."""
    connection, _ = port.accept()
    connection.settimeout(DEADLINE_S)
    with connection, connection.makefile("rb") as incoming:

        def take_request():
            length, op, _, _, request_id = HEADER.unpack(incoming.read(HEADER.size))
            incoming.read(length)
            return op, request_id

        assert incoming.read(4) == MAGIC
        limits = struct.pack("<HBIIQ", 1, 1, 65536, 1 << 20, 1 << 16)
        connection.sendall(MAGIC + message(HELLO, limits, take_request()[1]))
        connection.sendall(reply_to(*take_request()))


def against(port, reply_to, command, *arguments, **options):
    port.listen()
    with ThreadPoolExecutor() as pool:
        server = pool.submit(answer_once, port, reply_to)
        result = recordctl(command, target(port), *arguments, **options)
        server.result()
    return result


def test_token_comes_from_the_option_or_the_environment(root, serve, tmp_path):
    (root / "f").write_bytes(A)
    (tmp_path / "tokens").touch(mode=0o600)
    (tmp_path / "tokens").write_text("read a-token-for-this-test\n")
    url = serve("--token-file", tmp_path / "tokens", root).target("f")
    assert ": unauthenticated: " in recordctl("count", url, status=1).stderr
    assert recordctl("count", url, env={"RECORDD_TOKEN": "a-token-for-this-test"}).stdout == b"1\n"
    given = recordctl("count", url, "--token=a-token-for-this-test", env={"RECORDD_TOKEN": "wrong"})
    assert given.stdout == b"1\n"


def test_name_may_be_left_out_for_the_only_file(root, daemon):
    (root / "f").write_bytes(A)
    assert recordctl("cat", daemon.target("")).stdout == A


def test_absent_and_silent_servers_are_io_errors(port):
    assert ": io_error: " in recordctl("count", target(port), status=1).stderr
    port.listen()
    assert ": io_error: " in recordctl("count", target(port), "--timeout", 1, status=1).stderr


@pytest.mark.parametrize(
    ("record", "status", "printed"), [(A, 0, A), (flipped(A, 13), 1, b"")], ids=["sound", "damaged"]
)
def test_checksums_are_verified_in_the_client(port, record, status, printed):
    def reply_to(op, request_id):
        return message(op, struct.pack("<QQQQI", 1, 0, 20, 0, 1) + record, request_id)

    assert against(port, reply_to, "cat", "--count", 1, status=status).stdout == printed


def test_cut_connection_is_no_clean_end(port):
    assert ": io_error: " in against(port, lambda *_: b"", "cat", status=1).stderr


def test_append_whose_reply_is_lost_has_an_unknown_outcome(port):
    result = against(port, lambda *_: b"", "append", stdin=b"aaaa", status=1)
    assert ": outcome_unknown: " in result.stderr
