"""Augmentation: while training, each image moves at random, so that none is seen twice.

Shifts, turns and zooms are one warp. They differ in where each pixel of the output is read from.
"""

import functools
import itertools
import math
from abc import abstractmethod
from typing import Any

import numpy as np

from potatolemon.autodiff.rules import add_at
from potatolemon.layers.base import Layer
from potatolemon.layers.context import Backward, Context, Gradients
from potatolemon.layers.windows import AXES
from potatolemon.support.arguments import choice, number
from potatolemon.support.arrays import Array, Shape, as_matrix

# Each brings the centres `c` of pixels outside an image back to between 0 and its size `n`.
_FILL_MODES: dict[str, Any] = {
    "reflect": lambda c, n: np.abs(c - 2 * n * np.rint(c / (2 * n))),
    "wrap": lambda c, n: c - n * np.floor(c / n),
    "nearest": lambda c, n: np.minimum(np.maximum(c, 0.5), n - 0.5),
}
_FILL_MODES["constant"] = _FILL_MODES["nearest"]  # where they then get no weight


class _Warp(Layer):
    differs_in_training = True

    def __init__(
        self,
        fill_mode: str = "reflect",
        interpolation: str = "bilinear",
        *,
        fill_value: float = 0.0,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        self.fill_mode = choice("fill_mode", fill_mode, _FILL_MODES)
        self.interpolation = choice("interpolation", interpolation, ("nearest", "bilinear"))
        self.fill_value = number("fill_value", fill_value)
        if self.fill_value and fill_mode != "constant":
            raise ValueError(f"fill_value needs fill_mode='constant'; received {fill_mode!r}.")

    def build(self, shape: Shape) -> Shape:
        self.require_rank(shape, AXES[2])
        return shape

    @abstractmethod
    def sources(self, down: Array, right: Array, luck: Array) -> tuple[Any, Any]:
        """Say where to read the pixels that lie so far from the image's centre.

        `luck` holds two numbers from 0 to 1 for each image.
        """

    def neighbours(self, place: Array, n: int) -> list[tuple[Array, Any]]:
        """On an axis of `n` pixels, list those around each place, with their weights."""
        place = place + (n - 1) / 2  # from the first pixel
        if self.interpolation == "nearest":
            pairs: Any = [(np.floor(place + 0.5), 1)]
        else:
            before = np.floor(place)
            pairs = [(before, before + 1 - place), (before + 1, place - before)]
        if self.fill_mode == "constant":
            pairs = [(i, weight * ((i >= 0) & (i < n)).astype(i.dtype)) for i, weight in pairs]
        inside = _FILL_MODES[self.fill_mode]
        return [(inside(i + 0.5, n).astype(np.intp), weight) for i, weight in pairs]

    def forward(self, x: Array, context: Context) -> tuple[Array, Backward]:
        if not context.training:
            return x, lambda dz, gradients: dz
        count, height, width, channels = x.shape
        luck = context.rng.random((count, 2), dtype=np.float32).astype(x.dtype).T[..., None, None]
        down, right = (np.arange(n, dtype=x.dtype) - (n - 1) / 2 for n in (height, width))
        rows, columns = map(self.neighbours, self.sources(down[:, None], right, luck), x.shape[1:])
        tops = height * np.arange(count).reshape(-1, 1, 1)  # with the images one above another
        rows = [((tops + i) * width, weight) for i, weight in rows]
        corners = [(i + j, u * v) for (i, u), (j, v) in itertools.product(rows, columns)]

        def backward(dz: Array, gradients: Gradients) -> Array:
            dx = np.zeros_like(dz, shape=(count * height * width, channels))
            for pixels, weight in corners:
                add_at(dx, pixels, np.moveaxis(weight * np.moveaxis(dz, -1, 0), 0, -1))
            return dx.reshape(x.shape)

        planes = as_matrix(x).T.copy()  # one for each channel, so that NumPy runs in long lines
        z = functools.reduce(np.add, (w * np.take(planes, pixels, 1) for pixels, w in corners))
        if self.fill_value:
            z += self.fill_value * (1 - sum(weight for _, weight in corners))
        return np.moveaxis(z, 0, -1).copy(), backward


def _interval(name: str, factor: Any, meaning: str) -> tuple[float, float]:
    """Read a pair of bounds, or one number that stands for both itself and its negative."""
    pair = isinstance(factor, tuple | list) and len(factor) == 2
    ends = [number(name, end) for end in factor] if pair else [number(name, factor), -factor]
    if max(map(abs, ends)) > 1:
        raise ValueError(f"{name} is {meaning}, from -1 to 1; received {factor!r}.")
    return float(min(ends)), float(max(ends))


def _between(interval: tuple[float, float], luck: Array) -> Array:
    return interval[0] + (interval[1] - interval[0]) * luck


class RandomTranslation(_Warp):
    """Shifts images down and to the right, by shares of their height and width.

    Each factor is a pair of bounds, or one number for either direction. What comes into view is
    set by `fill_mode`: "reflect", "wrap", "nearest", or "constant" with a `fill_value`.
    `interpolation` is "bilinear" or "nearest".
    """

    def __init__(self, height_factor: Any, width_factor: Any, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.heights = _interval("height_factor", height_factor, "a share of the size, not pixels")
        self.widths = _interval("width_factor", width_factor, "a share of the size, not pixels")

    def sources(self, down: Array, right: Array, luck: Array) -> tuple[Any, Any]:
        fall, slide = _between(self.heights, luck[0]), _between(self.widths, luck[1])
        return down - fall * len(down), right - slide * len(right)


class RandomRotation(_Warp):
    """Turns images anticlockwise by a share of a full turn. See `RandomTranslation` for more."""

    def __init__(self, factor: Any, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.turns = _interval("factor", factor, "a share of a full turn (degrees / 360)")

    def sources(self, down: Array, right: Array, luck: Array) -> tuple[Any, Any]:
        angle = 2 * math.pi * _between(self.turns, luck[0])
        cos, sin = np.cos(angle), np.sin(angle)
        return cos * down + sin * right, cos * right - sin * down


class RandomZoom(_Warp):
    """Shows a view that is 1 + factor times as large, so that positive factors zoom out.

    Without a `width_factor`, images keep their proportions. See `RandomTranslation` for more.
    """

    def __init__(
        self, height_factor: Any, width_factor: Any = None, *args: Any, **options: Any
    ) -> None:
        super().__init__(*args, **options)
        meaning = "a change of scale (0.2 for 20% more)"
        self.heights, self.widths = _interval("height_factor", height_factor, meaning), None
        if width_factor is not None:
            self.widths = _interval("width_factor", width_factor, meaning)

    def sources(self, down: Array, right: Array, luck: Array) -> tuple[Any, Any]:
        taller = _between(self.heights, luck[0])
        wider = _between(self.widths, luck[1]) if self.widths else taller
        return down * (1 + taller), right * (1 + wider)


class RandomFlip(Layer):
    """Mirrors half of the images: "horizontal" swaps left and right, "vertical" top and bottom."""

    differs_in_training = True

    def __init__(self, mode: str = "horizontal_and_vertical", **options: Any) -> None:
        super().__init__(**options)
        self.mode = choice("mode", mode, ("horizontal", "vertical", "horizontal_and_vertical"))

    def build(self, shape: Shape) -> Shape:
        self.require_rank(shape, AXES[2])
        return shape

    def forward(self, x: Array, context: Context) -> tuple[Array, Backward]:
        if not context.training:
            return x, lambda dz, gradients: dz
        heads = context.rng.random((len(x), 2), dtype=np.float32) < 0.5

        def flipped(images: Array) -> Array:
            for axis, direction in enumerate(("vertical", "horizontal"), 1):
                if direction in self.mode:  # `take` moves whole pixels, and so beats `np.flip`
                    mirrored = np.take(images, np.arange(x.shape[axis])[::-1], axis)
                    images = np.where(heads[:, axis - 1, None, None, None], mirrored, images)
            return images

        return flipped(x), lambda dz, gradients: flipped(dz)  # a flip undoes itself
