"""What the adapters share."""

import copy
import operator
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from recordd._dataset import Dataset
from recordd._examples import Features
from recordd._shuffle import Shuffle

Remainder: TypeAlias = Literal["pad", "drop", "exact"]
# False asks for the payloads, and True for every feature that the records have.
Decoding: TypeAlias = Features | bool


def opened(url: str | Dataset, token: str | None) -> Dataset:
    if not isinstance(url, Dataset):
        return Dataset(url, token=token)
    if token is not None:
        raise ValueError("this data set is open already; give the token to recordd.open")
    return url


def wanted(features: Decoding) -> Features | None:
    """The argument for `Dataset.examples`."""
    return None if isinstance(features, bool) else features


class Batches:
    """One rank's batches, as a function of epoch and step, so any thread may ask for any."""

    def __init__(self, order: Shuffle, size: int, drop_last: bool) -> None:
        self.size = operator.index(size)
        if self.size < 1:
            raise ValueError(f"batch_size must be at least 1, not {size}")
        self._order = order
        whole, rest = divmod(len(order), self.size)
        self._steps = whole + (rest > 0 and not drop_last)

    def __len__(self) -> int:
        return self._steps

    def indices(self, epoch: int, step: int) -> NDArray[np.int64]:
        order = copy.copy(self._order)
        order.set_epoch(epoch)
        return order.take(step * self.size, self.size)
