"""Checked examples: how they are split for validation and dealt out in chunks of batches."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from potatolemon.data.overlap import rows_overlap
from potatolemon.data.table import BLOCK, Rows, Table
from potatolemon.data.targets import Task, class_ids
from potatolemon.support import nest
from potatolemon.support.arrays import Array


class Chunk(NamedTuple):
    """Several batches, gathered at once because that is quicker than one by one."""

    data: tuple[Any, ...]  # x, and perhaps y and weights. Each may be a list or dict of arrays
    size: int  # in rows
    batch_size: int
    rows: Array | None = None  # if given, the inputs are `x[rows]`, not yet gathered
    passes: int = 1  # over the data, each of which may end in a short batch

    def sizes(self) -> list[int]:
        """The number of rows in each batch."""
        full, rest = divmod(self.size // self.passes, self.batch_size)
        return ([self.batch_size] * full + [rest] * (rest > 0)) * self.passes

    def first(self, size: int) -> "Chunk":
        """Return so many rows as one batch."""
        x, *others = nest.mapped(lambda part: None if part is None else part[:size], self.data)
        if self.rows is None:
            return Chunk((x, *others), size, size)
        return Chunk((self.data[0], *others), size, size, self.rows[:size])

    def gathered(self, dtype: Any) -> "Chunk":
        if self.rows is None:
            return self
        x, *others = self.data
        return self._replace(data=(x[self.rows].astype(dtype, copy=False), *others), rows=None)

    def batches(self) -> Iterator[Any]:
        """Go through the batches, each as Keras hands it to `train_step`: x alone, or a tuple."""
        edges = list(itertools.pairwise(itertools.accumulate(self.sizes(), initial=0)))

        def cut(part: Any) -> list[Any]:
            if isinstance(part, list | dict):
                return [nest.refilled(part, row) for row in zip(*map(cut, nest.leaves(part)))]
            return [None] * len(edges) if part is None else [part[a:b] for a, b in edges]

        return zip(*map(cut, self.data)) if self.data[1:] else iter(cut(self.data[0]))


def _take(part: Any, rows: Rows) -> Any:
    if isinstance(part, list | dict):
        return nest.mapped(lambda one: _take(one, rows), part)
    return None if part is None else part[rows] if isinstance(part, np.ndarray) else part.take(rows)


@dataclass(eq=False)
class Examples:
    """Inputs, targets and weights. `rows` picks some of them, so a split copies nothing."""

    x: Any  # a `Table`, or a list or dict of them
    y: Any  # `Targets`, likewise, or None
    weight: Any
    width: int  # values in one example's inputs and outputs
    rows: Array | None = None

    def __len__(self) -> int:
        return len(nest.leaves(self.x)[0] if self.rows is None else self.rows)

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
        stays = not gather and isinstance(self.x, Table) and self.x.dtype.kind == "f"
        whole = self.x.in_place() if stays else None
        width = self.width if whole is None else self.width - whole[0].size
        size = batch_size * max(1, min(most_batches, BLOCK // (max(width, 1) * batch_size)))
        for start in range(0, len(order), size):
            yield self._chunk(order[start : start + size], batch_size, whole)

    def passes(self, count: int, batch_size: int, rng: Generator | None) -> Chunk:
        """Put several passes over a small set into one chunk."""
        stays = isinstance(self.x, Table) and self.x.dtype.kind == "f"
        whole = self.x.take(slice(None)) if stays else None
        return self._chunk(self._orders(count, rng), batch_size, whole)._replace(passes=count)

    def _orders(self, count: int, rng: Generator | None) -> Array:
        orders = np.empty((count, len(self)), np.intp)
        orders[:] = self.row_numbers()
        return (orders if rng is None else rng.permuted(orders, axis=1, out=orders)).ravel()

    def _chunk(self, rows: Array, batch_size: int, whole: Array | None) -> Chunk:
        others = [_take(part, rows) for part in (self.y, self.weight) if part is not None]
        if whole is None:
            return Chunk((_take(self.x, rows), *others), len(rows), batch_size)
        return Chunk((whole, *others), len(rows), batch_size, rows)

    def take(self, rows: Rows) -> tuple[Any, ...]:
        """Return some rows as one batch."""
        return self._chunk(self.row_numbers()[rows], 1, None).data

    def targets(self) -> Iterator[list[Any]]:
        """Go through `y` a block at a time, as a list with an array for each output."""
        order, size = self.row_numbers(), 1 + BLOCK // self.width
        return (nest.leaves(_take(self.y, order[i : i + size])) for i in range(0, len(order), size))

    def require(self, check: Callable[["Examples"], None]) -> None:
        check(self)

    def split(
        self, fraction: float, rng: Generator | None, tasks: Sequence[Task]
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
        rng = None if rng is None or any(map(rows_overlap, nest.leaves(self.x))) else rng
        order = np.arange(count) if rng is None else rng.permutation(count)
        for y, task in zip(nest.leaves(self.y), tasks) if rng else ():
            if task.kind and (ids := class_ids(y, task.kind)) is not None:
                order = order[np.argsort(_share_before(ids[order]), kind="stable")]
                break  # only one output's classes can be kept in proportion
        return replace(self, rows=np.sort(order[:kept])), replace(self, rows=np.sort(order[kept:]))


def _share_before(ids: Array) -> Array:
    """Say how far through its own class each row is. Any cut by that is a stratified one."""
    counts = np.bincount(ids)
    rank = np.empty(len(ids))
    rank[np.argsort(ids, kind="stable")] = np.arange(len(ids))
    rank -= (np.cumsum(counts) - counts)[ids]
    return np.where(rank == 0, 0, (rank + 0.5) / counts[ids])  # every class keeps a training row
