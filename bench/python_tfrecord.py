"""Times the tfrecord package on the shards named, for as many seconds as each input line says.

It has its own process, since its copy of TensorFlow's messages clashes with the original.
"""

import itertools
import json
import sys
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import tfrecord.reader  # type: ignore[import-not-found]
from python_timing import BATCH, read_for


def batches() -> Iterator[Any]:
    """Lists of single examples, without the cost of stacking them."""
    for path in sys.argv[1:]:
        examples = tfrecord.reader.tfrecord_loader(path, None)
        while batch := list(itertools.islice(examples, BATCH)):
            yield batch


if __name__ == "__main__":
    for line in sys.stdin:
        print(json.dumps(asdict(read_for(batches, int(line)))), flush=True)
