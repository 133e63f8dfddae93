"""A PyTorch DataLoader over a daemon's records: shuffled, split among ranks, and resumable."""

import copy
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self

import torch
import torch.distributed
import torch.utils.data

from recordd._adapter import Batches, Decoding, Remainder, opened, wanted
from recordd._dataset import Dataset
from recordd._examples import Column, Ragged
from recordd._shuffle import Shuffle
from recordd.errors import StaleError

__all__ = ["Loader", "loader"]

_CHUNK = 4096


def _as_tensors(column: Column) -> Any:
    if isinstance(column, Ragged):
        return Ragged(*map(_as_tensors, column))
    return column.tolist() if column.dtype == object else torch.from_numpy(column)


def _unchanged(batch: Any) -> Any:
    return batch


class _Records(torch.utils.data.Dataset[Any]):
    def __init__(self, source: Dataset, features: Decoding) -> None:
        self.source = source
        self._features = features

    def __len__(self) -> int:
        return len(self.source)

    def __getitem__(self, index: int) -> Any:
        return self.source[index] if self._features is False else self.__getitems__([index])

    def __getitems__(self, indices: Sequence[int]) -> Any:
        if self._features is False:
            return self.source.__getitems__(indices)
        columns = self.source.examples(indices, wanted(self._features))
        return {name: _as_tensors(column) for name, column in columns.items()}


class _Pass:
    """One iteration over an epoch, or over what is left of one."""

    def __init__(self, order: Shuffle, batch_size: int, drop_last: bool) -> None:
        self.order = order
        self.has_begun = False
        self.consumed = 0  # batches
        self._batch_size = batch_size
        # No rank has more than the first, and all must agree on when the epoch is over.
        first = copy.copy(order)
        first.rank = 0
        self.steps = len(Batches(first, batch_size, drop_last))

    @property
    def is_over(self) -> bool:
        return self.consumed >= self.steps

    def state_dict(self) -> dict[str, int]:
        state = self.order.state_dict(consumed=self.consumed * self._batch_size)
        return state | {"position": self.order.n} if self.is_over else state


class _Sampler(torch.utils.data.Sampler[int]):
    """It stays in the training process, so that an epoch reaches persistent workers too."""

    def __init__(self, order: Shuffle, batch_size: int, drop_last: bool) -> None:
        self._length = len(order)
        self._batching = batch_size, drop_last
        self.current = _Pass(order, *self._batching)
        self._is_chosen = True

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[int]:
        order = self.current.order
        chunks = (order.take(start, _CHUNK).tolist() for start in range(0, len(order), _CHUNK))
        return (index for chunk in chunks for index in chunk)

    @property
    def epoch(self) -> int:
        return self.current.order.epoch + (self.current.is_over and not self._is_chosen)

    def load(self, state: Mapping[str, int]) -> None:
        order = copy.copy(self.current.order)
        order.load_state_dict(state)
        self.current = _Pass(order, *self._batching)
        self._is_chosen = False

    def set_epoch(self, epoch: int) -> None:
        state = self.current.order.state_dict(consumed=0)
        if epoch != state["epoch"] or (self.current.has_begun and self.current.is_over):
            state |= {"epoch": epoch, "position": 0}
        self.load(state)
        self._is_chosen = True

    def begin(self) -> _Pass:
        self.set_epoch(self.current.order.epoch + 1 if self.current.has_begun else self.epoch)
        self._is_chosen = False
        self.current.has_begun = True
        return self.current


class _Counter(Iterator[Any]):
    """Counts batches as they reach the training loop. The sampler is ahead, by the prefetch."""

    def __init__(self, batches: Iterator[Any], counted: _Pass) -> None:
        self._batches = batches
        self._pass = counted
        self._failed = 0

    def __iter__(self) -> Self:
        return self

    def __len__(self) -> int:
        return self._pass.steps

    def __next__(self) -> Any:
        try:
            batch = next(self._batches)
        except StopIteration:
            self._pass.consumed = self._pass.steps
            raise
        except Exception:
            # A state saved now repeats this batch. It is behind us only if the loop goes on.
            self._failed += 1
            raise
        self._pass.consumed += 1 + self._failed
        self._failed = 0
        return batch


class Loader(torch.utils.data.DataLoader[Any]):
    """What `loader` returns. Each iteration is the next epoch, unless `set_epoch` names one.
    Its length is that of a whole epoch, even when it resumes within one."""

    dataset: _Records
    sampler: _Sampler

    def __iter__(self) -> Iterator[Any]:  # type: ignore[override]
        counted = self.sampler.begin()
        return _Counter(super().__iter__(), counted)

    @property
    def epoch(self) -> int:
        """The epoch that is under way, or else the one to come."""
        return self.sampler.epoch

    def set_epoch(self, epoch: int) -> None:
        """Chooses the next iteration's epoch. A state that was loaded for it stays in force."""
        self.sampler.set_epoch(epoch)

    def state_dict(self) -> dict[str, Any]:
        """The position after the batches that this loop has got. Ranks in step have the same."""
        return {**self.sampler.current.state_dict(), "snapshot": self.dataset.source.snapshot}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Makes the next iteration go on from there, with any ranks, workers and batch size.
        The records may have changed only if the state is from the end of an epoch."""
        if not {"snapshot", "position", "n"} <= state.keys():
            raise ValueError("this is not a state of recordd.torch.loader")
        source = self.dataset.source
        if state["position"] == state["n"]:
            state = {**state, "n": len(source), "position": len(source)}
        elif state["snapshot"] != source.snapshot:
            raise StaleError(
                f"the state is from within an epoch over other records (snapshot "
                f"{state['snapshot']}, now {source.snapshot}); start an epoch with set_epoch"
            )
        self.sampler.load(state)


def _place(rank: int | None, world_size: int | None) -> tuple[int, int]:
    if world_size == 1:
        return rank or 0, 1
    if rank is not None and world_size is not None:
        return rank, world_size
    if rank is not None or world_size is not None:
        raise ValueError("give both rank and world_size, or neither")
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        return torch.distributed.get_rank(), torch.distributed.get_world_size()
    # Under torchrun, a loader that is made before the process group must still take its share.
    if "RANK" in os.environ and "WORLD_SIZE" in os.environ:
        return int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
    return 0, 1


def loader(
    url: str | Dataset,
    batch_size: int = 1,
    *,
    features: Decoding = False,
    shuffle: bool = True,
    seed: int = 0,
    rank: int | None = None,
    world_size: int | None = None,
    remainder: Remainder = "pad",
    drop_last: bool = False,
    token: str | None = None,
    **options: Any,
) -> Loader:
    """A DataLoader that fetches each batch in one request. `options` are DataLoader's.

    A batch is a list of payloads. With `features` (True, or as for `recordd.decode_examples`) it
    is a dict of tensors, with lists for bytes. A `collate_fn` gets that batch. The rank is that of
    torch.distributed by default; for it, `seed` and `remainder`, see `recordd.Shuffle`.
    """
    if options.keys() & {"sampler", "batch_sampler"}:
        raise ValueError("for a sampler of your own, give recordd.open(url) to a DataLoader")
    if not options.get("in_order", True):
        raise ValueError("a loader cannot tell where to resume if its batches are not in order")
    source = opened(url, token)
    rank, world_size = _place(rank, world_size)
    order = Shuffle(
        len(source),
        seed=seed,
        rank=rank,
        world_size=world_size,
        remainder=remainder,
        shuffle=shuffle,
    )
    return Loader(
        _Records(source, features),
        batch_size,
        sampler=_Sampler(order, batch_size, drop_last),
        drop_last=drop_last,
        collate_fn=options.pop("collate_fn", None) or _unchanged,
        **options,
    )
