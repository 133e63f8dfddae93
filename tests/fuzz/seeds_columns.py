"""First inputs for fuzz_columns.c: a byte of options, then payloads behind their 16-bit sizes."""

import sys
from pathlib import Path

from support.graphs import field
from support.payloads import example, feature_lists, floats, integers, strings

BATCHES = [
    [example(a=integers(1, -2, 300), b=floats(0.5), c=strings("é", b""))] * 2,
    [example(a=integers(*range(120, 140))), b"", example(b=b"", a=field(3, field(1, 5, 6)))],
    [feature_lists(a=[integers(1, 2), b""], b=[floats(1)] * 9), feature_lists(c=[strings("a")])],
    [example(a=floats(1) + integers(2) + integers(3)) + example(a=strings("x")) + b"\x4b\x4c"],
]

for number, batch in enumerate(BATCHES):
    sized = b"".join(len(payload).to_bytes(2, "little") + payload for payload in batch)
    for options in (0, 11, 28):
        Path(sys.argv[1], f"seed-{number}-{options}").write_bytes(bytes([options]) + sized)
