"""A tf.data dataset over a daemon's records: shuffled, of known length, and checkpointable."""

# tf.data.Dataset takes a type argument only in its stubs.
from __future__ import annotations

import hashlib
from typing import Any

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from recordd._adapter import Batches, Remainder, opened
from recordd._dataset import Dataset
from recordd._shuffle import Shuffle
from recordd.errors import StaleError

__all__ = ["dataset"]

# Single records are fetched in batches of at most this size.
_FETCH_RECORDS = 256
_FETCH_BYTES = 8 << 20


def _fetch_size(source: Dataset) -> int:
    sizes = (shard.bytes // shard.records for shard in source.shards if shard.records)
    return max(1, min(_FETCH_RECORDS, _FETCH_BYTES // max(sizes, default=1)))


def _epoch_number() -> tf.data.Dataset[tf.Tensor]:
    """One number: another in each iteration, in the same series in every process.

    Dataset.random would mix in the global seed, and ranks whose seeds differ would then overlap.
    """
    numbers = tf.raw_ops.RandomDatasetV2(
        seed=1,
        seed2=1,
        seed_generator=tf.raw_ops.DummySeedGenerator(),
        rerandomize_each_iteration=True,
        output_types=[tf.int64],
        output_shapes=[[]],
    )
    series: tf.data.Dataset[tf.Tensor]
    series = tf.data.experimental.from_variant(numbers, tf.TensorSpec([], tf.int64))
    return series.take(1)


def _fetched(
    source: Dataset, batches: Batches, settings: str, width: int | None, prefetch: int
) -> tf.data.Dataset[tf.Tensor]:
    """A checkpoint holds the arguments of `epoch_of`, which so tell whose checkpoint it was."""
    own_mark = int.from_bytes(hashlib.sha256(settings.encode()).digest()[:7])

    def fetch(mark: np.int64, epoch: np.int64, step: np.int64) -> NDArray[np.object_]:
        if mark != own_mark:
            raise StaleError(f"the checkpoint is for other records or settings than {settings}")
        payloads = source.__getitems__(batches.indices(int(epoch), int(step)))
        # An array of strings would lose each payload's final zeros.
        return np.fromiter(payloads, object, len(payloads))

    def epoch_of(mark: tf.Tensor, epoch: tf.Tensor) -> tf.data.Dataset[tf.Tensor]:
        def batch_at(step: tf.Tensor) -> Any:
            # An iterator with a stateful function cannot be saved.
            batch = tf.numpy_function(fetch, [mark, epoch, step], tf.string, stateful=False)
            return tf.ensure_shape(batch, [width])

        steps = tf.data.Dataset.range(len(batches))
        return steps.map(batch_at, num_parallel_calls=prefetch, deterministic=True)

    mark = tf.data.Dataset.from_tensors(tf.constant(own_mark, tf.int64))
    arguments: tf.data.Dataset[Any] = tf.data.Dataset.zip((mark, _epoch_number()))
    return arguments.flat_map(epoch_of)  # type: ignore[arg-type]  # the stubs do not unpack


def dataset(
    url: str | Dataset,
    batch_size: int | None = None,
    *,
    shuffle: bool = True,
    seed: int = 0,
    rank: int = 0,
    world_size: int = 1,
    remainder: Remainder = "pad",
    drop_remainder: bool = False,
    prefetch: int = 4,
    token: str | None = None,
) -> tf.data.Dataset[tf.Tensor]:
    """The payloads as strings, one at a time like TFRecordDataset's, or faster in batches.

    Each iteration or repetition has a new order. `prefetch` requests are under way at a time.
    For `seed`, the ranks and `remainder`, see `recordd.Shuffle`.
    """
    if prefetch < 1:
        raise ValueError(f"prefetch must be at least 1, not {prefetch}")
    if drop_remainder and batch_size is None:
        raise ValueError("drop_remainder needs a batch_size")
    source = opened(url, token)
    order = Shuffle(
        len(source),
        seed=seed,
        rank=rank,
        world_size=world_size,
        remainder=remainder,
        shuffle=shuffle,
    )
    size = _fetch_size(source) if batch_size is None else batch_size
    batches = Batches(order, size, drop_remainder)
    settings = (
        f"snapshot {source.snapshot}, batches of {size}, shuffle={bool(shuffle)}, seed {seed}, "
        f"rank {rank} of {world_size}, {len(order)} records in {len(batches)} batches"
    )
    # Skipped records make batches shorter.
    is_whole = not source.skip_budget
    width = batches.size if drop_remainder and is_whole else None
    fetched = _fetched(source, batches, settings, width, prefetch)
    if batch_size is not None:
        return fetched.apply(tf.data.experimental.assert_cardinality(len(batches)))
    if is_whole:
        return fetched.unbatch().apply(tf.data.experimental.assert_cardinality(len(order)))
    return fetched.unbatch()
