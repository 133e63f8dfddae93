"""Builds Examples, summary events and pictures, without TensorFlow or protobuf."""

import struct
import zlib

from support.graphs import FLOAT, STRING, WALL_TIME, field


def png(width, height, colour_at=lambda x, y: (x % 256, y % 256, 128)):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + zlib.crc32(kind + data).to_bytes(4)

    rows = (bytes([0, *(c for x in range(width) for c in colour_at(x, y))]) for y in range(height))
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0))
    pixels = chunk(b"IDAT", zlib.compress(b"".join(rows)))
    return b"\x89PNG\r\n\x1a\n" + header + pixels + chunk(b"IEND", b"")


def feature(values):
    """From a list of floats, of integers, or of strings and bytes."""
    if isinstance(values[0], float):
        return field(2, field(1, struct.pack(f"<{len(values)}f", *values)))
    return field(3 if isinstance(values[0], int) else 1, field(1, *values))


def _features(features):
    return field(1, *(field(1, name) + field(2, feature(each)) for name, each in features.items()))


def example(features):
    return field(1, _features(features))


def sequence_example(context, name, steps):
    feature_list = field(1, name) + field(2, field(1, *map(feature, steps)))
    return field(1, _features(context)) + field(2, field(1, feature_list))


def summary_event(step, *values):
    return WALL_TIME + field(2, step) + field(5, field(1, *values))


def simple_value(tag, number):
    return field(1, tag) + b"\x15" + struct.pack("<f", number)


def tensor_value(tag, tensor, plugin):
    return (
        field(1, tag) + field(8, tensor) + (field(9, field(1, field(1, plugin))) if plugin else b"")
    )


def scalar_tensor(tag, content, dtype=FLOAT, plugin="scalars"):
    """As TensorFlow 2 writes a scalar; `content` has its bytes."""
    return tensor_value(tag, field(1, dtype) + field(2, b"") + field(4, content), plugin)


def image_value(tag, picture):
    return field(1, tag) + field(4, field(4, picture))


def image_tensor(tag, *pictures):
    return tensor_value(tag, field(1, STRING) + field(8, "0", "0", *pictures), "images")
