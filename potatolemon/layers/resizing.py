"""Layers that make an image larger, with no weights."""

import functools
from typing import Any

import numpy as np

from potatolemon.layers.base import Layer
from potatolemon.layers.context import Backward, Context, Gradients
from potatolemon.layers.windows import AXES, per_axis
from potatolemon.support.arguments import choice
from potatolemon.support.arrays import Array, Shape
from potatolemon.support.composites import along


class UpSampling2D(Layer):
    """Repeats each row and column `size` times. `interpolation="bilinear"` smooths the steps."""

    def __init__(self, size: Any = 2, *, interpolation: str = "nearest", **options: Any) -> None:
        super().__init__(**options)
        self.times = per_axis("size", size, 2)
        self.interpolation = choice("interpolation", interpolation, ("nearest", "bilinear"))

    def build(self, shape: Shape) -> Shape:
        self.require_rank(shape, AXES[2])
        return (*(n and n * times for n, times in zip(shape, self.times)), shape[-1])

    def forward(self, x: Array, context: Context) -> tuple[Array, Backward]:
        axes = list(enumerate(self.times, 1))

        def backward(dz: Array, gradients: Gradients) -> Array:
            for axis, times in axes:
                dz = self.smoothed(dz, axis, times)
                copies = (along(dz, axis, slice(i, None, times)) for i in range(times))
                dz = functools.reduce(np.add, copies)
            return dz

        for axis, times in reversed(axes):
            x = self.smoothed(np.repeat(x, times, axis), axis, times)
        return x, backward

    def smoothed(self, x: Array, axis: int, width: int) -> Array:
        """A moving average as wide as the steps turns them into straight lines.

        With mirrored edges, two cells weigh equally in each other, so it is its own gradient.
        """
        if self.interpolation == "nearest" or width == 1:
            return x
        half = width // 2
        edges = [np.flip(along(x, axis, end), axis) for end in (slice(half), slice(-half, None))]
        x = np.concatenate([edges[0], x, edges[1]], axis)
        cells = [along(x, axis, slice(i, i - 2 * half or None)) for i in range(2 * half + 1)]
        ends = cells[0] + cells[-1]  # of which an even width covers only half
        total: Array = sum(cells[1:-1], ends if width % 2 else ends / 2)
        return total / width


class ZeroPadding2D(Layer):
    """Frames an image with zeros: one number, (rows, columns) or ((top, bottom), (left, right))."""

    def __init__(self, padding: Any = 1, **options: Any) -> None:
        super().__init__(**options)
        axes = padding if isinstance(padding, tuple | list) else (padding, padding)
        if len(axes) != 2:
            raise ValueError(f"padding needs an entry for each of 2 axes; received {padding!r}.")
        self.margins = [per_axis("padding", ends, 2, least=0) for ends in axes]

    def build(self, shape: Shape) -> Shape:
        self.require_rank(shape, AXES[2])
        return (*(n and n + sum(ends) for n, ends in zip(shape, self.margins)), shape[-1])

    def forward(self, x: Array, context: Context) -> tuple[Array, Backward]:
        inside = [slice(before, -after or None) for before, after in self.margins]
        return np.pad(x, [(0, 0), *self.margins, (0, 0)]), lambda dz, gradients: dz[:, *inside]
