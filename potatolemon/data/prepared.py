"""Rows that are kept in a compact form, and spelt out as numbers only when a batch needs them."""

import math
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
from numpy.typing import DTypeLike

from potatolemon.data.table import Rows, Table
from potatolemon.support.arrays import Array, Shape

_NARROW = 128  # values in a row, up to which spelling all the rows out costs little memory


class Prepared(Table):
    """`spell_out` takes row numbers. `raw` has the columns by name, if they came from a table."""

    def __init__(
        self,
        name: str,
        shape: Shape,
        dtype: DTypeLike,
        spell_out: Callable[[Array], Any],
        raw: dict[str, Any] | None = None,
    ) -> None:
        if not math.prod(shape):
            raise ValueError(f"{name} is empty: its shape is {shape}.")
        self.name, self.shape, self.size, self.columns = name, shape, math.prod(shape), None
        self.dtype, self.spell_out, self.raw = np.dtype(dtype), spell_out, raw

    def take(self, rows: Rows) -> Array:
        rows = np.arange(*rows.indices(len(self))) if isinstance(rows, slice) else rows
        return np.ascontiguousarray(self.spell_out(rows), self.dtype).reshape(-1, *self.shape[1:])

    def in_place(self) -> None:
        return None

    def checked(self) -> Table:
        if self.size > _NARROW * len(self):
            return super().checked()
        return Table.of(self.whole(), self.name)


class Encoder(Protocol):
    """A layer that turns raw data into numbers, before the rest of its model sees it."""

    input_shape: Shape | None

    def read(self, data: Any, name: str, dtype: DTypeLike, complete: bool = False) -> Prepared: ...


def from_sparse(matrix: Any, name: str, dtype: DTypeLike) -> Prepared:
    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
        raise ValueError(f"{name} must be a matrix of real numbers; received {matrix!r}.")
    by_rows = matrix.tocsr()
    return Prepared(name, matrix.shape, dtype, lambda rows: by_rows[rows].astype(dtype).toarray())
