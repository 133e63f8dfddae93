"""Read and write tokens."""

import pytest

from support.client import refused
from support.frames import A, B

READ_TOKEN = "token-that-only-reads"
WRITE_TOKEN = "token-that-also-writes"


@pytest.fixture
def daemon(root, serve):
    (root / "f").write_bytes(A)
    tokens = root.parent / "tokens"
    tokens.touch(mode=0o600)
    tokens.write_text(f"read {READ_TOKEN}\nwrite {WRITE_TOKEN}\n")
    return serve("--writable", "--token-file", tokens, root)


def test_missing_or_wrong_token_is_unauthenticated(daemon, transport):
    for token in (None, "wrong", READ_TOKEN[:-1], READ_TOKEN + "x"):
        with refused("unauthenticated"):
            daemon.connect(transport, token).read("f", offset=0)


def test_only_the_write_token_appends(root, daemon, transport):
    reader = daemon.connect(transport, READ_TOKEN)
    writer = daemon.connect(transport, WRITE_TOKEN)
    with refused("forbidden"):
        reader.append("f", b"lost")
    writer.append("f", b"bbbb")
    assert reader.get("f", index=1) == writer.get("f", index=1) == b"bbbb"
    assert (root / "f").read_bytes() == A + B
    assert "token-that" not in daemon.banner + daemon.log


def test_only_health_checks_are_open(http):
    for target in ("/healthz", "/readyz"):
        assert http.request("GET", target).status == 200
    for target in ("/files", "/files/f", "/info?file=f", "/trace"):
        with refused("unauthenticated"):
            http.request("GET", target).expect(200)
