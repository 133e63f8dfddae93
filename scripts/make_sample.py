"""Writes the sample file: tf.train.Example records of made-up fruit, for a classifier to learn.

Each record has `id` (int64), `features` (4 floats: length, width, sweetness and firmness, all
about 0 to 1), `label` (int64, 0 to 2) and `name` (bytes, the label in words).
"""

import argparse
import random
import struct
from pathlib import Path

RECORDS = 600
SPREAD = 0.1
FRUIT = [
    ("apple", (0.4, 0.7, 0.5, 0.8)),
    ("banana", (0.9, 0.3, 0.7, 0.3)),
    ("lemon", (0.4, 0.4, 0.1, 0.6)),
]


def varint(number: int) -> bytes:
    encoded = bytearray()
    while number >= 0x80:
        encoded.append(number & 0x7F | 0x80)
        number >>= 7
    encoded.append(number)
    return bytes(encoded)


def field(number: int, content: bytes) -> bytes:
    """A length-delimited protobuf field."""
    return varint(number << 3 | 2) + varint(len(content)) + content


def bytes_feature(value: bytes) -> bytes:
    return field(1, field(1, value))


def float_feature(values: list[float]) -> bytes:
    return field(2, field(1, struct.pack(f"<{len(values)}f", *values)))


def int64_feature(value: int) -> bytes:
    return field(3, field(1, varint(value)))


def example(features: dict[str, bytes]) -> bytes:
    entries = (field(1, name.encode()) + field(2, value) for name, value in features.items())
    return field(1, b"".join(field(1, entry) for entry in entries))


def checksum(data: bytes) -> bytes:
    """The masked CRC32C of `data`, as a frame stores it."""
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ (0x82F63B78 if crc & 1 else 0)
    crc ^= 0xFFFFFFFF
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


def frame(payload: bytes) -> bytes:
    length = struct.pack("<Q", len(payload))
    return length + checksum(length) + payload + checksum(payload)


def fruit(number: int, rng: random.Random) -> bytes:
    label = rng.randrange(len(FRUIT))
    name, typical = FRUIT[label]
    return example(
        {
            "id": int64_feature(number),
            "features": float_feature([rng.gauss(mean, SPREAD) for mean in typical]),
            "label": int64_feature(label),
            "name": bytes_feature(name.encode()),
        }
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", type=Path, help="the file to write")
    path: Path = parser.parse_args().path

    rng = random.Random(0)
    path.parent.mkdir(parents=True, exist_ok=True)
    # The sample is kept between runs, so an interrupted one must not leave half of it.
    draft = path.with_name(f".{path.name}.draft")
    draft.write_bytes(b"".join(frame(fruit(number, rng)) for number in range(RECORDS)))
    draft.replace(path)


if __name__ == "__main__":
    main()
