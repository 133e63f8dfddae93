"""First inputs for fuzz_wire.c: zeros of the right length are a valid form of most messages."""

import sys
from pathlib import Path

HEADER_SIZE = 16

for size in range(48):
    Path(sys.argv[1], f"seed-{size}").write_bytes(bytes(HEADER_SIZE + size))
