"""Checked examples: how they are split for validation and dealt out in chunks of batches."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from potatolemon.data.overlap import rows_overlap
from potatolemon.data.table import BLOCK, Table
from potatolemon.data.targets import Kind, Targets, class_ids
from potatolemon.support.arrays import Array


class Chunk(NamedTuple):
    """Several batches, gathered at once because that is quicker than one by one."""

    x: Array
    y: Array
    weight: Array | None
    batch_size: int
    rows: Array | None = None  # if given, the inputs are `x[rows]`, not yet gathered
    passes: int = 1  # over the data, each of which may end in a short batch


@dataclass(eq=False)
class Examples:
    """Inputs, targets and weights. `rows` picks some of them, so a split copies nothing."""

    x: Table
    y: Targets
    weight: Array | None
    width: int  # values in one example's input and target
    rows: Array | None = None

    def __len__(self) -> int:
        return len(self.x if self.rows is None else self.rows)

    def row_numbers(self) -> Array:
        return np.arange(len(self)) if self.rows is None else self.rows

    def batches(self, batch_size: int) -> int:
        return math.ceil(len(self) / batch_size)

    def chunks(
        self,
        batch_size: int,
        most_batches: int = BLOCK,
        rng: Generator | None = None,
        gather: bool = True,
    ) -> Iterator[Chunk]:
        """Go through the examples once, in an order shuffled by `rng` if there is one.

        Unless told to `gather`, it may leave the inputs for the caller to fetch.
        """
        order = self._orders(1, rng)
        whole = None if gather else self.x.in_place()
        width = self.width if whole is None else self.width - whole[0].size
        size = batch_size * max(1, min(most_batches, BLOCK // (width * batch_size)))
        for start in range(0, len(order), size):
            yield self._chunk(order[start : start + size], batch_size, whole)

    def passes(self, count: int, batch_size: int, rng: Generator | None) -> Chunk:
        """Put several passes over a small set into one chunk."""
        chunk = self._chunk(self._orders(count, rng), batch_size, self.x.take(slice(None)))
        return chunk._replace(passes=count)

    def _orders(self, count: int, rng: Generator | None) -> Array:
        orders = np.empty((count, len(self)), np.intp)
        orders[:] = self.row_numbers()
        return (orders if rng is None else rng.permuted(orders, axis=1, out=orders)).ravel()

    def _chunk(self, rows: Array, batch_size: int, whole: Array | None) -> Chunk:
        y, weight = self.y.take(rows), None if self.weight is None else self.weight[rows]
        if whole is None:
            return Chunk(self.x.take(rows), y, weight, batch_size)
        return Chunk(whole, y, weight, batch_size, rows)

    def targets(self) -> Iterator[Array]:
        order, size = self.row_numbers(), 1 + BLOCK // self.width
        return (self.y.take(order[start : start + size]) for start in range(0, len(order), size))

    def require(self, check: Callable[["Examples"], None]) -> None:
        check(self)

    def split(
        self, fraction: float, rng: Generator | None, kind: Kind | None
    ) -> tuple["Examples", "Examples"]:
        """Hold out a random `fraction` of every class.

        Without `rng`, or if the rows are windows of a series, hold out the tail.
        """
        count = len(self)
        kept = math.floor(count * (1 - fraction))
        if not 0 < kept < count:
            raise ValueError(
                f"validation_split={fraction} of {count} rows leaves {kept} for training and "
                f"{count - kept} for validation. Both need at least one."
            )
        rng = None if rng is None or rows_overlap(self.x) else rng
        order = np.arange(count) if rng is None else rng.permutation(count)
        if rng is not None and (ids := class_ids(self.y, kind)) is not None:
            order = order[np.argsort(_share_before(ids[order]), kind="stable")]
        return replace(self, rows=np.sort(order[:kept])), replace(self, rows=np.sort(order[kept:]))


def _share_before(ids: Array) -> Array:
    """Say how far through its own class each row is. Any cut by that is a stratified one."""
    counts = np.bincount(ids)
    rank = np.empty(len(ids))
    rank[np.argsort(ids, kind="stable")] = np.arange(len(ids))
    rank -= (np.cumsum(counts) - counts)[ids]
    return np.where(rank == 0, 0, (rank + 0.5) / counts[ids])  # every class keeps a training row
