"""Cutting a matrix product into pieces for threads, and into blocks that stay in cache."""

import functools
import math
from typing import NamedTuple

import numpy as np

from potatolemon.jit.code import Call, walking
from potatolemon.jit.loops import copying, cut
from potatolemon.jit.machine import VECTOR_BYTES
from potatolemon.jit.tape import Array, Operation, Shape, Tape
from potatolemon.jit.tiles import Tiles

TALL, SHORT = (
    6,
    4,
)  # rows of a tile. Twelve sums, two vectors of `b` and one of `a` fit 16 registers
_PANEL_BYTES = 20_000  # of `b`, to stay in the fastest cache while the rows of `a` pass by
_PACK_FROM = 40  # rows, over which copying a panel of `b` into one piece pays


class Matrix(NamedTuple):
    """An array whose first axes are a batch. `rows` holds each row's distance from its start."""

    array: Array
    rows: Array


@functools.lru_cache(256)
def offsets(shape: Shape, strides: Shape) -> Array:
    """List the distance of every element from the first. The last is given twice."""
    table = np.zeros(1, np.int64)
    for length, stride in zip(shape, strides):
        table = np.add.outer(table, np.arange(length) * stride).ravel()
    return np.append(table, table[-1])


def product(operation: Operation, tape: Tape, pieces: int) -> list[list[Call]]:
    """Return the calls for `out = a @ b + start`, a list for each piece."""
    _, out, (a, b, *given), _ = operation
    batch, (inner, columns) = b.ndim - 2, b.shape[-2:]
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
        parts = [whole.of_batch(part) for part in cut(len(b), pieces, 1)]
    elif whole.height > columns:
        parts = [whole.of_rows(part) for part in cut(whole.height, pieces, TALL)]
    else:
        parts = [whole.of_columns(part) for part in cut(columns, pieces, whole.width)]
    return [part.calls(tape) for part in parts]


class Product(NamedTuple):
    out: Matrix
    start: Matrix
    a: Matrix
    a_columns: Array
    b: Array

    @property
    def height(self) -> int:
        return len(self.a.rows) - 1

    @property
    def width(self) -> int:
        """A panel's columns. A single row needs more, to keep as many sums going at once."""
        return (2 if self.height > 2 else 8) * VECTOR_BYTES // self.b.itemsize

    def of_batch(self, part: slice) -> "Product":
        out, start, a = (Matrix(one.array[part], one.rows) for one in self[:3])
        return Product(out, start, a, self.a_columns, self.b[part])

    def of_rows(self, part: slice) -> "Product":
        out, start, a = (Matrix(m.array, m.rows[part.start : part.stop + 1]) for m in self[:3])
        return Product(out, start, a, self.a_columns, self.b)

    def of_columns(self, part: slice) -> "Product":
        out, start = (Matrix(one.array[..., part], one.rows) for one in self[:2])
        return Product(out, start, self.a, self.a_columns, self.b[..., part])

    def of_terms(self, part: slice) -> "Product":
        """Take some terms of each sum. All but the first go on from what `out` holds by then."""
        start = self.out if part.start else self.start
        return Product(self.out, start, self.a, self.a_columns[part], self.b[..., part, :])

    def calls(self, tape: Tape) -> list[Call]:
        b = self.b
        blocks = -(-b.shape[-2] * 2 * VECTOR_BYTES // _PANEL_BYTES)
        if blocks > 1 and self.height > 2:
            return [
                call
                for part in cut(b.shape[-2], blocks, 1)
                for call in self.of_terms(part).calls(tape)
            ]
        in_rows = b.shape[-1] == 1 or b.strides[-1] == b.itemsize
        large = b.ndim == 2 and b.shape[0] * abs(max(b.strides)) > 2 * _PANEL_BYTES
        if large and b.shape[1] > self.width and (self.height >= _PACK_FROM or not in_rows):
            panels = (
                self.of_columns(slice(i, i + self.width)) for i in range(0, b.shape[1], self.width)
            )
            return [call for panel in panels for call in panel.packed(tape)]
        return self.tiled() if in_rows else self.packed(tape)

    def packed(self, tape: Tape) -> list[Call]:
        copy = tape.temporary(self.b.shape, self.b.dtype)
        return [*copying(copy, self.b), *self._replace(b=copy).tiled()]

    def tiled(self) -> list[Call]:
        """Return a call for all the panels of full width, and one for the narrower last."""
        columns, width = self.b.shape[-1], self.width
        full = columns - columns % width
        parts = [part for part in (slice(0, full), slice(full, columns)) if part.start < part.stop]
        return [(self.of_columns(part) if parts[1:] else self).call(width) for part in parts]

    def call(self, width: int) -> Call:
        out, start, a, a_columns, b = self
        width, heights, ends = min(width, b.shape[-1]), (1,), [self.height]
        if self.height > 2:  # any even number of rows is some tall tiles and up to two short ones
            even = self.height + self.height % 2  # an odd last row is done twice
            heights, ends = (TALL, SHORT), [even - SHORT * (-even // 2 % 3), even]  # type: ignore[assignment]
        matrices, step = (out.array, start.array, a.array, b), width * b.itemsize
        lengths = *b.shape[:-2], b.shape[-1] // width
        strides = [(*one.strides[: b.ndim - 2], step) for one in matrices]
        strides[2] = *strides[2][:-1], 0  # every panel meets the same `a`
        numbers = b.shape[-2], b.strides[-2], *ends, *walking(lengths, strides)
        tables = out.rows, start.rows, a.rows, a_columns
        return Call(Tiles(b.dtype, heights, width, len(lengths)), (*matrices, *tables), numbers)
