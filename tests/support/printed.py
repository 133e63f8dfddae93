"""Assertions about text for people, and ways to get at what recordctl decodes."""

import json
import math
import re
import textwrap

from support.frames import frames
from support.programs import recordctl


def assert_lines_equal_ignoring_whitespace(expected, actual):
    def squeezed(lines):
        return ["".join(line.split()) for line in lines]

    assert squeezed(actual) == squeezed(expected)


def assert_array_lines_close(expected, lines, tolerance=1e-6):
    """The lines of an unabridged array have these numbers, in this order, whatever its shape."""
    printed = [float(word) for word in re.sub(r"array|[()\[\]|,]", " ", " ".join(lines)).split()]
    assert len(printed) == len(expected)
    for got, wanted in zip(printed, map(float, expected), strict=True):
        assert (math.isnan(got) and math.isnan(wanted)) or math.isclose(
            got, wanted, rel_tol=tolerance, abs_tol=tolerance
        ), f"{got} is not close to {wanted}"


def strict_json(line):
    def refuse(word):
        raise AssertionError(f"{word} is not JSON")

    def unique(pairs):
        assert len(dict(pairs)) == len(pairs), "a key is repeated"
        return dict(pairs)

    return json.loads(line, parse_constant=refuse, object_pairs_hook=unique)


def json_records(*arguments, **options):
    output = recordctl(*arguments, "--format=json", **options).stdout.decode()
    return [strict_json(line) for line in output.splitlines()]


def text_records(*arguments, **options):
    """The lines of each record, without its heading."""
    output = recordctl(*arguments, "--format=text", **options).stdout.decode()
    return [record.splitlines() for record in re.split(r"(?m)^offset .*\n", output)[1:]]


def stored(path, payloads):
    path.write_bytes(frames(payloads))
    return path


def array_parts(lines):
    """Splits the text of a record that ends with an array: dtype and shape, values, summary."""
    start = next(n for n, line in enumerate(lines) if line.lstrip().startswith("dtype:"))
    lines = textwrap.dedent("\n".join(lines[start:])).split("\n")
    end = len(lines) - sum(line.startswith("|") for line in lines)
    return lines[:2], lines[2:end], lines[end:]
