"""The library's numbers do not follow the locale of the program that calls it."""

import sys

from support.payloads import example, floats, tensor_event
from support.printed import stored
from support.programs import BUILD, recordctl, run

NUMERIC = 'LC_NUMERIC\ndecimal_point ","\nthousands_sep "."\ngrouping 3\nEND LC_NUMERIC\n'
DECODING = """
import ctypes, locale, sys
from ctypes import c_int, c_size_t, c_uint64, c_void_p

locale.setlocale(locale.LC_NUMERIC, "comma")
assert locale.localeconv()["decimal_point"] == ","
Write = ctypes.CFUNCTYPE(c_int, c_void_p, c_void_p, c_size_t, c_void_p)

class Sink(ctypes.Structure):
    _fields_ = [("write", Write), ("context", c_void_p)]

class Options(ctypes.Structure):
    _fields_ = [("format", c_int), ("type", c_int), ("name", c_void_p), ("budget", c_void_p)]

@Write
def write(context, data, size, err):
    sys.stdout.buffer.write(ctypes.string_at(data, size))
    return 0

payload = sys.stdin.buffer.read()
options = ctypes.byref(Options(int(sys.argv[2])))
decode = ctypes.CDLL(sys.argv[1]).rec_decode
sys.exit(decode(payload, c_size_t(len(payload)), c_uint64(0), options, Sink(write), None))
"""


def test_decimal_comma_changes_nothing(tmp_path):
    characters = "".join(f"<U{code:04X}> \\x{code:02x}\n" for code in range(128))
    (tmp_path / "map").write_text(f"<code_set_name> ASCII\nCHARMAP\n{characters}END CHARMAP\n")
    (tmp_path / "source").write_text(NUMERIC)
    # The status 1 warns of the categories that are left out.
    run("localedef", "-c", "-f", "./map", "-i", "./source", "./comma", cwd=tmp_path, status=1)

    command = [sys.executable, "-c", DECODING, BUILD / "lib/.libs/librecord.so"]
    for payload in (example(a=floats(0.1, 1234.5678, 1.5e-30, 3e38)), tensor_event([5000])):
        path = stored(tmp_path / "f", [payload])
        for number, name in enumerate(["json", "text"]):
            shown = run(*command, number, stdin=payload, env={"LOCPATH": tmp_path}).stdout
            assert shown == recordctl("cat", path, "--format", name).stdout
