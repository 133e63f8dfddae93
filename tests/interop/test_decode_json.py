"""Decoded JSON equals what protobuf itself makes of TensorFlow's messages."""

import json
import math
import random
import struct
import sys

import numpy as np
import pytest
import tensorflow as tf
from google.protobuf import json_format
from google.protobuf.descriptor import FieldDescriptor as Field
from google.protobuf.message import DecodeError
from tensorflow.core.protobuf.debug_event_pb2 import DebugEvent
from tensorflow.core.util.event_pb2 import Event

from support.frames import unframe
from support.graphs import field, varint
from support.printed import json_records, stored, text_records
from support.programs import recordctl, run
from support.public_files import CORPUS, each_corpus_file

TYPES = {
    "example": tf.train.Example,
    "sequence_example": tf.train.SequenceExample,
    "event": Event,
    "debug_event": DebugEvent,
}
STRINGS = ["", "a", "b", "a\0b", "a\0c", '"\\/\n\t\x1b\x7f\x9b', "é\u2028€\U0001f600", "x" * 200]
REALS = [0.0, -0.0, 1.0, 0.1, 1e-5, 1e16, 1e-45, 3.4028234e38, math.nan, math.inf, -math.inf]
UNKNOWN_FIELDS = [
    field(99, 5),
    field(99, b"\xff"),
    varint(99 << 3 | 3) + field(1, 1) + varint(99 << 3 | 4),
    b"\x0d1234",
]
each_type = pytest.mark.parametrize("name", TYPES)


def random_scalar(rng, described):
    kind = described.type
    if kind == Field.TYPE_STRING:
        return rng.choice(STRINGS)
    if kind == Field.TYPE_BYTES:
        return rng.randbytes(rng.randrange(6))
    if kind == Field.TYPE_BOOL:
        return rng.random() < 0.5
    if kind == Field.TYPE_ENUM:
        return rng.choice([0, -1, 999, *described.enum_type.values_by_number])
    if kind in (Field.TYPE_FLOAT, Field.TYPE_DOUBLE):
        code, size = ("<f", 4) if kind == Field.TYPE_FLOAT else ("<d", 8)
        return rng.choice([rng.choice(REALS), *struct.unpack(code, rng.randbytes(size))])
    bits = 32 if kind in (Field.TYPE_INT32, Field.TYPE_UINT32) else 64
    least = 0 if kind in (Field.TYPE_UINT32, Field.TYPE_UINT64) else -(1 << bits - 1)
    return rng.choice([0, 1, least, least + (1 << bits) - 1, least + rng.getrandbits(bits)])


def fill(rng, message, depth=0):
    message.SetInParent()
    for described in rng.sample(list(message.DESCRIPTOR.fields), len(message.DESCRIPTOR.fields)):
        if rng.random() < (0.3 if depth < 6 else 1):
            continue
        value, inner = getattr(message, described.name), described.message_type
        for _ in range(rng.randrange(4) if described.label == Field.LABEL_REPEATED else 1):
            if inner and inner.GetOptions().map_entry:
                fill(rng, value[rng.choice(STRINGS)], depth + 1)
            elif described.label != Field.LABEL_REPEATED and not inner:
                setattr(message, described.name, random_scalar(rng, described))
            elif described.label != Field.LABEL_REPEATED:
                fill(rng, value, depth + 1)
            elif inner:
                fill(rng, value.add(), depth + 1)
            else:
                value.append(random_scalar(rng, described))
    return message


def generated(name, count, seed):
    rng = random.Random(seed)
    return [fill(rng, TYPES[name]()).SerializeToString(deterministic=True) for _ in range(count)]


def assert_as_protobuf(records, name, payloads):
    """Compares as text, which tells 0.0 from -0.0 and from 0."""
    assert len(records) == len(payloads)
    for record, payload in zip(records, payloads, strict=True):
        expected = json_format.MessageToDict(TYPES[name].FromString(payload))
        assert json.dumps(record["value"], sort_keys=True) == json.dumps(expected, sort_keys=True)


def check(tmp_path, name, payloads):
    records = json_records("cat", stored(tmp_path / "f", payloads), "--type", name)
    assert_as_protobuf(records, name, payloads)


@each_type
def test_generated_messages(tmp_path, name):
    check(tmp_path, name, generated(name, 400, seed=1))


@each_type
def test_messages_that_follow_each_other_are_merged(tmp_path, name):
    rng = random.Random(2)
    parts = [*generated(name, 100, seed=3), *UNKNOWN_FIELDS * 5, *[field(2, 0)] * 5]
    check(tmp_path, name, [b"".join(rng.choices(parts, k=4)) for _ in range(300)])


def test_damaged_events_are_refused_or_read_as_protobuf_does(tmp_path):
    rng = random.Random(4)
    sound, refused = [], []
    for payload in map(bytearray, filter(None, generated("event", 1500, seed=5))):
        payload[rng.randrange(len(payload))] = rng.randrange(256)
        try:
            Event.FromString(bytes(payload))
            sound.append(bytes(payload))
        except DecodeError:
            refused.append(bytes(payload))
    assert min(len(sound), len(refused)) > 100
    check(tmp_path, "event", sound)
    path = stored(tmp_path / "refused", refused[:100])
    for index in range(100):
        assert "bad_request" in recordctl("get", path, index, "--type=event", status=1).stderr


def test_floats_have_protobufs_digits(tmp_path):
    rng = np.random.default_rng(6)
    with np.errstate(invalid="ignore"):
        floats = [
            *rng.integers(0, 1 << 32, 20_000, np.uint32).view(np.float32).tolist(),
            *rng.normal(size=20_000),
            *np.arange(10_000) / 1024,
            *(2.0**power for power in range(-149, 128)),
            *(10.0**power for power in range(-45, 39)),
        ]
    doubles = [
        *rng.integers(0, 1 << 64, 10_000, np.uint64).view(np.float64).tolist(),
        *(2.0**power for power in range(-1074, 1024)),
    ]
    event = Event(summary={"value": [{"tensor": {"float_val": floats, "double_val": doubles}}]})
    check(tmp_path, "event", [event.SerializeToString()])


@each_corpus_file
def test_public_files_are_guessed_and_decoded(row):
    path = CORPUS / row["file"]
    kind = row["payload_kind"].split()[0]
    name = {"SequenceExample": "sequence_example", "other": "protobuf"}.get(kind, kind.lower())
    records = json_records("cat", path)
    assert [record["type"] for record in records] == [name] * int(row["records"])
    assert len(text_records("cat", path)) == len(records)
    if name in TYPES:
        payloads = unframe(recordctl("cat", path, "--count", 110).stdout)
        assert_as_protobuf(records[:110], name, payloads)


DUMPING = """
import sys
import tensorflow as tf
tf.debugging.experimental.enable_dump_debug_info(sys.argv[1], tensor_debug_mode="FULL_TENSOR")
tf.function(lambda x: x * 2.0 + 1.0)(tf.constant([1.0, 2.0]))
tf.debugging.experimental.disable_dump_debug_info()
"""


def test_real_debugger_dump(tmp_path):
    run(sys.executable, "-c", DUMPING, tmp_path, timeout=300)
    paths = list(tmp_path.glob("tfdbg_events.*"))
    assert len(paths) == 6
    for path in paths:
        payloads = unframe(path.read_bytes())
        records = json_records("cat", path)
        assert {record["type"] for record in records} == {"debug_event"}
        assert_as_protobuf(records, "debug_event", payloads)
        assert len(text_records("cat", path)) == len(payloads)
