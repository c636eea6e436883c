"""Pooling: one value for each window, which keeps what was seen and forgets exactly where."""

import itertools
from typing import Any, ClassVar

import numpy as np

from potatolemon.layers.base import Layer
from potatolemon.layers.calling import with_mask
from potatolemon.layers.context import Backward, Context, Gradients
from potatolemon.layers.windows import AXES, Windows, per_axis
from potatolemon.support.arrays import Array, Shape


class _Pooling(Layer):
    rank: ClassVar[int]
    compiles, heavy = False, True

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
        z = cells.max(axis=0)

        def backward(dz: Array, gradients: Gradients) -> Array:
            # Of equal values only the first gets the gradient, so each cell's claim is its rank.
            ranks = np.arange(len(cells), 0, -1, dtype=np.min_scalar_type(len(cells)))
            claims = (cells == z).view(np.uint8) * ranks.reshape(-1, *[1] * z.ndim)
            d_cells = (claims == claims.max(axis=0)).astype(x.dtype)
            d_cells *= dz
            return self.windows.scatter(d_cells, x)

        return z, backward


class _AveragePooling(_Pooling):
    def forward(self, x: Array, context: Context) -> tuple[Array, Backward]:
        real_cells = self.windows.stack(np.ones_like(x[:1]), 0).sum(axis=0)  # padding is left out

        def backward(dz: Array, gradients: Gradients) -> Array:
            return self.windows.scatter(itertools.repeat(dz / real_cells), x)

        return self.windows.stack(x, 0).sum(axis=0) / real_cells, backward


class _GlobalPooling(Layer):
    rank: ClassVar[int]
    compiles = False

    def build(self, shape: Shape) -> Shape:
        self.require_rank(shape, AXES[self.rank])
        return shape[-1:]

    of_real: Any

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
