"""Builds Examples and Events without protobuf. Each function returns serialized bytes."""

import struct

from support.graphs import FLOAT, WALL_TIME, field, shape, varint


def floats(*values):
    return field(2, field(1, struct.pack(f"<{len(values)}f", *values)))


def integers(*values):
    return field(3, field(1, b"".join(map(varint, values))))


def strings(*values):
    return field(1, field(1, *values))


def entries(mapping):
    return field(1, *(field(1, key) + field(2, value) for key, value in mapping.items()))


def example(**features):
    return field(1, entries(features))


def feature_lists(**steps):
    """A SequenceExample without a context."""
    return field(2, entries({name: field(1, *features) for name, features in steps.items()}))


def tensor_event(dims, values=b"", dtype=FLOAT):
    """`values` are further fields of the tensor."""
    tensor = field(1, dtype) + field(2, shape(dims)) + values
    return WALL_TIME + field(5, field(1, field(1, "t") + field(8, tensor)))


def nested(depth, numbers=(1,)):
    """Messages in each other, under these field numbers from the outside in, over and over."""
    headers, size = [], 2
    for level in reversed(range(depth)):
        headers.append(varint(numbers[level % len(numbers)] << 3 | 2) + varint(size))
        size += len(headers[-1])
    return b"".join(reversed(headers)) + field(1, 1)
