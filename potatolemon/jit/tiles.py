"""The instructions of a matrix product, a tile of registers at a time.

A few rows of the result, each a few vectors wide, stay in registers while we walk down a panel of
`b`, so that every number loaded feeds several multiplications. Each sum is taken in order, so the
result does not depend on the tile's size or on how the work is shared out.

Tables say where each row and each column of `a` lies. So one kernel reads a matrix, its transpose
or the overlapping windows of an image, without copying any of them.
"""

import functools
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
        """List the vectors of a tile's row: where each begins, and how many numbers it holds.

        The last moves back and overlaps the one before, rather than be partly empty.
        """
        size = self.dtype.itemsize
        count = min(self.width, VECTOR_BYTES // size)
        return [(min(i, self.width - count) * size, count) for i in range(0, self.width, count)]

    def part(self, code: Code, row: str, j: int) -> Any:
        (at, count), lanes = self.parts()[j], whole_registers(self.parts()[0][1])
        return load(code, code.at(row, at), self.dtype, count).resized(lanes)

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
        first = [[self.part(code, row, j) for j in range(len(self.parts()))] for row in starts]
        sums = [[code.local(one.type, one.name) for one in row] for row in first]
        like, b_pointer = first[0][0], code.local("ptr", b)
        with code.count(inner, never_empty=True) as k:
            column, b_row = code.entry(a_columns, k), b_pointer.get()

            @functools.cache
            def from_a(i: int) -> Any:
                return load(code, code.at(a_rows[i], column), self.dtype, 1).repeated(like.lanes)

            from_b = functools.cache(lambda j: self.part(code, b_row, j))
            cells = list(np.ndindex(len(sums), len(sums[0])))
            # The shorter side waits in registers, while the longer passes through one.
            for i, j in cells if len(sums) >= len(sums[0]) else sorted(cells, key=lambda c: c[1]):
                total = sums[i][j]  # total += a[i, k] * b[k, j]
                total.set(from_a(i).times_plus(from_b(j), like.named(total.get())).name)
            b_pointer.set(code.at(b_pointer.get(), b_gap))
        return [[like.named(total.get()) for total in row] for row in sums]
