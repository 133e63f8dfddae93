"""Which shards a spec names, and why a data set fails to open."""

import pytest

from support.client import refused
from support.datasets import Model, attempt, datasets, family
from support.frames import A, B, C, flipped, gzipped


def put(root, *files):
    return Model(root, dict.fromkeys(files, 1))


def test_each_form_of_spec_names_its_shards(root, sets):
    train, packed = family("a/train", 3), family("a/test", 2, ".gz")
    events = ["run-1/events.1", "run-1/events.2", "run-2/events.1"]
    put(root, "top", "a/b.tfrecord", *train, *packed, *events, "run-2/other", "run-2/deep/f")
    expected = {
        "a/b.tfrecord": ["a/b.tfrecord"],
        train[1]: [train[1]],
        ".": ["top"],
        "run-2": ["run-2/events.1", "run-2/other"],
        "run-2/": ["run-2/events.1", "run-2/other"],
        "a/train-*": train,
        "run-*/events.*": events,
        "run-?/events.[1]": ["run-1/events.1", "run-2/events.1"],
        "a/train@3": train,
        "a/test@2.gz": packed,
        "a/train@*": train,
        "a/test@*.gz": packed,
    }
    assert {spec: attempt(sets.files, spec) for spec in expected} == expected


def test_shards_are_in_byte_order(root, sets):
    model = put(root, "é", "b", "B", "a9", "a10", "a", "a b", "a+b", "a%b", "~", "_x")
    assert sets.open(".").shards == model.shards
    assert sets.read_all(".") == model.payloads


def test_byte_order_is_that_of_whole_names_across_folders(root, sets):
    put(root, "run/f", "run-1/f", "run.2/f", "run0/f")
    assert sets.files("run*/f") == ["run-1/f", "run.2/f", "run/f", "run0/f"]


def test_existing_name_wins_over_a_pattern(root, sets):
    put(root, "x*", "xy", "d[1]/f", "d1/f", "t@1", *family("t", 1))
    assert [sets.files(spec) for spec in ("x*", "d[1]", "t@1")] == [["x*"], ["d[1]/f"], ["t@1"]]


def test_hidden_files_and_companions_are_not_shards(root, sets):
    put(root, "d/shard", "d/.hidden")
    suffixes = ["crc", "json", "txt", "md", "yaml", "idx", "tfindex"]
    for name in ["_SUCCESS", "README", "README.md", "LICENSE", *(f"shard.{s}" for s in suffixes)]:
        (root / "d" / name).write_text("This is no record file.\n")
    assert sets.files("d") == sets.files("d/*") == sets.files("d/sh*") == ["d/shard"]


def test_event_files_are_the_only_shards_of_their_folder(root, sets):
    events = ["d/events.out.tfevents.1.host", "d/events.out.tfevents.2.host"]
    put(root, *events, "d/other")
    (root / "d/checkpoint").write_text("This is no record file.\n")
    assert sets.files("d") == events


@pytest.mark.parametrize("gap", [0, 1, 2])
def test_gap_in_a_family_is_named(root, sets, gap):
    names = family("d/train", 3)
    put(root, *names).remove(names[gap])
    for spec in ("d", "d/train@3", "d/train@*", "d/train-*"):
        with refused("not_found", file=names[gap], saying=names[gap]):
            sets.open(spec)
    with refused("not_found", file=names[gap]):
        sets.get("d", 0)
    with refused("not_found", file=names[gap]):
        sets.batch("d", [0])


def test_spec_without_a_match_is_not_found(root, sets):
    put(root, *family("d/train", 2), "only-folders/deep/f")
    (root / "empty").mkdir()
    specs = ["nothing", "no/f", "no/*", "d/x*", "d/x@2", "d/x@*", "d/train@3", "d/train@2.gz"]
    for spec in [*specs, "empty", "only-folders", "d/train@1048576"]:
        with refused("not_found"):
            sets.open(spec)


def test_impossible_shard_counts_are_refused(root, sets):
    put(root, *family("train", 2))
    for count in (0, 1048577, 2**32 + 2, 2**64 + 2):
        with refused("bad_request", "too_large", "not_found"):
            sets.open(f"train@{count}")


def test_folder_of_several_families_gives_the_spec_of_each(root, sets):
    put(root, *family("d/train", 3), *family("d/test", 2, ".gz"))
    for spec in ("d/train@3", "d/test@2.gz"):
        with refused("bad_request", saying=spec):
            sets.open("d")
        assert sets.open(spec).records in (2, 3)


@pytest.mark.parametrize(
    ("content", "code", "offset"),
    [
        (b"This is no record file.\n", "not_record_file", None),
        (A + flipped(B, 2) + C, "data_loss", 20),
        (gzipped(A + flipped(B, 2)), "data_loss", 20),
        (A + B[:7], "incomplete", 20),
        (gzipped(A + B)[:-3], "incomplete", 40),
    ],
    ids=["text", "header", "gzip-header", "torn", "unfinished-gzip"],
)
def test_bad_shard_fails_the_opening_by_name(root, sets, content, code, offset):
    put(root, "d/0", "d/2")
    (root / "d/1").write_bytes(content)
    named = {"file": "d/1", "saying": "d/1"} | ({"offset": offset} if offset else {})
    with refused(code, **named):
        sets.open("d")
    with refused(code, **named):
        sets.get("d", 0)
    with refused(code, **named):
        sets.batch("d", [0])
    if code != "incomplete":
        with refused(code, **named):
            sets.open("d", partial=True)

    (root / "d/1").write_bytes(A)
    assert sets.open("d").records == 3


def test_first_of_several_bad_shards_is_the_one_named(root, sets):
    names = family("train", 40)
    put(root, *names)
    # The first takes longest to be found out.
    (root / names[7]).write_bytes(A * 200_000 + flipped(B, 2))
    for name in names[8:]:
        (root / name).write_bytes(A + B[:5])
    with refused("data_loss", file=names[7], offset=20 * 200_000):
        sets.open("train@40")


def test_partial_accepts_the_whole_records_of_shards_that_stop_short(root, sets):
    contents = {"0": A + B[:19], "1": B[:5], "2": gzipped(B)[:-3], "3": C}
    for name, content in contents.items():
        (root / name).write_bytes(content)
    assert sets.open(".", partial=True).shards == [("0", 1), ("1", 0), ("2", 1), ("3", 1)]
    assert sets.read_all(".", partial=True) == [b"aaaa", b"bbbb", b"cccc"]
    assert sets.batch(".", [2, 1], partial=True) == [b"cccc", b"bbbb"]
    with refused("incomplete", file="0"):
        sets.open(".")


def test_specs_and_links_do_not_lead_out_of_the_served_folder(root, sets):
    outside = root.parent / "outside"
    put(outside, "canary")
    put(root, "d/0", "inner/f")
    (root / "d/1").symlink_to(outside / "canary")
    (root / "link").symlink_to(outside)
    specs = ["../outside", "../*/*", f"{outside}/*", "d/../../outside", "link", "link/*", "link/x*"]
    assert {spec: attempt(sets.open, spec) for spec in specs} == dict.fromkeys(specs, "forbidden")
    with refused("forbidden", file="d/1"):
        sets.open("d")
    assert attempt(sets.files, "l*/*") in ("forbidden", "not_found")
    assert attempt(sets.files, ".*/outside/*") in ("forbidden", "not_found")

    (root / "d/1").unlink()
    (root / "d/1").symlink_to("../inner/f")
    assert sets.open("d").shards == [("d/0", 1), ("d/1", 1)]


def test_follow_symlinks_admits_shards_from_outside(root, serve, transport):
    model = Model(root.parent / "outside", {"0": 2, "1": 1})
    (root / "link").symlink_to(model.root)
    (root / "shard").symlink_to(model.root / "1")
    sets = datasets(serve("--follow-symlinks", root).connect(transport))
    assert sets.read_all("link") == sets.read_all("l*/*") == model.payloads
    assert sets.read_all(".") == model.contents["1"]


def test_hugging_face_snapshot_is_a_data_set(tmp_path, serve, transport):
    repository = tmp_path / "hub/datasets--a--b"
    blobs = Model(repository / "blobs", {"ff": 2, "00": 3}, ["gzip", "none"])
    data = repository / "snapshots/0123abcd/data"
    data.mkdir(parents=True)
    # Shards with the same content share a blob.
    targets = ["ff", "00", "ff"]
    for name, blob in zip(family("train", 3, ".tfrecord"), targets, strict=True):
        (data / name).symlink_to(f"../../../blobs/{blob}")
    (data / "README.md").symlink_to("../../../blobs/not-downloaded")
    sets = datasets(serve(data.parent).connect(transport))
    for spec in ("data", "data/train@*.tfrecord", "*/*.tfrecord"):
        assert sets.files(spec) == family("data/train", 3, ".tfrecord")
        assert sets.read_all(spec) == [p for blob in targets for p in blobs.contents[blob]]

    put(tmp_path / "hub/datasets--a--c/blobs", "11")
    (data / "foreign").symlink_to("../../../../datasets--a--c/blobs/11")
    with refused("forbidden", file="data/foreign"):
        sets.open("data/*")


def test_serving_one_file_gives_data_sets_of_it_alone(root, serve, transport):
    put(root, "f", "g")
    sets = datasets(serve(root / "f").connect(transport))
    assert sets.files(".") == sets.files("*") == sets.files("f") == ["f"]
    with refused("not_found"):
        sets.open("g")


def test_cache_under_the_served_folder_is_never_a_data_set(root, serve, transport):
    put(root, "d/f")
    sets = datasets(serve("--cache-dir", root / "cache", root).connect(transport))
    sets.open("d")
    (saved,) = root.glob("cache/*/*.snapshot*")
    for spec in ("cache/*/*.snapshot*", str(saved.relative_to(root))):
        with refused("forbidden", "not_found"):
            sets.open(spec)
