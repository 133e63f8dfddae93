"""Large streams in which each record is unique, and can be made again from its number alone."""

import functools
import random
import struct

from support.frames import frame, gzipped, header


def _table_entry(crc):
    for _ in range(8):
        crc = crc >> 1 ^ 0x82F63B78 * (crc & 1)
    return crc


_TABLE = [_table_entry(byte) for byte in range(256)]


def _advance(crc, data):
    for byte in data:
        crc = _TABLE[(crc ^ byte) & 0xFF] ^ crc >> 8
    return crc


class Numbered:
    """A payload is one of a few bodies and then the record's number, so that its checksum costs
    four steps. The bodies recur at uneven distances, which gives deflate something to refer to."""

    def __init__(self, count, bodies):
        self.count = count
        self._starts = [(header(len(b) + 4) + b, _advance(0xFFFFFFFF, b)) for b in bodies]

    @classmethod
    def mixed(cls, count, max_size=2000, seed=1):
        rng = random.Random(seed)
        return cls(count, [rng.randbytes(rng.randint(0, max_size)) for _ in range(61)])

    @classmethod
    def uniform(cls, count, size, seed=1):
        """Frames of `size` bytes, so that only the content tells a record from another."""
        rng = random.Random(seed)
        return cls(count, [rng.randbytes(size - 20) for _ in range(61)])

    def frame(self, number):
        start, crc = self._starts[(number * 2654435761 >> 11) % len(self._starts)]
        tag = struct.pack("<I", number)
        crc = _advance(crc, tag) ^ 0xFFFFFFFF
        return start + tag + struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)

    def payload(self, number):
        return self.frame(number)[12:-4]

    def frames(self, numbers):
        return b"".join(map(self.frame, numbers))

    def stream(self):
        return self.frames(range(self.count))

    def write(self, path, compressor=None):
        with path.open("wb") as file:
            for start in range(0, self.count, 256):
                piece = self.frames(range(start, min(start + 256, self.count)))
                file.write(compressor.compress(piece) if compressor else piece)
            file.write(compressor.flush() if compressor else b"")

    def check_batch(self, sets, name, indices, **options):
        received = sets.framed_batch(name, indices, **options)
        # Not in the assertion itself, which would compare megabytes for its report.
        if received != self.frames(indices):
            at = 0
            for index in indices:
                expected = self.frame(index)
                is_right = received[at : at + len(expected)] == expected
                assert is_right, f"{name} gave something else for record {index}"
                at += len(expected)
            assert at == len(received)

    def check_random(self, sets, name, reads, seed=1, batch_size=64, **options):
        """Reads about that many records, in batches with a single read after each."""
        rng = random.Random(seed)
        for _ in range(-(-reads // batch_size)):
            for size in (batch_size - 1, 1):
                self.check_batch(sets, name, rng.choices(range(self.count), k=size), **options)


@functools.cache
def slow_to_index():
    """About 2 MB of gzip that inflate to 2 GiB: 32,768 records of 64 KiB of zeros."""
    return gzipped(frame(bytes(1 << 16)) * 64) * 512
