"""A daemon's records for Grain: as a data source, or faster as a MapDataset of batches."""

from typing import Any

import grain  # type: ignore[import-untyped]

from recordd._adapter import Batches, Decoding, Remainder, opened, wanted
from recordd._dataset import Dataset
from recordd._shuffle import Shuffle

__all__ = ["dataset", "source"]


def source(url: str | Dataset, *, token: str | None = None) -> Dataset:
    """A source for grain.DataLoader and grain.MapDataset.source, which ask for single records.

    Its repr names the records and no daemon, so a checkpoint fits any copy, and no other data.
    """
    return opened(url, token)


class _BatchDataset(grain.MapDataset):  # type: ignore[misc]
    def __init__(self, records: Dataset, batches: Batches, features: Decoding) -> None:
        super().__init__()
        self._records = records
        self._batches = batches
        self._features = features

    def __str__(self) -> str:
        return f"recordd.grain.dataset({self._records!r})"

    def __len__(self) -> int:
        return len(self._batches)

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return self.slice(index)
        if not self._batches:
            raise IndexError("the data set has no batches")
        # Grain's `repeat` asks for later epochs by indices past the end.
        epoch, step = divmod(index, len(self._batches))
        indices = self._batches.indices(max(epoch, 0), step)
        if self._features is False:
            return self._records.__getitems__(indices)
        return self._records.examples(indices, wanted(self._features))


def dataset(
    url: str | Dataset,
    batch_size: int,
    *,
    features: Decoding = False,
    shuffle: bool = True,
    seed: int = 0,
    rank: int = 0,
    world_size: int = 1,
    remainder: Remainder = "pad",
    drop_remainder: bool = False,
    token: str | None = None,
) -> grain.MapDataset:
    """Batches that take one request each. Each repetition has a new order.

    A batch is a list of payloads, or with `features` (True, or as for `recordd.decode_examples`)
    a dict of columns. For `seed`, the ranks and `remainder`, see `recordd.Shuffle`.
    """
    records = opened(url, token)
    order = Shuffle(
        len(records),
        seed=seed,
        rank=rank,
        world_size=world_size,
        remainder=remainder,
        shuffle=shuffle,
    )
    return _BatchDataset(records, Batches(order, batch_size, drop_remainder), features)
