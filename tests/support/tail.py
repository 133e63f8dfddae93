"""A running recordctl tail -f."""

import subprocess
import tempfile
from pathlib import Path

from support.polling import DEADLINE_S, eventually
from support.programs import RECORDCTL, assert_no_sanitizer_report, environment


class Tail:
    def __init__(self, *arguments):
        self._folder = tempfile.TemporaryDirectory(prefix="recordctl-")
        self._stdout = Path(self._folder.name, "stdout")
        self._stderr = Path(self._folder.name, "stderr")
        with self._stdout.open("wb") as stdout, self._stderr.open("wb") as stderr:
            self.process = subprocess.Popen(
                list(map(str, [RECORDCTL, "tail", "-f", *arguments])),
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                env=environment(),
            )

    @property
    def output(self):
        return self._stdout.read_bytes()

    @property
    def log(self):
        return self._stderr.read_text(errors="replace")

    def expect(self, output):
        """Waits until it has written this much, which must be exactly `output`."""

        def is_due():
            assert self.process.poll() is None, self.log
            return self._stdout.stat().st_size >= len(output)

        eventually(is_due, "the output of tail")
        assert self.output == output

    def expect_failure(self, code, output):
        assert self.process.wait(DEADLINE_S) == 1, self.log
        assert f": {code}: " in self.log.splitlines()[-1]
        assert self.output == output

    def close(self):
        self.process.kill()
        self.process.wait()
        with self._folder:
            assert_no_sanitizer_report(self.log)
