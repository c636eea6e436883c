"""Layers that join several inputs, which they take as a list."""

import functools
import operator
from typing import Any

import numpy as np

from potatolemon.layers.base import Layer


class _Merge(Layer):
    count: int | None = None  # of inputs, if only one number will do

    def call(self, inputs: Any) -> Any:
        if not (isinstance(inputs, list | tuple) and inputs and self.count in (None, len(inputs))):
            count = self.count or "several"
            raise TypeError(f"{self} takes a list of {count} inputs: layer([a, b]).")
        return self.merge(*inputs)

    def merge(self, *inputs: Any) -> Any:
        raise NotImplementedError

    def elementwise(self, combine: Any, inputs: Any) -> Any:
        shapes = [one.shape[1:] for one in inputs]
        sizes = ([n for n in axis if isinstance(n, int) and n != 1] for axis in zip(*shapes))
        if len(set(map(len, shapes))) > 1 or any(len(set(axis)) > 1 for axis in sizes):
            raise ValueError(f"{self} needs inputs of one shape, but is given {shapes}.")
        return functools.reduce(combine, inputs)


class Add(_Merge):
    def merge(self, *inputs: Any) -> Any:
        return self.elementwise(operator.add, inputs)


class Subtract(_Merge):
    count = 2

    def merge(self, *inputs: Any) -> Any:
        return self.elementwise(operator.sub, inputs)


class Multiply(_Merge):
    def merge(self, *inputs: Any) -> Any:
        return self.elementwise(operator.mul, inputs)


class Average(_Merge):
    def merge(self, *inputs: Any) -> Any:
        return self.elementwise(operator.add, inputs) / len(inputs)


def _inner_axis(layer: Layer, axis: int, x: Any) -> int:
    if not -x.ndim < axis < x.ndim or axis == 0:
        raise ValueError(
            f"{layer} cannot use axis {axis} of examples of shape {x.shape[1:]}: 0 is the batch."
        )
    return int(axis % x.ndim)


class Concatenate(_Merge):
    def __init__(self, axis: int = -1, **options: Any) -> None:
        super().__init__(**options)
        self.axis = axis

    def merge(self, *inputs: Any) -> Any:
        return np.concatenate(inputs, _inner_axis(self, self.axis, inputs[0]))


class Dot(_Merge):
    """For each example, the dot product along `axes`. With `normalize`, the cosine."""

    count = 2

    def __init__(self, axes: Any, normalize: bool = False, **options: Any) -> None:
        super().__init__(**options)
        self.axes, self.normalize = axes, normalize

    def merge(self, *inputs: Any) -> Any:
        axes = self.axes if isinstance(self.axes, list | tuple) else [self.axes] * 2
        a, b = (np.moveaxis(x, _inner_axis(self, axis, x), -1) for x, axis in zip(inputs, axes))
        if self.normalize:
            a, b = (x / np.maximum(np.linalg.norm(x, axis=-1, keepdims=True), 1e-7) for x in (a, b))
        left, right = "cdefgh"[: a.ndim - 2], "stuvwx"[: b.ndim - 2]
        if a.shape[-1] != b.shape[-1]:
            raise ValueError(
                f"{self} needs axes of one size; received {a.shape[-1]} and {b.shape[-1]}."
            )
        products = np.einsum(f"n{left}i,n{right}i->n{left}{right}", a, b)
        return products if products.ndim > 1 else products[:, None]


def _as_function(cls: Any) -> Any:
    def merge(inputs: Any, *settings: Any, **options: Any) -> Any:
        return cls(*settings, **options)(inputs)

    merge.__name__, merge.__doc__ = cls.__name__.lower(), f"`{cls.__name__}(…)(inputs)`."
    return merge


add, subtract, multiply, average, concatenate, dot = map(
    _as_function, (Add, Subtract, Multiply, Average, Concatenate, Dot)
)
