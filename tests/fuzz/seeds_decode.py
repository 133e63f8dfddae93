"""First inputs for fuzz_decode.c: a message of each type, and a tensor of each dtype."""

import math
import sys
from pathlib import Path

from support.graphs import WALL_TIME, field
from support.payloads import example, feature_lists, floats, integers, nested, strings, tensor_event

LISTED = b"".join(field(number, bytes(range(1, 17))) for number in (5, 6, 8, 9, 12))
LISTED += b"".join(field(number, 1, -1) for number in (7, 10, 11, 13, 16, 17))
SEEDS = [
    example(a=integers(1, -2), b=floats(0.1, math.nan, 1e9), c=strings("é", b"\xff")),
    feature_lists(a=[integers(1, 2)] * 2, b=[floats(1), b""], c=[strings("a")] * 2),
    WALL_TIME + field(3, "brain.Event:2"),
    WALL_TIME + field(6, field(1, "id") + field(2, field(1, 0) + field(4, "main"))),
    WALL_TIME + field(9, field(1, "Add") + field(4, 1, 2) + field(7, nested(96, (15, 3)))),
    nested(100),
    *(tensor_event([2, 8], field(4, bytes(range(64))), dtype) for dtype in (1, 3, 22)),
    *(tensor_event([7, 2, 300], LISTED, dtype) for dtype in range(25)),
]

for number, seed in enumerate(SEEDS):
    Path(sys.argv[1], f"seed-{number}").write_bytes(seed)
