"""Decoded text shows tensors as numpy and TensorFlow's debugger do."""

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.core.util.event_pb2 import Event
from tensorflow.python.debug.cli.tensor_format import numeric_summary

from support.printed import (
    array_parts,
    assert_array_lines_close,
    assert_lines_equal_ignoring_whitespace,
    stored,
    text_records,
)

INTEGERS = ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]
FLOATS = ["float16", "float32", "float64"]
SHAPES = [(), (1,), (2,), (40,), (3, 4), (2, 3, 9), (2, 1, 2, 3), (1001,), (40, 40), (7, 2, 100)]
SPECIAL = [np.nan, np.inf, -np.inf, 0.0, -0.0]


def random_reals(rng, shape):
    values = [
        lambda: rng.normal(size=shape),
        lambda: rng.uniform(1, 9, shape) * 10.0 ** rng.integers(-6, 10),
        lambda: rng.normal(size=shape) * 10.0 ** rng.integers(-120, 120, shape),
        lambda: np.round(rng.normal(size=shape) * 50, rng.integers(3)),
        lambda: 2.0 ** rng.integers(-30, 30, shape),
    ][rng.integers(5)]()
    return np.where(rng.random(shape) < rng.choice([0, 0.2]), rng.choice(SPECIAL, shape), values)


def random_array(rng, dtype, shape):
    if dtype == "bool":
        return np.asarray(rng.random(shape) < 0.5)
    if dtype in INTEGERS:
        limits = np.iinfo(dtype)
        values = rng.integers(limits.min, limits.max, shape, dtype, endpoint=True)
        return np.asarray(values >> np.array(rng.integers(limits.bits), dtype))
    if dtype == "string":
        words = [b"", b"it's", b"'\"", b"\\\n\t\r", b"\0\x1b\x7f\xff", "é".encode(), b"word" * 9]
        return np.asarray(np.array(words, object)[rng.integers(len(words), size=shape)], object)
    array = np.empty(shape, dtype)
    with np.errstate(over="ignore"):
        array.real = random_reals(rng, shape)
        if dtype not in FLOATS:
            array.imag = random_reals(rng, shape)
    return array


def random_arrays(dtype, rounds=12):
    rng = np.random.default_rng(1)
    return [random_array(rng, dtype, shape) for shape in SHAPES * rounds]


def printed(tmp_path, tensors):
    events = [Event(summary={"value": [{"tensor": t}]}).SerializeToString() for t in tensors]
    return map(array_parts, text_records("cat", stored(tmp_path / "tfevents", events)))


def numpy_lines(array):
    with np.errstate(over="ignore"):
        text = np.array2string(array, separator=", ", prefix="array(", suffix=")")
    return f"array({text})".split("\n")


def listed(array):
    """A tensor whose values are in the field for their type, rather than in tensor_content."""
    tensor = tf.make_tensor_proto(array)
    if tensor.tensor_content:
        tensor.tensor_content = b""
        for value in array.flat:
            single = tf.make_tensor_proto(value)
            single.ClearField("tensor_shape")
            tensor.MergeFrom(single)
    return tensor


@pytest.mark.parametrize("dtype", [*INTEGERS, *FLOATS, "complex64", "complex128", "bool", "string"])
def test_arrays_are_printed_as_numpy_prints_them(tmp_path, dtype):
    arrays = random_arrays(dtype)
    small = [array for array in arrays if array.size < 20]
    tensors = [*map(tf.make_tensor_proto, arrays), *map(listed, small)]
    for array, (head, values, _) in zip(arrays + small, printed(tmp_path, tensors), strict=True):
        assert head == [f"dtype: {dtype}", f"shape: {array.shape}"]
        assert values == numpy_lines(array)


def test_every_float16_has_numpys_digits(tmp_path):
    arrays = np.arange(1 << 15, dtype=np.uint16).view(np.float16).reshape(-1, 64)
    tensors = map(tf.make_tensor_proto, arrays)
    for array, (_, values, _) in zip(arrays, printed(tmp_path, tensors), strict=True):
        assert values == numpy_lines(array)


@pytest.mark.parametrize("dtype", ["int8", "int64", "uint64", *FLOATS, "bool"])
def test_summary_is_that_of_tensorflows_debugger(tmp_path, dtype):
    arrays = [array for array in random_arrays(dtype, rounds=4) if array.size > 1]
    tensors = map(tf.make_tensor_proto, arrays)
    for array, (_, _, summary) in zip(arrays, printed(tmp_path, tensors), strict=True):
        with np.errstate(all="ignore"):
            expected = numeric_summary(array).lines
        assert_lines_equal_ignoring_whitespace(expected[:3], summary[:3])
        if len(expected) > 2:
            # The debugger sums in the array's own type, where it may overflow.
            finite = array[np.isfinite(array)].astype(np.longdouble)
            figures = [finite.min(), finite.max(), finite.mean(), finite.std()]
            assert_array_lines_close(figures, summary[3:], 1e-3 if dtype == "float16" else 1e-6)


def test_tensor_with_few_values_is_filled_as_tensorflow_fills_it(tmp_path):
    tensors = [
        tf.make_tensor_proto(values, tf.float32, shape)
        for values in ([], [1.5], [1, 2, -3])
        for shape in ((5,), (4, 3), (50, 60))
    ]
    for tensor, (_, values, summary) in zip(tensors, printed(tmp_path, tensors), strict=True):
        array = tf.make_ndarray(tensor)
        assert values == numpy_lines(array)
        assert_lines_equal_ignoring_whitespace(numeric_summary(array).lines[:3], summary[:3])
        assert_array_lines_close([array.min(), array.max(), array.mean(), array.std()], summary[3:])


@pytest.mark.parametrize("dtype", [tf.bfloat16, tf.qint8, tf.quint8, tf.qint16, tf.qint32])
def test_types_that_numpy_lacks_show_their_values(tmp_path, dtype):
    numbers = [200 if dtype == tf.quint8 else -1, 0, 96]
    tensor = tf.make_tensor_proto(np.array(numbers).astype(dtype.as_numpy_dtype), dtype)
    [(head, values, _)] = printed(tmp_path, [tensor])
    assert head[0] == f"dtype: {dtype.name}"
    assert_array_lines_close(numbers, values)
