"""TensorFlow reads what we write, and we read what it writes."""

import errno
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.lib.io.tf_record import tf_record_random_reader

from support.client import refused
from support.frames import frames, offsets, random_payloads
from support.polling import eventually
from support.programs import SOURCE, recordctl, run
from support.stress import Writer, acknowledgements, assert_history

TF_NAMES = {"none": "", "gzip": "GZIP", "zlib": "ZLIB", "snappy": "SNAPPY"}
# Over TensorFlow's buffers of 256 KiB in all, but not singly: its snappy reader would refuse that.
PAYLOADS = [b"foo", b"", *random_payloads(1000), *random_payloads(8, 200_000), bytes(100_000)]
each_appendable = pytest.mark.parametrize(("name", "codec"), [("f", "none"), ("f.gz", "gzip")])


def tf_read(path, codec="none"):
    return list(tf.data.TFRecordDataset(str(path), TF_NAMES[codec]).as_numpy_iterator())


def tf_write(path, payloads, codec="none"):
    # Unlike tf.io.TFRecordWriter, this one offers snappy.
    writer = tf.data.experimental.TFRecordWriter(str(path), TF_NAMES[codec])
    writer.write(tf.data.Dataset.from_tensor_slices(payloads))


@each_appendable
def test_tensorflow_reads_what_the_daemon_appended(root, client, name, codec):
    tf_write(root / "continued", PAYLOADS[:5], codec)
    for payload in PAYLOADS[:5]:
        client.append(name, payload)
        client.append(name, payload, staged=True)
    client.publish(name, f"published-{name}")
    for each in (name, "continued", f"published-{name}"):
        client.append(each, *PAYLOADS[5:])
        assert tf_read(root / each, codec) == PAYLOADS


@each_appendable
def test_tensorflow_reads_a_file_after_each_crash(root, faulty, faults, restart, name, codec):
    daemon = faulty
    stored = []
    for size in (1, 12, 19, 35, 5000):
        faults.tear(daemon, root / name, size, PAYLOADS[:200])
        daemon = restart(daemon, env=faults.environment())
        assert tf_read(root / name, codec) == stored
        stored.append(b"%d" % size)
        daemon.connect("tcp").append(name, stored[-1])
    daemon.kill()
    assert tf_read(root / name, codec) == stored


@each_appendable
def test_tensorflow_reads_a_file_after_each_failure(root, faulty, faults, name, codec):
    client = faulty.connect("tcp")
    client.append(name, *PAYLOADS[:5])
    for call, error in (("write", errno.ENOSPC), ("sync", errno.EIO)):
        faults.arm(call, f"*/{name}", error, after_bytes=25)
        with refused("no_space", "outcome_unknown"):
            client.append(name, *PAYLOADS[5:])
        assert tf_read(root / name, codec) == PAYLOADS[:5]
    client.append(name, *PAYLOADS[5:])
    assert tf_read(root / name, codec) == PAYLOADS


@each_appendable
def test_tensorflow_reads_what_many_writers_left_at_a_kill(root, daemon, restart, name, codec):
    writers = [Writer(number, name, is_producer=number % 2) for number in range(16)]
    with ThreadPoolExecutor(16) as pool:
        jobs = pool.map(Writer.append_until_gone, writers, daemon.connect_many(16))
        try:
            eventually(lambda: acknowledgements(writers) >= 500, "appends")
        finally:
            daemon.kill()
        list(jobs)
    records = restart(daemon).connect("tcp").info(name).records
    stored = tf_read(root / name, codec)
    assert len(stored) == records
    assert_history(stored, writers)


@pytest.mark.parametrize("codec", ["none", "gzip"])
@pytest.mark.parametrize("flushes", [True, False], ids=["flushed", "unflushed"])
def test_followers_get_exactly_what_tensorflow_is_writing(root, serve, tail, codec, flushes):
    # Enough to spill TensorFlow's buffers several times, which it does in the middle of a record.
    payloads = PAYLOADS + random_payloads(400, 5000, seed=2)
    daemon = serve(root)
    with (
        ThreadPoolExecutor() as pool,
        tf.io.TFRecordWriter(str(root / "f"), TF_NAMES[codec]) as writer,
    ):
        followers = [pool.submit(c.follow, "f", len(payloads)) for c in daemon.connect_many(3)]
        tails = [tail(target, "-n", len(payloads)) for target in (root / "f", daemon.target("f"))]
        for number, payload in enumerate(payloads):
            writer.write(payload)
            if flushes:
                writer.flush()
            if number % 20 == 0:
                time.sleep(0.01)
        for follower in tails:
            if flushes:
                follower.expect(frames(payloads))
            else:
                eventually(lambda follower=follower: follower.output, "records before the close")
    assert [follower.result() for follower in followers] == [payloads] * 3
    for follower in tails:
        follower.expect(frames(payloads))


@pytest.mark.parametrize("codec", ["none", "gzip"])
def test_followers_are_stale_once_tensorflow_starts_the_file_anew(root, serve, tail, codec):
    tf_write(root / "f", PAYLOADS[:5], codec)
    tails = [tail(root / "f"), tail(serve(root).target("f"))]
    for follower in tails:
        follower.expect(frames(PAYLOADS[:5]))
    tf_write(root / "f", PAYLOADS[5:], codec)
    for follower in tails:
        follower.expect_failure("stale", frames(PAYLOADS[:5]))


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
