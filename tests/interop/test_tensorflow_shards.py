"""A data set whose shards TensorFlow wrote is numbered as tf.data reads it."""

import random

import pytest
import tensorflow as tf

from support.datasets import both_protocols, family
from support.numbered import Numbered

CODECS = ["", "GZIP", "ZLIB", "SNAPPY"]
# Some MiB to a shard, so that each has checkpoints.
PER_SHARD = 4000
RECORDS = Numbered.mixed(len(CODECS) * PER_SHARD)


@pytest.mark.parametrize("cache_size", ["1G", "2M", "0"])
def test_random_batches_match_tf_data(root, serve, cache_size):
    expected = []
    for number, (name, codec) in enumerate(zip(family("train", 4), CODECS, strict=True)):
        payloads = [RECORDS.payload(number * PER_SHARD + n) for n in range(PER_SHARD)]
        writer = tf.data.experimental.TFRecordWriter(str(root / name), codec)
        writer.write(tf.data.Dataset.from_tensor_slices(payloads))
        expected += tf.data.TFRecordDataset(str(root / name), codec).as_numpy_iterator()
    rng = random.Random(1)
    for sets in both_protocols(serve("--cache-size", cache_size, root)):
        assert sets.open("train@4").records == len(expected)
        for size in (1, 1, 20, 200):
            indices = rng.choices(range(len(expected)), k=size)
            assert sets.batch("train@4", indices) == [expected[index] for index in indices]
