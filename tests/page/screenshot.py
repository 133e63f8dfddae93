"""Makes docs/page.png from generated data: see docs/page.md."""

import contextlib
import math
import random
import sys
import tempfile
from pathlib import Path

from support.browser import Page, start_browser
from support.daemon import Daemon
from support.graphs import EVENT_FILE, event_file
from support.summaries import simple_value, summary_event

STEPS = 12000


def training_log():
    noise = random.Random(1).gauss
    for step in range(0, STEPS + 1, 20):
        left = math.exp(-step / 2600)
        rate = min(step / 800, 1) * (1 + math.cos(math.pi * step / STEPS)) / 2
        values = {
            "train/loss": 0.2 + 2.1 * left + noise(0, 0.025 + 0.05 * left),
            "train/accuracy": 0.95 - 0.83 * left + noise(0, 0.006 + 0.015 * left),
            "train/learning_rate": 0.003 * rate,
            "train/gradient_norm": math.nan
            if step in (5200, 5900)
            else 0.6 + left + abs(noise(0, 0.2)),
        }
        if step % 500 == 0:
            values["eval/loss"] = 0.3 + 2 * left + step / 1e5 + noise(0, 0.02)
            values["eval/accuracy"] = 0.91 - 0.8 * left + noise(0, 0.008)
        yield summary_event(step, *(simple_value(*pair) for pair in values.items()))


def main(output):
    with tempfile.TemporaryDirectory() as root, start_browser() as browser:
        log = Path("runs/baseline", EVENT_FILE)
        (root / log).parent.mkdir(parents=True)
        (root / log).write_bytes(event_file(*training_log()))
        with contextlib.closing(Daemon(root)) as daemon:
            daemon.wait_until_listening()
            page = Page(browser, daemon.http_url)
            page.set_window(1200, 830)
            page.open("scalars", file=log)
            page.expect(".status", "following")
            browser.save_screenshot(output)
            browser.get("about:blank")


if __name__ == "__main__":
    main(sys.argv[1])
