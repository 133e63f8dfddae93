"""recordd.list_files."""

import os

import recordd
from support.frames import A, B


def test_files_are_listed_by_prefix_and_staged_ones_apart(daemon, root):
    odd = os.fsdecode(b"out/\xff")
    (root / "out").mkdir()
    for name, content in {"a": A, "out/b": A + B, odd: A, "out/secret": b"not a record"}.items():
        (root / name).write_bytes(content)
    with recordd.Writer(daemon.target("out/try"), staged=True) as writer:
        writer.write(b"x")

    assert recordd.list_files(daemon.binary_url) == [("a", 20), ("out/b", 40), (odd, 20)]
    assert recordd.list_files(daemon.target("out/b")) == [recordd.File("out/b", 40)]
    assert recordd.list_files(daemon.target("out/"), staged=True) == [("out/try", 17)]
    assert recordd.list_files(daemon.target("none")) == []


def test_a_listing_goes_on_past_one_page(daemon, root):
    names = [f"{number:05}" for number in range(10_001)]
    (root / names[0]).write_bytes(A)
    for name in names[1:]:
        (root / name).hardlink_to(root / names[0])
    assert [file.name for file in recordd.list_files(daemon.binary_url)] == names
