"""Times a reader of batches in this process."""

import itertools
import time
from collections.abc import Callable, Iterator
from typing import Any

from harness import Outcome

BATCH = 256

# Starts a pass over the records. A batch is a sequence of payloads, or has a column "id".
Pass = Callable[[], Iterator[Any]]


def read_for(start: Pass, seconds: int) -> Outcome:
    batches = itertools.chain.from_iterable(start() for _ in itertools.count())
    next(batches)  # tf.data optimizes its graph first
    records = 0
    moments = [time.monotonic()]
    for batch in batches:
        count = len(batch["id"] if isinstance(batch, dict) else batch)
        if count != BATCH:
            raise SystemExit(f"a batch had {count} records")
        records += count
        moments.append(time.monotonic())
        if moments[-1] - moments[0] >= seconds:
            break
    waits = [(later - earlier) * 1e6 for earlier, later in itertools.pairwise(moments)]
    return Outcome(records, moments[-1] - moments[0], sorted(waits)[len(waits) * 99 // 100])
