"""A user's numbers, from any container, read a few rows at a time and never changed."""

import copy
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from potatolemon.data import precision
from potatolemon.data.cells import as_numbers, cell_name, unusable
from potatolemon.data.containers import column_names, is_named_row, single_row, unpacked
from potatolemon.data.frames import read_columns
from potatolemon.support import nest
from potatolemon.support.arrays import Array, Shape, all_finite

Rows = slice | Array
BLOCK = 1 << 18  # values that are read at once: a megabyte, which stays in the processor's cache


class Table:
    """Rows of numbers. A frame's columns are put in the order of `columns`, if that is given.

    A column whose differences `dtype` would round away is refused, unless it `may_flatten`.
    """

    def __init__(
        self,
        data: Any,
        name: str,
        dtype: DTypeLike,
        columns: list[str] | None = None,
        may_flatten: bool = False,
        keep_integers: bool = False,
    ) -> None:
        self.name, self.dtype = name, np.dtype(dtype)
        self.columns: list[str] | None = None
        self.source: Array | list[Array]
        if columns and is_named_row(data, columns):
            raise single_row(name)
        data = unpacked(data, name)
        labels = column_names(data)
        if labels is None:
            source: Array | list[Array] = as_numbers(data, name)
        else:
            self.columns, source = read_columns(data, labels, columns, name)
        self.source = source
        self.shape: Shape = (len(data), len(source)) if isinstance(source, list) else source.shape
        self.size: int = math.prod(self.shape)
        if not self.size:
            raise ValueError(f"{name} is empty: its shape is {self.shape}.")
        if self.shape[0] >= precision.FEWEST_ROWS and not may_flatten:
            self._require_digits()
        if keep_integers and all(part.dtype.kind in "iu" for part in nest.leaves(source)):
            self.dtype = np.dtype(np.intp)

    @staticmethod
    def of(rows: Array, name: str = "x") -> "Table":
        """Wrap rows that were taken from a table, so that a model takes them as they are."""
        return Table(rows, name, rows.dtype, may_flatten=True)

    def _require_digits(self) -> None:
        if self.dtype != np.float32:
            return
        for i, part in enumerate(nest.leaves(self.source)):
            if (index := precision.column_at_risk(part, BLOCK)) is None:
                continue
            values, position = part[index], int(index[-1]) if part.ndim > 1 else i
            column = f"Column {self.columns[position] if self.columns else position!r} of "
            raise ValueError(
                f"{column if len(self.shape) > 1 else ''}{self.name} runs from {values.min()} to "
                f"{values.max()}, which {precision.complaint(self.dtype)}"
            )

    def __len__(self) -> int:
        return int(self.shape[0])

    def reshaped(self, example: Shape) -> "Table":
        """Return the same rows, with axes of size 1 added or dropped."""
        table = copy.copy(self)
        table.shape = (len(self), *example)
        return table

    def take(self, rows: Rows) -> Array:
        """Return some rows as a contiguous array."""
        source = self.source
        if isinstance(source, list):
            block = np.array([column[rows] for column in source], self.dtype).T
        elif isinstance(rows, slice) or not (source.flags.c_contiguous and source.flags.aligned):
            block = source[rows]
        else:
            block = source.take(rows, axis=0)  # quicker, but it would copy a strided source whole
        return np.ascontiguousarray(block, self.dtype).reshape(-1, *self.shape[1:])

    def in_place(self) -> Array | None:
        """Return all the rows without a copy, if they lie in one block of ordinary numbers."""
        source = self.source
        if isinstance(source, list) or not (source.flags.c_contiguous and source.flags.aligned):
            return None
        ordinary = source.dtype.isnative and source.dtype.char not in "eg"  # half, long double
        return source.reshape(self.shape) if ordinary else None

    def take_finite(self, rows: slice) -> Array:
        """`take`, or an error that names the first value that is not finite."""
        block = self.take(rows)
        if not all_finite(block):
            first = int(np.argmin(np.isfinite(block)))
            row, *rest = np.unravel_index(first, block.shape)
            column = self.columns[first % len(self.columns)] if self.columns else None
            where = cell_name((rows.start + row, *rest), column)
            if np.isnan(block.flat[first]):
                raise unusable(self.name, where)
            raise unusable(self.name, where, "an infinite or too large value")
        return block

    def blocks(self) -> Iterator[Array]:
        """Go through all the rows, checking them."""
        step = max(1, BLOCK // math.prod(self.shape[1:]))
        for start in range(0, len(self), step):
            with np.errstate(over="ignore"):
                block = self.take_finite(slice(start, start + step))
            yield block

    def whole(self) -> Array:
        """Return a checked copy of all the rows."""
        out, start = np.empty(self.shape, self.dtype), 0
        for block in self.blocks():
            out[start : (start := start + len(block))] = block
        return out

    def checked(self) -> "Table":
        """Check every value now, so that later `take`s need not."""
        for block in self.blocks():
            if len(block) == len(self):
                self.source = block  # so small that it may stay converted
        return self
