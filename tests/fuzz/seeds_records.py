"""First inputs for fuzz_records.c: a recipe for each codec and each way of reading."""

import sys
from pathlib import Path

SETTINGS = bytes([1, 2, 40, 0, 3])
STYLE = 2
LARGE_RECORD = bytes([255, 250])
CODECS, WAYS = 4, 4

texts = [b"", b"one", b"a longer record, a longer record, with 0123456789 in it" * 3]
pieces = [bytes([0, len(text)]) + text for text in texts]
for mode in (codec + 8 * way for codec in range(CODECS) for way in range(WAYS)):
    for name, chosen in ("small", pieces), ("large", [*pieces, LARGE_RECORD]):
        recipe = bytes([mode]) + SETTINGS + bytes([STYLE, len(chosen)]) + b"".join(chosen)
        Path(sys.argv[1], f"seed-{mode}-{name}").write_bytes(recipe + bytes([30, 0, 0]))
