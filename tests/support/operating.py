"""What an operator does to a daemon: writes its files, checks them, and reloads it."""

import contextlib
import shlex
import signal
import socket

from support.polling import eventually
from support.programs import RECORDD, run

READ_TOKEN = "token-that-only-reads"
WRITE_TOKEN = "token-that-also-writes"
BOTH_TOKENS = f"read {READ_TOKEN}\nwrite {WRITE_TOKEN}\n"


def write_secret(path, text=BOTH_TOKENS):
    """Replaces the file at once, as editors do, and returns its path."""
    draft = path.with_name("draft")
    draft.touch(mode=0o600)
    draft.write_bytes(text if isinstance(text, bytes) else text.encode())
    return draft.replace(path)


def exactly(*command):
    """A command for Daemon that ignores the arguments which Daemon adds."""
    return ["sh", "-c", "exec " + shlex.join(map(str, command))]


def verdict(*arguments, command=(RECORDD,), **options):
    """What --check-config reports, by the first word of each line."""
    lines = run(*command, "--check-config", *arguments, **options).stdout.decode().splitlines()
    return dict(line.split(maxsplit=1) for line in lines[1:])


def hang_up(daemon):
    """Sends SIGHUP, and returns what the daemon logs until it has handled that."""
    before = len(daemon.log)
    daemon.process.send_signal(signal.SIGHUP)
    eventually(lambda: "SIGHUP is handled\n" in daemon.log[before:], "the reload")
    return daemon.log[before:]


@contextlib.contextmanager
def reserved_port():
    """A loopback port that the kernel gives to nobody else, though a server may ask for it."""
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


def wait_for_port(port):
    def is_open():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    eventually(is_open, f"port {port} to open")


def help_flags():
    lines = run(RECORDD, "--help").stdout.decode().splitlines()
    return {line.split()[0].removeprefix("--") for line in lines if line.startswith("  --")}
