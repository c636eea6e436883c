"""The instructions of a matrix product, a tile of registers at a time.

A few rows of the result, each a few vectors wide, stay in registers while we walk down a panel of
`b`, so that every number loaded feeds several multiplications. Each sum is taken in order, so the
result does not depend on the tile's size or on how the work is shared out.

Tables say where each row and each column of `a` lies. So one kernel reads a matrix, its transpose
or the overlapping windows of an image, without copying any of them.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from potatolemon.jit.code import Code
from potatolemon.jit.machine import VECTOR_BYTES
from potatolemon.jit.vectors import load, whole_registers


class Tiles(NamedTuple):
    """`out = start + a @ b`, for a batch of panels of `width` columns."""

    dtype: np.dtype[Any]
    heights: tuple[int, ...]  # so many tiles of the first height, then of the next
    width: int
    depth: int  # of the loops over panels and over a batch of matrices

    def write(self) -> Code:
        code = Code()
        *matrices, out_rows, start_rows, a_rows, a_columns = (code.next_array() for _ in range(8))
        inner, b_gap = code.next_number(), code.next_number()
        ends = [code.next_number() for _ in self.heights]
        with code.walk(matrices, self.depth) as (out, start, a, b):
            for height, first, end in zip(self.heights, ["0", *ends], ends):
                with code.count(end, first, height) as top:

                    def rows(matrix: str, table: str, height: int = height) -> list[str]:
                        own = code.at(table, top, "i64")
                        return [code.at(matrix, code.entry(own, i)) for i in range(height)]

                    sums = self.tile(
                        code, rows(start, start_rows), rows(a, a_rows), a_columns, b, b_gap, inner
                    )
                    for row, vectors in zip(rows(out, out_rows), sums):
                        for vector, (offset, count) in zip(vectors, self.parts()):
                            vector.store(code.at(row, offset), count)
        return code

    def parts(self) -> list[tuple[int, int]]:
        """List the vectors of a tile's row: where each begins, and how many numbers it holds."""
        lanes, size = VECTOR_BYTES // self.dtype.itemsize, self.dtype.itemsize
        return [(i * size, min(lanes, self.width - i)) for i in range(0, self.width, lanes)]

    def row(self, code: Code, pointer: str) -> list[Any]:
        lanes = whole_registers(self.parts()[0][1])
        return [
            load(code, code.at(pointer, at), self.dtype, n).resized(lanes) for at, n in self.parts()
        ]

    def tile(
        self,
        code: Code,
        starts: Sequence[str],
        a_rows: Sequence[str],
        a_columns: str,
        b: str,
        b_gap: str,
        inner: str,
    ) -> list[list[Any]]:
        first = [self.row(code, start) for start in starts]
        sums = [[code.variable(one.type, one.name) for one in row] for row in first]
        like, b_pointer = first[0][0], code.variable("ptr", b)
        with code.count(inner, never_empty=True) as k:
            column, b_row = code.entry(a_columns, k), self.row(code, b_pointer.get())
            for a_row, totals in zip(a_rows, sums):
                factor = load(code, code.at(a_row, column), self.dtype, 1).repeated(like.lanes)
                for total, b_part in zip(totals, b_row):  # total += a[i, k] * b[k]
                    total.set(factor.times_plus(b_part, like.named(total.get())).name)
            b_pointer.set(code.at(b_pointer.get(), b_gap))
        return [[like.named(total.get()) for total in row] for row in sums]
