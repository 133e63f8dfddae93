"""Read and write tokens."""

import pytest

from support.client import refused
from support.frames import A, B
from support.operating import BOTH_TOKENS, READ_TOKEN, WRITE_TOKEN, write_secret
from support.programs import RECORDD, SOURCE, run


@pytest.fixture
def daemon(root, serve):
    (root / "f").write_bytes(A)
    tokens = write_secret(root.parent / "tokens")
    return serve("--writable", "--log-level", "debug", "--token-file", tokens, root)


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
    assert b"token-that" not in daemon.connect("http", READ_TOKEN).request("GET", "/trace").body


def test_only_health_checks_are_open(http):
    for target in ("/healthz", "/readyz"):
        assert http.request("GET", target).status == 200
    for target in ("/files", "/files/f", "/info?file=f", "/trace", "/records?file=f&index=0"):
        with refused("unauthenticated"):
            http.request("GET", target).expect(200)


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"], ids=repr)
def test_token_file_is_read_as_people_save_it(root, serve, end):
    lines = ["\ufeffWrite\tboth # Ann", "", "  # note", " READ  a#b= ", "read both", "read last"]
    tokens = write_secret(root.parent / "tokens", end.join(lines))
    daemon = serve("--writable", "--token-file", tokens, root)
    daemon.connect("tcp", "both").append("f", b"aaaa")
    for token in ("a#b=", "last"):
        assert daemon.connect("http", token).get("f", index=0) == b"aaaa"


@pytest.mark.parametrize(
    ("text", "saying"),
    [
        ("secret", ":1: expected"),
        ("read a\r\nwrite secret two", ":2: expected"),
        ('read "secret"', ":1: a token is printable ASCII"),
        ("read #secret", ":1: the token is missing"),
        ("write TOKEN", ":1: put a secret"),
        ("read " + "secret" * 171, ":1: a token has at most 1024"),
        ("".join(f"read secret{i}\n" for i in range(1025)), ":1025: at most 1024 tokens"),
        (BOTH_TOKENS.encode("utf-16"), "UTF-16"),
        ((SOURCE / "etc/tokens").read_text(), "has no line"),
    ],
    ids=lambda value: ascii(value[:20]),
)
def test_bad_token_file_is_refused_without_quoting_it(root, text, saying):
    tokens = write_secret(root.parent / "tokens", text)
    message = run(RECORDD, "--check-config", "--token-file", tokens, root, status=2).stderr
    assert saying in message
    assert "secret" not in message.replace(str(tokens), "").replace("put a secret", "")


def test_token_file_that_anyone_can_read_is_pointed_out(root):
    tokens = write_secret(root.parent / "tokens")
    for mode, is_open in ((0o640, False), (0o644, True)):
        tokens.chmod(mode)
        log = run(RECORDD, "--check-config", "--token-file", tokens, root).stderr
        assert ("chmod o-rw" in log) == is_open
