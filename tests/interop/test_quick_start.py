"""scripts/serve, from a source tree to an answer."""

import json

import pytest

from support.frames import A, unframe
from support.programs import BUILD_DEADLINE_S, curl, run


@pytest.fixture(scope="module")
def tree(unpack):
    return unpack()


@pytest.fixture
def serve_from(serve):
    def start(tree, *arguments, **options):
        script = tree / "scripts/serve"
        return serve(*arguments, command=[script], deadline_s=BUILD_DEADLINE_S, **options)

    return start


def test_sample_is_served_appended_to_and_kept(tree, serve_from):
    first = serve_from(tree)
    sample = unframe((tree / "build/sample/sample.tfrecord").read_bytes())
    assert curl("--fail", f"{first.http_url}/records?offset=0") == sample[0]
    reply = curl("--fail", "--data-binary", "hello", f"{first.http_url}/records")
    assert json.loads(reply)["index"] == len(sample)
    first.stop()

    second = serve_from(tree)
    assert curl("--fail", f"{second.http_url}/records?index=-1") == b"hello"
    assert "Building" in first.log
    assert "Building" not in second.log


def test_path_is_relative_to_the_caller_and_read_only(tree, root, serve_from):
    (root / "f").write_bytes(A)
    daemon = serve_from(tree, root.name, cwd=root.parent)
    assert "(read-only)" in daemon.banner
    assert curl("--fail", f"{daemon.http_url}/records?file=f&offset=0") == b"aaaa"


def test_tree_that_was_configured_in_place_works_too(configured_tree, root, serve_from):
    (root / "f").write_bytes(A)
    assert serve_from(configured_tree, root).connect("http").get("f", offset=0) == b"aaaa"


def test_failed_build_shows_its_log_and_starts_nothing(tree):
    source = tree / "daemon/main.c"
    original = source.read_bytes()
    source.write_bytes(original + b"#error a planted mistake\n")
    try:
        result = run(tree / "scripts/serve", "--version", status=1, timeout=BUILD_DEADLINE_S)
    finally:
        source.write_bytes(original)
    assert "a planted mistake" in result.stderr
    assert result.stdout == b""
