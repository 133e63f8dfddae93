"""TensorFlow reads what we write, and we read what it writes."""

import sys

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.lib.io.tf_record import tf_record_random_reader

from support.client import refused
from support.frames import frames, offsets, random_payloads
from support.programs import SOURCE, recordctl, run

TF_NAMES = {"none": "", "gzip": "GZIP", "zlib": "ZLIB", "snappy": "SNAPPY"}
# Over TensorFlow's buffers of 256 KiB in all, but not singly: its snappy reader would refuse that.
PAYLOADS = [b"foo", b"", *random_payloads(1000), *random_payloads(8, 200_000), bytes(100_000)]


def tf_read(path, codec="none"):
    return list(tf.data.TFRecordDataset(str(path), TF_NAMES[codec]).as_numpy_iterator())


def tf_write(path, payloads, codec="none"):
    # Unlike tf.io.TFRecordWriter, this one offers snappy.
    writer = tf.data.experimental.TFRecordWriter(str(path), TF_NAMES[codec])
    writer.write(tf.data.Dataset.from_tensor_slices(payloads))


def test_tensorflow_reads_what_the_daemon_appended(root, client):
    tf_write(root / "continued", PAYLOADS[:5])
    for payload in PAYLOADS[:5]:
        client.append("new", payload)
    for name in ("new", "continued"):
        client.append(name, *PAYLOADS[5:])
        assert tf_read(root / name) == PAYLOADS


@pytest.mark.parametrize("codec", ["none", "gzip", "zlib"])
def test_tensorflow_reads_what_the_library_wrote(copy_records, tmp_path, codec):
    (tmp_path / "in").write_bytes(frames(PAYLOADS))
    copy_records(tmp_path / "in", tmp_path / "out", codec)
    assert tf_read(tmp_path / "out", codec) == PAYLOADS


@pytest.mark.parametrize("codec", ["none", "gzip"])
def test_tensorflow_reads_its_file_after_the_library_added_to_it(copy_records, tmp_path, codec):
    tf_write(tmp_path / "out", PAYLOADS[:5], codec)
    (tmp_path / "in").write_bytes(frames(PAYLOADS[5:]))
    copy_records(tmp_path / "in", tmp_path / "out", codec)
    assert tf_read(tmp_path / "out", codec) == PAYLOADS


@pytest.mark.parametrize("codec", TF_NAMES)
def test_library_reads_what_tensorflow_wrote(copy_records, tmp_path, codec):
    tf_write(tmp_path / "in", PAYLOADS, codec)
    assert copy_records(tmp_path / "in", tmp_path / "out", "none") == offsets(PAYLOADS)
    assert (tmp_path / "out").read_bytes() == frames(PAYLOADS)


@pytest.mark.parametrize("codec", TF_NAMES)
def test_daemon_and_recordctl_read_what_tensorflow_wrote(root, client, codec):
    tf_write(root / "f", PAYLOADS, codec)
    payloads, end = client.read_all("f")
    assert (payloads, end.code) == (PAYLOADS, "out_of_range")
    assert client.info("f").compression == codec
    assert recordctl("cat", root / "f").stdout == frames(PAYLOADS)


def test_offsets_are_the_same_as_tensorflow_uses(root, client):
    tf_write(root / "f", PAYLOADS)
    theirs = tf_record_random_reader(str(root / "f"))
    for index in range(0, len(PAYLOADS), 5):
        ours = client.read("f", index=index)
        assert theirs.read(ours.offset) == (*ours.payloads, ours.next_offset)


@pytest.mark.parametrize("codec", ["none", "gzip", "zlib"])
def test_flushed_records_are_read_while_the_writer_is_open(root, client, codec):
    with tf.io.TFRecordWriter(str(root / "f"), TF_NAMES[codec]) as writer:
        for count, payload in enumerate(PAYLOADS[:10], start=1):
            writer.write(payload)
            writer.flush()
            payloads, end = client.read_all("f")
            assert payloads == PAYLOADS[:count]
            assert end.code == ("out_of_range" if codec == "none" else "incomplete")
    info = client.info("f")
    assert (info.records, info.state) == (10, "ok")


def test_append_is_refused_while_the_writer_is_open(root, client):
    with tf.io.TFRecordWriter(str(root / "f")) as writer:
        writer.write(b"first")
        writer.flush()
        with refused("conflict", file="f"):
            client.append("f", b"lost")
        writer.write(b"second")
    client.append("f", b"third")
    assert tf_read(root / "f") == [b"first", b"second", b"third"]


def test_sample_holds_examples_whose_labels_can_be_learned(tmp_path):
    run(sys.executable, SOURCE / "scripts/make_sample.py", tmp_path / "sample")
    layout = {
        "id": tf.io.FixedLenFeature([], tf.int64),
        "features": tf.io.FixedLenFeature([4], tf.float32),
        "label": tf.io.FixedLenFeature([], tf.int64),
        "name": tf.io.FixedLenFeature([], tf.string),
    }
    columns = tf.io.parse_example(tf_read(tmp_path / "sample"), layout)
    features, labels = columns["features"].numpy(), columns["label"].numpy()
    assert list(columns["id"].numpy()) == list(range(600))

    centres = np.stack([features[labels == label].mean(axis=0) for label in range(3)])
    nearest = np.linalg.norm(features[:, None] - centres, axis=2).argmin(axis=1)
    assert (nearest == labels).mean() > 0.9
