"""The project as its users get it: unpacked, built and installed away from this tree."""

import os
from pathlib import Path

import pytest

from support.programs import BUILD, BUILD_DEADLINE_S, run


@pytest.fixture(scope="session")
def unpack(tmp_path_factory):
    """Returns a new folder with the files of the source tarball."""

    def distributed_files():
        tree = tmp_path_factory.mktemp("source") / "recordd"
        run("make", "-C", BUILD, "distdir", f"distdir={tree}", timeout=BUILD_DEADLINE_S)
        return tree

    return distributed_files


@pytest.fixture(scope="session")
def configured_tree(unpack):
    """A source tree that was built in place, and installed in `installed` beside it."""
    tree = unpack()
    for command in (
        ["./configure", f"--prefix={tree.with_name('installed')}", "CFLAGS=-O0"],
        ["make", f"-j{len(os.sched_getaffinity(0))}"],
        ["make", "install"],
    ):
        run(*command, cwd=tree, timeout=BUILD_DEADLINE_S)
    return tree


@pytest.fixture(scope="session")
def prefix(configured_tree):
    return configured_tree.with_name("installed")


@pytest.fixture(scope="session")
def copy_records(prefix, tmp_path_factory):
    """Runs copy_records.c, built with only what pkg-config says. Returns the offsets it read."""
    program = tmp_path_factory.mktemp("program") / "copy_records"
    search = {"PKG_CONFIG_LIBDIR": prefix / "lib/pkgconfig"}
    flags = run("pkg-config", "--cflags", "--libs", "librecord", env=search).stdout.decode().split()
    strict = ["-std=c11", "-pedantic", "-Wall", "-Wextra", "-Werror"]
    run("cc", *strict, Path(__file__).with_name("copy_records.c"), "-o", program, *flags)

    def copy(source, destination, codec):
        result = run(program, source, destination, codec, env={"LD_LIBRARY_PATH": prefix / "lib"})
        return list(map(int, result.stdout.split()))

    return copy
