"""The samples in etc/, run by the programs that they are for."""

import contextlib
import subprocess
import sys

import pytest

from support.frames import A
from support.operating import reserved_port, wait_for_port, write_secret
from support.polling import DEADLINE_S
from support.programs import SOURCE, environment


@pytest.fixture
def daemon(root, serve):
    (root / "f").write_bytes(A)
    return serve("--writable", "--token-file", write_secret(root.parent / "tokens"), root)


@pytest.fixture
def new_port():
    with contextlib.ExitStack() as held:
        yield lambda: held.enter_context(reserved_port())


@pytest.fixture
def sample():
    """The text of a file in etc/, with the changes that an operator would make."""

    def adapt(name, changes):
        text = (SOURCE / "etc" / name).read_text()
        for old, new in changes.items():
            assert old in text
            text = text.replace(old, str(new))
        return text

    return adapt


@pytest.fixture
def launch():
    """Starts a server, waits for its port, and stops it after the test."""
    with contextlib.ExitStack() as running:

        def start(*command, port):
            words = list(map(str, command))
            server = subprocess.Popen(words, stdout=sys.stderr, env=environment())
            running.callback(server.wait, DEADLINE_S)
            running.callback(server.terminate)
            wait_for_port(port)

        yield start
