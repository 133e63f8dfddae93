"""A sampler whose order is computed, so that it needs no memory and resumes at once."""

import operator
from collections.abc import Iterator, Mapping
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from recordd import _core

_STATE_VERSION = 1
_CHUNK = 4096


class Shuffle:
    """The numbers 0 to n - 1, in an order that depends only on n, `seed` and the epoch.

    Ranks take turns at that order. If they do not divide it, `remainder` says what happens:
    "pad" repeats its first numbers, "drop" leaves out its last, and "exact" gives some ranks one
    number fewer. With `shuffle` false, the order is 0, 1, 2 and so on.

    A pass is one iteration. It covers the epoch, or after `load_state_dict` what is left of it.
    """

    def __init__(
        self,
        n: int,
        *,
        seed: int = 0,
        rank: int = 0,
        world_size: int = 1,
        remainder: Literal["pad", "drop", "exact"] = "pad",
        shuffle: bool = True,
    ) -> None:
        self.n, self.seed = operator.index(n), operator.index(seed)
        self.rank, self.world_size = operator.index(rank), operator.index(world_size)
        if not 0 <= self.n < 1 << 63:
            raise ValueError(f"n must be at least 0 and below 2**63, not {n}")
        if not 0 <= self.rank < self.world_size:
            raise ValueError(f"rank must be at least 0 and below world_size {world_size}: {rank}")
        if remainder not in ("pad", "drop", "exact"):
            raise ValueError(f'remainder must be "pad", "drop" or "exact", not {remainder!r}')
        self.remainder = remainder
        self.shuffle = shuffle
        self.epoch = 0
        self._prepare(0)

    def _prepare(self, first: int) -> None:
        self._first = first  # where the pass starts in the order that all ranks share
        self._consumed = 0
        self._has_begun = False

    def set_epoch(self, epoch: int) -> None:
        """Prepares a pass over that epoch. A state that was just loaded for it stays in force."""
        if epoch != self.epoch or self._has_begun:
            self.epoch = operator.index(epoch)
            self._prepare(0)

    def __len__(self) -> int:
        """The numbers in this rank's current pass."""
        steps, extra = divmod(self.n - self._first, self.world_size)
        if self.remainder == "drop":
            return steps
        return steps + (extra > (self.rank if self.remainder == "exact" else 0))

    def take(self, start: int, count: int) -> NDArray[np.int64]:
        """That part of this rank's current pass, cut at its end. It changes nothing."""
        start, count = operator.index(start), operator.index(count)
        if start < 0 or count < 0:
            raise ValueError("start and count must not be negative")
        start, end = min(start, len(self)), min(start + count, len(self))
        positions = np.arange(start, end, dtype=np.uint64)
        positions *= np.uint64(self.world_size)
        positions += np.uint64(self._first + self.rank)
        if self.shuffle:
            _core.permute(self.n, self.seed, self.epoch, positions)
        else:
            positions %= np.uint64(self.n)
        return positions.view(np.int64)

    def __iter__(self) -> Iterator[int]:
        # As a generator, it starts no pass for the iterators that DataLoader makes and drops.
        self.set_epoch(self.epoch)
        self._has_begun = True
        for start in range(0, len(self), _CHUNK):
            for number in self.take(start, _CHUNK).tolist():
                self._consumed += 1
                yield number

    def state_dict(self, consumed: int | None = None) -> dict[str, int]:
        """The state once every rank has used `consumed` numbers of its current pass; by default,
        as many as this rank's iterator has given out."""
        consumed = self._consumed if consumed is None else operator.index(consumed)
        if consumed < 0:
            raise ValueError("consumed must not be negative")
        return {
            "version": _STATE_VERSION,
            "n": self.n,
            "seed": self.seed,
            "shuffle": int(self.shuffle),
            "epoch": self.epoch,
            "position": min(self.n, self._first + consumed * self.world_size),
        }

    def load_state_dict(self, state: Mapping[str, int]) -> None:
        """Makes the next pass go on from any rank's state, with its seed and epoch. The number of
        ranks may differ."""
        if state.get("version") != _STATE_VERSION:
            raise ValueError(f"this is not a state of recordd.Shuffle, version {_STATE_VERSION}")
        if state["n"] != self.n:
            raise ValueError(f"the state is for {state['n']} records, and there are now {self.n}")
        if not 0 <= state["position"] <= self.n:
            raise ValueError(f"the state's position is not between 0 and {self.n}")
        self.seed, self.epoch = int(state["seed"]), int(state["epoch"])
        self.shuffle = bool(state["shuffle"])
        self._prepare(int(state["position"]))
