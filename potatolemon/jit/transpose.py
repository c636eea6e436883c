"""Copying a matrix whose columns are adjacent into one whose rows are, a block at a time."""

from typing import Any, NamedTuple

import numpy as np

from potatolemon.jit.code import Call, Code, walking
from potatolemon.jit.vectors import element, load
from potatolemon.support.arrays import Array

_HEIGHT, _WIDTH = 4, 8  # of a block


def transposing(out: Array, source: Array) -> Call | None:
    """Return the call for `out[...] = source`, if that is such a copy."""
    if out.ndim < 2 or out.shape[-2] < _HEIGHT or out.shape[-1] < _WIDTH:
        return None
    if not out.strides[-1] == source.strides[-2] == out.itemsize != source.strides[-1]:
        return None
    sizes = *out.shape[-2:], out.strides[-2], source.strides[-1]
    batch = walking(out.shape[:-2], [out.strides, source.strides])
    return Call(Transpose(out.dtype, out.ndim - 2), (out, source), [*sizes, *batch])


class Transpose(NamedTuple):
    dtype: np.dtype[Any]
    depth: int  # of the loops over a batch of matrices

    def write(self) -> Code:
        code, unit = Code(), element(self.dtype)
        pointers = code.next_array(), code.next_array()
        rows, columns, out_gap, source_gap = (code.next_number() for _ in range(4))

        def inside(first: str, size: int, total: str) -> str:
            """The last block moves back, and overlaps the one before."""
            last = code.value(f"sub i64 {total}, {size}")
            return code.call("i64", "llvm.smin.i64", ("i64", first), ("i64", last))

        def lines(start: str, first: str, gap: str, count: int) -> list[str]:
            found = [code.at(start, code.value(f"mul i64 {first}, {gap}"))]
            while len(found) < count:
                found.append(code.at(found[-1], gap))
            return found

        with code.walk(pointers, self.depth) as (out, source), code.count(columns, 0, _WIDTH) as j:
            left = inside(j, _WIDTH, columns)
            sources = lines(source, left, source_gap, _WIDTH)
            with code.count(rows, 0, _HEIGHT) as i:
                top = inside(i, _HEIGHT, rows)
                short = [load(code, code.at(one, top, unit), self.dtype, 4) for one in sources]
                # Two squares of 4 × 4 lie side by side. Interleaving rows twice transposes each.
                block = [a.shuffled(range(8), b) for a, b in zip(short, short[4:])]
                riffles = [[n + half for n in (0, 8, 1, 9, 4, 12, 5, 13)] for half in (0, 2)]
                for _ in range(2):
                    pairs = zip(block, block[2:])
                    block = [a.shuffled(order, b) for a, b in pairs for order in riffles]
                for row, target in zip(block, lines(code.at(out, left, unit), top, out_gap, 4)):
                    row.store(target, _WIDTH)
        return code
