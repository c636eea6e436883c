"""Pooling: one value for each window, which keeps what was seen and forgets exactly where."""

import functools
import itertools
from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np

from potatolemon.layers.base import Layer
from potatolemon.layers.calling import with_mask
from potatolemon.layers.context import Backward, Context, Gradients
from potatolemon.layers.windows import AXES, Windows, per_axis
from potatolemon.support.arrays import Array, Shape


class _Pooling(Layer):
    rank: ClassVar[int]
    heavy = True

    def __init__(
        self, pool_size: Any = 2, strides: Any = None, padding: str = "valid", **options: Any
    ) -> None:
        super().__init__(**options)
        size = per_axis("pool_size", pool_size, self.rank)
        strides = size if strides is None else per_axis("strides", strides, self.rank)
        self.windows = Windows(size, strides, padding)

    def build(self, shape: Shape) -> Shape:
        self.require_rank(shape, AXES[self.rank])
        return (*self.windows.positions(shape[:-1]), shape[-1])


class _MaxPooling(_Pooling):
    def forward(self, x: Array, context: Context) -> tuple[Array, Backward]:
        cells = self.windows.stack(x, -np.inf)
        z = functools.reduce(np.maximum, cells)

        def claims(unclaimed: Array) -> Iterator[Array]:
            """Of equal values, only the first gets the gradient."""
            for cell in cells[:-1]:
                yield (claim := unclaimed * (cell == z))
                unclaimed = unclaimed - claim
            yield unclaimed

        return z, lambda dz, gradients: self.windows.scatter(claims(dz), x)


class _AveragePooling(_Pooling):
    def forward(self, x: Array, context: Context) -> tuple[Array, Backward]:
        def totals(values: Array) -> Array:
            return functools.reduce(np.add, self.windows.stack(values, 0))

        real_cells = totals(np.ones((1, *x.shape[1:]), x.dtype))  # padding is left out

        def backward(dz: Array, gradients: Gradients) -> Array:
            return self.windows.scatter(itertools.repeat(dz / real_cells), x)

        return totals(x) / real_cells, backward


class _GlobalPooling(Layer):
    rank: ClassVar[int]

    def build(self, shape: Shape) -> Shape:
        self.require_rank(shape, AXES[self.rank])
        return shape[-1:]

    of_real: Any  # from the cells, which of them are real, and how many: the pooled value

    def call_on_padded(self, x: Any) -> Any:
        if x.mask.ndim != x.ndim - 1:
            self.refuse_mask()
        real = self.as_sequence(x.mask[..., None])
        count = np.sum(real.astype(x.dtype), axis=1)
        return self.of_real(self.as_sequence(with_mask(x, None)), real, count)

    def as_sequence(self, x: Array) -> Array:
        return x.reshape(x.shape[0], -1, x.shape[-1])


class _GlobalMaxPooling(_GlobalPooling):
    def of_real(self, cells: Any, real: Array, count: Array) -> Any:
        return np.where(count > 0, np.max(np.where(real, cells, -np.inf), axis=1), 0)

    def forward(self, x: Array, context: Context) -> tuple[Array, Backward]:
        cells = self.as_sequence(x)
        z = cells.max(axis=1)

        def backward(dz: Array, gradients: Gradients) -> Array:
            winners = (cells == z[:, None]).astype(x.dtype)
            winners *= (dz / np.einsum("npc->nc", winners))[:, None]  # equal values share it
            return np.reshape(winners, x.shape)

        return z, backward


class _GlobalAveragePooling(_GlobalPooling):
    def of_real(self, cells: Any, real: Array, count: Array) -> Any:
        return np.sum(np.where(real, cells, 0), axis=1) / np.maximum(count, 1)

    def forward(self, x: Array, context: Context) -> tuple[Array, Backward]:
        cells = self.as_sequence(x)
        count = cells.shape[1]

        def backward(dz: Array, gradients: Gradients) -> Array:
            return np.repeat(dz[:, None] / count, count, axis=1).reshape(x.shape)

        return np.ones(count, x.dtype) @ cells / count, backward


class MaxPooling1D(_MaxPooling):
    """The largest value in each window of a signal."""

    rank = 1


class MaxPooling2D(_MaxPooling):
    """The largest value in each window of an image."""

    rank = 2


class AveragePooling1D(_AveragePooling):
    """The mean of each window of a signal."""

    rank = 1


class AveragePooling2D(_AveragePooling):
    """The mean of each window of an image."""

    rank = 2


class GlobalMaxPooling1D(_GlobalMaxPooling):
    """The largest value of each channel of a signal."""

    rank = 1


class GlobalMaxPooling2D(_GlobalMaxPooling):
    """The largest value of each channel of an image."""

    rank = 2


class GlobalAveragePooling1D(_GlobalAveragePooling):
    """The mean of each channel of a signal."""

    rank = 1


class GlobalAveragePooling2D(_GlobalAveragePooling):
    """The mean of each channel of an image."""

    rank = 2
