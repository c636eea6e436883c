"""Cutting a matrix product into pieces for threads, and into blocks that stay in cache."""

import functools
import itertools
import math
from typing import NamedTuple

import numpy as np

from potatolemon.jit.code import Call, walking
from potatolemon.jit.loops import copying
from potatolemon.jit.machine import VECTOR_BYTES
from potatolemon.jit.recording import CACHE_LINE, Operation, Recording, view_at
from potatolemon.jit.tiles import Tiles
from potatolemon.support.arrays import Array, Shape
from potatolemon.support.parallel import cut

# The heights of a tile, by its width in vectors: twelve sums and the factors fit in 16 registers.
_HEIGHTS = {1: (6, 4), 2: (6, 4), 3: (4, 3), 4: (3, 2)}
_PANEL_BYTES = 20_000  # of `b`, to stay in the fastest cache while the rows of `a` pass by
_BLOCK_BYTES = 200_000  # of `a`, to stay in the next one while the panels pass by
_PACK_FROM = 40  # rows or columns, over which it pays to copy the other side into one piece


class Matrix(NamedTuple):
    """An array whose first axes are a batch. `rows` holds each row's distance from its start."""

    array: Array
    rows: Array


@functools.lru_cache(256)
def offsets(shape: Shape, strides: Shape) -> Array:
    """List the distance of every element from the first. The last is given twice, for a tile
    that would reach one row too far.
    """
    table = np.zeros(1, np.int64)
    for length, stride in zip(shape, strides):
        table = np.add.outer(table, np.arange(length) * stride).ravel()
    return np.append(table, table[-1])


def product(operation: Operation, recording: Recording, pieces: int) -> list[list[Call]]:
    """Return the calls for `out = a @ b + start`, a list for each piece."""
    _, out, (a, b, *given), _ = operation
    batch, (inner, columns) = b.ndim - 2, b.shape[-2:]
    # `a` may be an image's windows, with several axes for its rows and several for its columns.
    split = next(i for i in range(a.ndim, -1, -1) if math.prod(a.shape[i:]) == inner)
    start = given[0] if given else np.broadcast_to(np.zeros(columns, b.dtype), out.shape)
    matrices = [
        Matrix(one, offsets(one.shape[batch:end], one.strides[batch:end]))
        for one, end in ((out, -1), (start, -1), (a, split))
    ]
    whole = Product(*matrices, offsets(a.shape[split:], a.strides[split:]), b)  # type: ignore[call-arg, arg-type]
    if pieces == 1:
        parts = [whole]
    elif batch:
        parts = [whole.of_batch(part) for part in cut(len(b), pieces)]
    elif whole.height > columns:
        parts = [whole.of_rows(part) for part in cut(whole.height, pieces, 2)]
    else:
        parts = [whole.of_columns(part) for part in cut(columns, pieces, 2 * whole.lanes)]
    return [part.calls(recording) for part in parts]


@functools.lru_cache(256)
def _tiles(rows: int, vectors: int) -> tuple[Shape, Shape]:
    """Cover the rows with tall tiles, then short ones. Return their heights, and where they end."""
    if rows <= 2:
        return (1,), (rows,)
    tall, short = _HEIGHTS[vectors]
    ends = ((end - short * n, end) for end in (rows, rows + 1) for n in range(tall))
    return (tall, short), next(pair for pair in ends if pair[0] >= 0 and not pair[0] % tall)


class Product(NamedTuple):
    """`out = start + a @ b`, or a part of it. A panel is a few neighbouring columns of `b`."""

    out: Matrix
    start: Matrix
    a: Matrix
    a_columns: Array
    b: Array

    @property
    def height(self) -> int:
        return len(self.a.rows) - 1

    @property
    def lanes(self) -> int:
        return VECTOR_BYTES // self.b.itemsize

    def widths(self) -> tuple[int, int]:
        """Return the columns in a usual panel, and those in the last, which takes up the rest."""
        columns, lanes = self.b.shape[-1], self.lanes
        if self.height <= 2:  # a single row needs more, to keep as many sums going at once
            return 8 * lanes, (columns - 1) % (8 * lanes) + 1
        rest = (columns - 1) % (2 * lanes) + 1
        too_narrow = rest <= lanes or 3 * lanes < columns < 4 * lanes
        return 2 * lanes, min(columns, rest + 2 * lanes * too_narrow)

    def of_batch(self, part: slice | int) -> "Product":
        out, start, a = (Matrix(one.array[part], one.rows) for one in self[:3])
        return Product(out, start, a, self.a_columns, self.b[part])

    def of_rows(self, part: slice) -> "Product":
        again = np.r_[part, part.stop - 1]
        out, start, a = (Matrix(m.array, m.rows[again]) for m in self[:3])
        return Product(out, start, a, self.a_columns, self.b)

    def of_columns(self, part: slice) -> "Product":
        out, start = (Matrix(one.array[..., part], one.rows) for one in self[:2])
        return Product(out, start, self.a, self.a_columns, self.b[..., part])

    def of_terms(self, part: slice) -> "Product":
        """Take some terms of each sum. All but the first go on from what `out` holds by then."""
        start = self.out if part.start else self.start
        return Product(self.out, start, self.a, self.a_columns[part], self.b[..., part, :])

    def calls(self, recording: Recording) -> list[Call]:
        b, (width, last) = self.b, self.widths()
        inner, columns = b.shape[-2:]
        if b.ndim > 2 and inner * columns * b.itemsize > _BLOCK_BYTES:
            return [call for i in range(len(b)) for call in self.of_batch(i).calls(recording)]
        # A single row uses `b` once, and so reads it best in the order in which it lies.
        across = max(width, last) if self.height > 2 else columns
        blocks = min(-(-inner * across * b.itemsize // _PANEL_BYTES), inner // 8)
        if blocks > 1:
            parts = map(self.of_terms, cut(inner, blocks))
            return [call for part in parts for call in part.calls(recording)]
        if b.ndim == 2 and columns >= 2 * _PACK_FROM and self.has_distant_columns():
            rows = cut(self.height, -(-self.height * inner * b.itemsize // _BLOCK_BYTES), 6)
            return [call for part in rows for call in self.of_rows(part).with_a_packed(recording)]
        return self.by_panels(recording)

    def has_distant_columns(self) -> bool:
        """Say if `a` is a transposed matrix that is spread too widely for the caches."""
        a = self.a.array
        transposed = a.ndim == 2 and a.strides[0] == a.itemsize and self.height >= _PACK_FROM
        return transposed and len(self.b) * a.strides[1] > _BLOCK_BYTES // 2

    def with_a_packed(self, recording: Recording) -> list[Call]:
        (a, rows), shape = self.a, (self.height, len(self.b))
        block = view_at(a, shape, a.strides, int(rows[0] + self.a_columns[0])).T
        # Lines that lie an odd number apart spread over the whole cache.
        lines = -(-self.height * a.itemsize // CACHE_LINE) | 1
        copy = recording.temporary((len(block), lines * CACHE_LINE // a.itemsize), a.dtype)
        copy = copy[:, : self.height].T
        rows, columns = (offsets((n,), (stride,)) for n, stride in zip(shape, copy.strides))
        packed = self._replace(a=Matrix(copy, rows), a_columns=columns)
        return [*copying(copy.T, block), *packed.by_panels(recording)]

    def by_panels(self, recording: Recording) -> list[Call]:
        b, (width, last) = self.b, self.widths()
        in_rows, columns = b.shape[-1] == 1 or b.strides[-1] == b.itemsize, b.shape[-1]
        large = b.ndim == 2 and len(b) * max(map(abs, b.strides)) > 2 * _PANEL_BYTES
        if large and columns > last and (self.height >= _PACK_FROM or not in_rows):
            edges = itertools.pairwise([*range(0, columns - last + 1, width), columns])
            return [
                call for a, z in edges for call in self.of_columns(slice(a, z)).packed(recording)
            ]
        return self.tiled() if in_rows else self.packed(recording)

    def packed(self, recording: Recording) -> list[Call]:
        copy = recording.temporary(self.b.shape, self.b.dtype)
        return [*copying(copy, self.b), *self._replace(b=copy).tiled()]

    def tiled(self) -> list[Call]:
        width, last = self.widths()
        if last in (width, self.b.shape[-1]):
            return [self.call(last)]
        usual, final = self.of_columns(slice(-last)), self.of_columns(slice(-last, None))
        return [usual.call(width), final.call(last)]

    def call(self, width: int) -> Call:
        out, start, a, a_columns, b = self
        heights, ends = _tiles(self.height, -(-width // self.lanes))
        matrices, step = (out.array, start.array, a.array, b), width * b.itemsize
        lengths = *b.shape[:-2], b.shape[-1] // width
        strides = [(*one.strides[: b.ndim - 2], step) for one in matrices]
        strides[2] = *strides[2][:-1], 0  # every panel meets the same `a`
        numbers = b.shape[-2], b.strides[-2], *ends, *walking(lengths, strides)
        tables = out.rows, start.rows, a.rows, a_columns
        return Call(Tiles(b.dtype, heights, width, len(lengths)), (*matrices, *tables), numbers)
