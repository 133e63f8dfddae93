"""Fixtures for the black-box tests. A test that takes `transport` or `client` runs three times:
over HTTP, and with the binary protocol over TCP and over a Unix socket."""

import contextlib
import signal

import pytest

pytest.register_assert_rewrite("support")

from support.daemon import TRANSPORTS, Daemon  # noqa: E402
from support.datasets import datasets  # noqa: E402
from support.faults import Faults, build_shim  # noqa: E402
from support.polling import DEADLINE_S  # noqa: E402
from support.resources import Cache  # noqa: E402
from support.tail import Tail  # noqa: E402


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: takes seconds, so only scripts/test --all runs it")


# A shell starts background jobs with SIGINT ignored, which the programs under test would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def root(tmp_path):
    """An empty folder to serve. Its parent is free for files that must stay out of reach."""
    folder = tmp_path.resolve() / "served"
    folder.mkdir()
    return folder


@pytest.fixture
def serve():
    """Starts a daemon with the given arguments. After the test, it must exit cleanly."""
    with contextlib.ExitStack() as running:

        def start(*arguments, threads=2, deadline_s=DEADLINE_S, **options):
            daemon = Daemon("--threads", threads, *arguments, **options)
            running.callback(daemon.close)
            daemon.wait_until_listening(deadline_s)
            return daemon

        yield start


@pytest.fixture
def daemon(serve, root):
    return serve("--writable", root)


@pytest.fixture
def restart(serve, root):
    """Starts the successor of a writable daemon that has ended."""
    return lambda ended, *arguments, **options: serve(
        "--writable", *arguments, root, after=ended, **options
    )


@pytest.fixture
def cache(tmp_path):
    return Cache(tmp_path / "cache")


@pytest.fixture
def start(serve, root, cache):
    """Starts a writable daemon, with the cache of the one before."""
    return lambda: serve("--writable", *cache.arguments(), root)


@pytest.fixture(scope="session")
def shim(tmp_path_factory):
    return build_shim(tmp_path_factory.mktemp("shim"))


@pytest.fixture
def faults(shim, tmp_path):
    return Faults(shim, tmp_path / "fault")


@pytest.fixture
def faulty(serve, root, faults):
    """A writable daemon that obeys `faults`."""
    return serve("--writable", root, env=faults.environment())


@pytest.fixture
def tail():
    """Starts recordctl tail -f with the given arguments."""
    with contextlib.ExitStack() as running:
        yield lambda *arguments: running.enter_context(contextlib.closing(Tail(*arguments)))


@pytest.fixture(params=TRANSPORTS)
def transport(request):
    return request.param


@pytest.fixture
def client(daemon, transport):
    return daemon.connect(transport)


@pytest.fixture(params=["http", "tcp"])
def sets(daemon, request):
    return datasets(daemon.connect(request.param))


@pytest.fixture
def http(daemon):
    return daemon.connect("http")


@pytest.fixture(params=["tcp", "unix"])
def binary(daemon, request):
    return daemon.connect(request.param)
