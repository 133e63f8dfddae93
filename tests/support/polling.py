"""Waiting for conditions."""

import time

# Long enough for a sanitized build on a busy machine: only a hang should reach it.
DEADLINE_S = 30
# Beyond the clients' deadline, so that a wait which only ends by running out fails the test.
LONG_S = 600


def eventually(condition, what, deadline_s=DEADLINE_S):
    """Polls until `condition()` is true, and returns that value."""
    deadline = time.monotonic() + deadline_s
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {deadline_s} s for {what}")
        time.sleep(0.005)
    return value
