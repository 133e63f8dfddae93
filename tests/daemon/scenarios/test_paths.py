"""Which names can be reached: record files below the served path, and nothing else."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.client import Refusal, refused
from support.frames import A, B, frame

CANARY = frame(b"outside")


@pytest.fixture
def outside(root):
    """A folder beside the served one, whose name starts the same. Nothing in it may change."""
    folder = root.with_name(root.name + "-outside")
    folder.mkdir()
    (folder / "canary").write_bytes(CANARY)
    yield folder
    assert {path.name: path.read_bytes() for path in folder.iterdir()} == {"canary": CANARY}


def assert_refused_everywhere(client, name, code):
    with refused(code):
        client.read(name, offset=0)
    with refused(code):
        client.batch(name, indices=[0])
    with refused(code):
        client.info(name)
    with refused(code):
        client.append(name, b"lost")


@pytest.mark.stress(7)
def test_dot_dot_and_absolute_names_are_forbidden(root, outside, client):
    (root / "folder").mkdir()
    (root / "f").write_bytes(A)
    up = f"../{outside.name}"
    for name in (f"{up}/canary", f"{up}/new", f"folder/../{up}/canary", "folder/../f", ".."):
        assert_refused_everywhere(client, name, "forbidden")
    for path in (outside / "canary", root / "f"):
        assert_refused_everywhere(client, str(path), "forbidden")


@pytest.mark.stress(7)
def test_outward_links_are_forbidden(root, outside, client):
    (root / "relative").symlink_to(f"../{outside.name}/canary")
    (root / "absolute").symlink_to(outside / "canary")
    (root / "chain").symlink_to("relative")
    (root / "folder").symlink_to(outside)
    for name in ("relative", "absolute", "chain", "folder/canary"):
        assert_refused_everywhere(client, name, "forbidden")
    with refused("forbidden", saying="--follow-symlinks"):
        client.read("relative", offset=0)


def test_outward_link_does_not_tell_what_is_missing_outside(root, outside, client):
    (root / "dangling").symlink_to(outside / "missing")
    (root / "folder").symlink_to(outside)
    for name in ("folder/missing", "dangling"):
        with refused("forbidden"):
            client.read(name, offset=0)


@pytest.mark.stress(7)
def test_append_creates_nothing_through_an_outward_link(root, outside, client):
    (root / "dangling").symlink_to(outside / "new")
    (root / "folder").symlink_to(outside)
    for name in ("dangling", "folder/new", "folder/deeper/new"):
        with refused("forbidden"):
            client.append(name, b"lost")


def test_links_that_stay_within_are_followed(root, client):
    (root / "folder").mkdir()
    (root / "f").write_bytes(A)
    (root / "folder/relative").symlink_to("../f")
    (root / "absolute").symlink_to(root / "f")
    (root / "alias").symlink_to("folder")
    for name in ("folder/relative", "absolute", "alias/relative"):
        assert client.get(name, offset=0) == b"aaaa"


def test_follow_symlinks_opens_outward_links_to_reads_alone(root, outside, serve, transport):
    (root / "link").symlink_to(outside / "canary")
    client = serve("--writable", "--follow-symlinks", root).connect(transport)
    assert client.get("link", offset=0) == b"outside"
    with refused("forbidden"):
        client.append("link", b"lost")
    with refused("forbidden"):
        client.read(f"../{outside.name}/canary", offset=0)


@pytest.mark.stress(7)
def test_hugging_face_snapshot_reaches_its_own_blobs_alone(tmp_path, serve, transport):
    snapshot = tmp_path / "hub/datasets--a--b/snapshots/0123abcd"
    snapshot.mkdir(parents=True)
    links = {
        "own": "../../blobs/11",
        "beside-blobs": "../../refs/11",
        "other-repository": "../../../datasets--a--c/blobs/11",
    }
    for name, target in links.items():
        (snapshot / target).parent.mkdir(parents=True)
        (snapshot / target).write_bytes(A)
        (snapshot / name).symlink_to(target)
    client = serve(snapshot).connect(transport)
    assert client.get("own", offset=0) == b"aaaa"
    for name in ("beside-blobs", "other-repository"):
        with refused("forbidden"):
            client.read(name, offset=0)


@pytest.mark.stress(7)
def test_swapping_a_link_never_lets_a_request_out(root, outside, client):
    (root / "inside").mkdir()
    (root / "inside/canary").write_bytes(A)
    (root / "link").symlink_to("inside")
    done = threading.Event()

    def swap():
        while not done.wait(0.0001):
            for target in (f"../{outside.name}", "inside"):
                (root / "next").symlink_to(target)
                (root / "next").replace(root / "link")

    with ThreadPoolExecutor() as pool:
        swapper = pool.submit(swap)
        try:
            for number in range(100):
                try:
                    assert client.get("link/canary", offset=0) == b"aaaa"
                    client.append(f"link/new-{number}", b"bbbb")
                except Refusal as refusal:
                    if refusal.code not in ("forbidden", "not_found", "busy"):
                        raise
        finally:
            done.set()
        swapper.result()


@pytest.mark.stress(7)
def test_folders_and_pipes_are_not_record_files(root, client):
    (root / "folder").mkdir()
    os.mkfifo(root / "pipe")
    for name in ("folder", "pipe"):
        assert_refused_everywhere(client, name, "not_record_file")


@pytest.mark.stress(7)
def test_malformed_names_are_bad_requests(root, client):
    (root / "f").write_bytes(A)
    for name in ("f\0", "f\0g", "x" * 300, "long-name/" * 450 + "f"):
        assert_refused_everywhere(client, name, "bad_request")


def test_missing_names_are_not_found(root, client):
    (root / "f").write_bytes(A)
    (root / "dangling").symlink_to("missing")
    for name in ("missing", "missing/f", "f/f", "dangling"):
        with refused("not_found", file=name):
            client.read(name, offset=0)


def test_link_loop_is_refused(root, client):
    (root / "loop").symlink_to("loop")
    with refused("forbidden", "not_found", "bad_request", file="loop"):
        client.read("loop", offset=0)


def test_awkward_characters_name_files_like_any_other(root, client):
    for name in ("a b+c&d=e#f?g", "100%2e", 'quote"\\\n', "données/記録", "f..g", "-f"):
        client.append(name, b"aaaa")
        assert (root / name).read_bytes() == A
        assert client.info(name).file == name


def test_name_may_be_left_out_for_the_only_record_file(root, client):
    (root / "notes.txt").write_text("This is no record file.\n")
    (root / "only").write_bytes(A)
    assert client.get("", offset=0) == b"aaaa"
    assert client.info("").file == "only"
    client.append("", b"bbbb")
    assert (root / "only").read_bytes() == A + B


def test_name_is_needed_among_several_files(root, client):
    (root / "one").write_bytes(A)
    (root / "two").write_bytes(B)
    with refused("bad_request", saying="one"):
        client.read("", offset=0)


def test_serving_one_file_hides_its_neighbours(root, serve, transport):
    (root / "f").write_bytes(A)
    (root / "neighbour").write_bytes(B)
    client = serve("--writable", root / "f").connect(transport)
    assert client.get("", offset=0) == client.get("f", offset=0) == b"aaaa"
    with refused("not_found", "forbidden"):
        client.read("neighbour", offset=0)
    for name in ("neighbour", "new"):
        with refused("not_found", "forbidden"):
            client.append(name, b"lost")
    assert {path.name: path.read_bytes() for path in root.iterdir()} == {"f": A, "neighbour": B}


def test_cache_of_another_daemon_is_not_served(root, outside, serve, transport):
    other = serve("--cache-dir", root / "cache", outside)
    assert other.connect("tcp").info("canary").records == 1
    (saved,) = (root / "cache").glob("*/*.index*")
    daemon = serve(root)
    with refused("forbidden", saying="never served"):
        daemon.connect(transport).read(str(saved.relative_to(root)), offset=0)
    assert daemon.report("/files")["files"] == []


@pytest.mark.parametrize("place", ["outside", "cache", "state"])
def test_claimed_file_that_is_moved_out_of_reach_takes_no_more_appends(root, serve, place):
    own = ["--cache-dir", root / "own", "--state-dir", root / "own"]
    client = serve("--writable", *own, root).connect("tcp")
    folder = root.parent if place == "outside" else next((root / "own").glob(f"*.{place}"))
    client.append("f", b"aaaa")
    (root / "f").rename(folder / "moved")
    (root / "f").symlink_to(folder / "moved")
    with refused("forbidden"):
        client.append("f", b"lost")
    assert (folder / "moved").read_bytes() == A
