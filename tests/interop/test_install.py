"""What `make install` provides."""

import re

from support.frames import A, B, gzipped
from support.programs import run


def test_program_built_through_pkg_config_reads_a_file(copy_records, tmp_path):
    (tmp_path / "in").write_bytes(gzipped(A + B))
    assert copy_records(tmp_path / "in", tmp_path / "out", "none") == [0, 20, 40]
    assert (tmp_path / "out").read_bytes() == A + B


def test_library_exports_exactly_what_its_one_header_declares(prefix):
    assert [path.name for path in (prefix / "include").iterdir()] == ["record.h"]
    code = run("cc", "-E", "-P", prefix / "include/record.h").stdout.decode()
    declared = set(re.findall(r"\b(rec_\w+)\(", code))
    symbols = run("nm", "-D", "--defined-only", "-j", prefix / "lib/librecord.so").stdout.decode()
    assert "rec_reader_read" in declared
    assert set(symbols.split()) == declared


def test_header_serves_cplusplus_too(prefix, tmp_path):
    source = b"#include <record.h>\nint main() { return rec_status_http(REC_STALE) - 400; }\n"
    flags = [f"-I{prefix}/include", f"-L{prefix}/lib", "-lrecord", "-Wall", "-Werror"]
    run("c++", "-x", "c++", "-", "-o", tmp_path / "program", *flags, stdin=source)
    run(tmp_path / "program", env={"LD_LIBRARY_PATH": prefix / "lib"}, status=12)


def test_installed_programs_work_together(prefix, root, serve):
    target = serve("--writable", root, command=[prefix / "bin/recordd"]).target("f")
    run(prefix / "bin/recordctl", "append", target, stdin=b"aaaa")
    assert run(prefix / "bin/recordctl", "cat", root / "f").stdout == A
