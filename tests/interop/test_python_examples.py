"""examples() beside TensorFlow's parsers, and beside protobuf for encodings that they refuse."""

import itertools
import random
import struct

import numpy as np
import pytest
import tensorflow as tf
from google.protobuf.message import DecodeError

from support.graphs import field, varint
from support.payloads import example, feature_lists, floats, integers, strings
from support.public_files import CORPUS, each_corpus_file
from support.python_package import make_importable

make_importable()

import recordd  # noqa: E402

DTYPES = {"bytes_list": tf.string, "float_list": tf.float32, "int64_list": tf.int64}
SPECIAL_FLOATS = [0.0, -0.0, float("inf"), float("nan"), 1e-45, 3.4e38]


def exact(values):
    """Floats as their bits, so that NaN equals itself and -0 differs from 0."""
    return (values.view(np.int32) if values.dtype == np.float32 else values).tolist()


def rows(column):
    """Ours as nested lists, with None for what is missing."""
    if not isinstance(column, recordd.Ragged):
        return exact(column)
    values, offsets = rows(column.values), column.offsets
    return [
        values[offsets[i] : offsets[i + 1]] if p else None for i, p in enumerate(column.present)
    ]


def ragged_rows(tensor):
    values = exact(tensor.flat_values.numpy())
    for splits in reversed(tensor.nested_row_splits):
        values = [values[start:end] for start, end in itertools.pairwise(splits.numpy())]
    return values


def values_of(feature):
    kind = feature.WhichOneof("kind")
    if kind is None:
        return None
    values = list(getattr(feature, kind).value)
    return exact(np.array(values, np.float32)) if kind == "float_list" else values


def by_protobuf(payloads):
    expected = {}
    for place, payload in enumerate(payloads):
        message = tf.train.SequenceExample.FromString(payload)
        found = {name: values_of(feature) for name, feature in message.context.feature.items()}
        for name, steps in message.feature_lists.feature_list.items():
            found[name] = [values_of(step) or [] for step in steps.feature]
        for name, values in found.items():
            if values is not None:
                expected.setdefault(name, [None] * len(payloads))[place] = values
    return expected


def assert_like_tensorflow(payloads, columns):
    got = {name: rows(column) for name, column in columns.items()}
    assert got == by_protobuf(payloads)

    context, lists = {}, {}
    for message in map(tf.train.SequenceExample.FromString, payloads):
        named = [(context, *item) for item in message.context.feature.items()]
        for name, steps in message.feature_lists.feature_list.items():
            named += [(lists, name, step) for step in steps.feature]
        for specs, name, feature in named:
            if kind := feature.WhichOneof("kind"):
                specs[name] = tf.io.RaggedFeature(DTYPES[kind])
    parsed = tf.io.parse_example(payloads, context) if context else {}
    if lists:
        parsed |= tf.io.parse_sequence_example(payloads, None, lists)[1]
    assert parsed
    for name, tensor in parsed.items():
        assert [row or [] for row in got[name]] == ragged_rows(tensor), name


@each_corpus_file
def test_public_files_decode_as_in_tensorflow(row, serve):
    path = CORPUS / row["file"]
    ds = recordd.open(serve(path).target(path.name))
    indices = random.Random(1).sample(range(len(ds)), min(len(ds), 200))
    if "Example" in row["payload_kind"]:
        assert_like_tensorflow(ds.__getitems__(indices), ds.examples(indices))
    else:
        with pytest.raises(recordd.DecodeError):
            ds.examples(indices)


def random_values(rng, kind):
    count = rng.choice([0, 1, 1, 2, 9, 140])
    if kind is strings:
        return [rng.randbytes(rng.choice([0, 1, 130])) for _ in range(count)]
    if kind is floats:
        return [rng.choice([rng.gauss(0, 9), *SPECIAL_FLOATS]) for _ in range(count)]
    return [rng.choice((1, -1)) * rng.getrandbits(rng.randint(0, 63)) for _ in range(count)]


KINDS = {"s": strings, "f": floats, "i": integers, "é/\n": integers, "x" * 200: strings}


def awkward_record(rng):
    def feature(name):
        return KINDS[name](*random_values(rng, KINDS[name])) if rng.random() < 0.9 else b""

    context = {name: feature(name) for name in rng.sample(sorted(KINDS), rng.randint(0, 5))}
    lists = {
        f"{name}.steps": [feature(name) for _ in range(rng.randint(0, 3))]
        for name in rng.sample(sorted(KINDS), rng.randint(0, 3))
    }
    return example(**context) + feature_lists(**lists)


@pytest.mark.parametrize("count", [2, 7, 300])
def test_awkward_records_decode_as_in_tensorflow(count):
    rng = random.Random(count)
    for _ in range(330 // (count + 30)):
        payloads = [awkward_record(rng) for _ in range(count)]
        assert_like_tensorflow(payloads, recordd.decode_examples(payloads))


def test_fixed_layouts_and_defaults_are_tensorflows():
    payloads = [example(a=integers(1, 2, 3, 4), b=strings("x")), example(a=b"", c=floats(0.1)), b""]
    layouts = {
        "a": (tf.int64, (2, 2), [[5, 6], [7, 8]]),
        "b": (tf.string, (), b"none"),
        "c": (tf.float32, (1,), [0.7]),
    }
    theirs = {name: tf.io.FixedLenFeature(s, t, d) for name, (t, s, d) in layouts.items()}
    ours = {name: recordd.Fixed(t.as_numpy_dtype, s, d) for name, (t, s, d) in layouts.items()}
    columns = recordd.decode_examples(payloads, ours)
    for name, tensor in tf.io.parse_example(payloads, theirs).items():
        np.testing.assert_array_equal(columns[name], tensor.numpy(), strict=True)


def unknown(rng):
    group = varint(9 << 3 | 3) + field(1, 5) + varint(9 << 3 | 4)
    return rng.choice([b"", b"", field(7, 1), field(300, b"x"), b"\x3d1234", b"\x39" * 9, group])


def odd_list(rng, kind):
    """Packed and single values, mixed."""
    parts = []
    for _ in range(rng.randint(0, 3)):
        values = random_values(rng, kind)[:9]
        if kind is floats:
            packed = [struct.pack("<f", value) for value in values]
            parts.append(rng.choice([field(1, b"".join(packed)), b"\x0d".join([b"", *packed])]))
        elif kind is integers and rng.random() < 0.5:
            parts.append(field(1, b"".join(map(varint, values))))
        else:
            parts.append(field(1, *values))
    return field([strings, floats, integers].index(kind) + 1, unknown(rng).join(parts))


def odd_feature(rng, name):
    """Lists of other kinds are replaced by the last, and those of its kind merged."""
    kinds = [*rng.choices([strings, floats, integers], k=rng.randint(0, 2)), KINDS[name]]
    return unknown(rng).join(odd_list(rng, kind) for kind in kinds)


def odd_record(rng):
    def entry(key, values):
        parts = [field(1, key), *(field(2, value) for value in values)]
        rng.shuffle(parts)
        return field(1, b"".join(parts)) + unknown(rng)

    maps = [unknown(rng)]
    for name in rng.choices("sfi", k=rng.randint(1, 5)):
        features = [odd_feature(rng, name) for _ in range(rng.randint(0, 2))]
        if rng.random() < 0.5:
            maps.append(field(1, entry(name, features)))
        else:
            maps.append(field(2, entry(f"{name}.steps", [field(1, f) for f in features])))
    return b"".join(maps)


def test_any_valid_encoding_decodes_as_in_protobuf():
    rng = random.Random(1)
    for _ in range(300):
        payloads = [odd_record(rng) for _ in range(rng.randint(1, 4))]
        got = {name: rows(column) for name, column in recordd.decode_examples(payloads).items()}
        assert got == by_protobuf(payloads)


def test_a_record_that_is_cut_anywhere_fails_as_in_protobuf():
    whole = example(s=strings("ab"), i=integers(-1, 300)) + feature_lists(f=[floats(1)])
    refused = 0
    for size in range(len(whole)):
        try:
            by_protobuf([whole[:size]])
        except DecodeError:
            refused += 1
            with pytest.raises(recordd.DecodeError):
                recordd.decode_examples([whole[:size]])
        else:
            recordd.decode_examples([whole[:size]])
    assert refused == len(whole) - 2
