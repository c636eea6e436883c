"""The gradient of each NumPy function. `y` is its result, and `dy` the loss's gradient for that."""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from potatolemon.support.composites import along, axes_of, index_parts, is_basic
from potatolemon.support.lookalike import astype, level_of
from potatolemon.support.shortcuts import REAL

Rule = Callable[..., Any]
_LN2, _LN10 = math.log(2), math.log(10)

# Elementwise functions have a rule for each argument: `dy` times the slope.
SLOPES: dict[Any, list[Rule]] = {
    np.add: [lambda dy, y, a, b: dy, lambda dy, y, a, b: dy],
    np.subtract: [lambda dy, y, a, b: dy, lambda dy, y, a, b: -dy],
    np.multiply: [lambda dy, y, a, b: dy * b, lambda dy, y, a, b: dy * a],
    np.divide: [lambda dy, y, a, b: dy / b, lambda dy, y, a, b: -dy * y / b],
    np.remainder: [lambda dy, y, a, b: dy, lambda dy, y, a, b: -dy * np.floor(a / b)],
    np.power: [
        lambda dy, y, a, b: dy * b * a ** (b - (b != 0)),
        lambda dy, y, a, b: dy * y * np.log(a + (a == 0)),
    ],
    np.maximum: [lambda dy, y, a, b: dy * (a > b), lambda dy, y, a, b: dy * (a <= b)],
    np.minimum: [lambda dy, y, a, b: dy * (a < b), lambda dy, y, a, b: dy * (a >= b)],
    np.logaddexp: [lambda dy, y, a, b: dy * np.exp(a - y), lambda dy, y, a, b: dy * np.exp(b - y)],
    np.hypot: [lambda dy, y, a, b: dy * a / y, lambda dy, y, a, b: dy * b / y],
    np.arctan2: [
        lambda dy, y, a, b: dy * b / (a * a + b * b),
        lambda dy, y, a, b: -dy * a / (a * a + b * b),
    ],
    np.where: [
        lambda dy, y, chosen, a, b: np.zeros_like(dy),
        lambda dy, y, chosen, a, b: np.where(chosen, dy, 0),
        lambda dy, y, chosen, a, b: np.where(chosen, 0, dy),
    ],
    np.positive: [lambda dy, y, a: dy],
    np.negative: [lambda dy, y, a: -dy],
    np.absolute: [lambda dy, y, a: dy * np.sign(a)],
    np.fabs: [lambda dy, y, a: dy * np.sign(a)],
    np.reciprocal: [lambda dy, y, a: -dy * y * y],
    np.square: [lambda dy, y, a: dy * (a + a)],
    np.sqrt: [lambda dy, y, a: dy / (y + y)],
    np.cbrt: [lambda dy, y, a: dy / (3 * y * y)],
    np.exp: [lambda dy, y, a: dy * y],
    np.exp2: [lambda dy, y, a: dy * y * _LN2],
    np.expm1: [lambda dy, y, a: dy * np.exp(a)],
    np.log: [lambda dy, y, a: dy / a],
    np.log2: [lambda dy, y, a: dy / (a * _LN2)],
    np.log10: [lambda dy, y, a: dy / (a * _LN10)],
    np.log1p: [lambda dy, y, a: dy / (1 + a)],
    np.sin: [lambda dy, y, a: dy * np.cos(a)],
    np.cos: [lambda dy, y, a: -dy * np.sin(a)],
    np.tan: [lambda dy, y, a: dy * (1 + y * y)],
    np.arcsin: [lambda dy, y, a: dy / np.sqrt(1 - a * a)],
    np.arccos: [lambda dy, y, a: -dy / np.sqrt(1 - a * a)],
    np.arctan: [lambda dy, y, a: dy / (1 + a * a)],
    np.sinh: [lambda dy, y, a: dy * np.cosh(a)],
    np.cosh: [lambda dy, y, a: dy * np.sinh(a)],
    np.tanh: [lambda dy, y, a: dy * (1 - y * y)],
    np.arcsinh: [lambda dy, y, a: dy / np.sqrt(a * a + 1)],
    np.arccosh: [lambda dy, y, a: dy / np.sqrt(a * a - 1)],
    np.arctanh: [lambda dy, y, a: dy / (1 - a * a)],
    np.deg2rad: [lambda dy, y, a: np.deg2rad(dy)],
    np.rad2deg: [lambda dy, y, a: np.rad2deg(dy)],
}


def stop_gradient(x: Any) -> Any:
    """Return the same values, as a constant through which no gradient flows."""
    return x if level_of(x) < 2 else x.handle(stop_gradient, (x,), {})


def unmask(x: Any) -> Any:
    """Return padded sequences with zeros at the padding, which from here on count as values."""
    return x if level_of(x) < 2 else x.handle(unmask, (x,), {})


# A small change in their arguments changes nothing, so they pass no gradient on.
FLAT = {
    *(np.sign, np.floor, np.ceil, np.rint, np.trunc, np.floor_divide, np.heaviside),
    *(np.empty_like, np.full_like, stop_gradient),
}


def unbroadcast(gradient: Any, a: Any) -> Any:
    """Broadcasting used each element of `a` many times, so add up the gradients of those uses."""
    if gradient.shape != a.shape:
        gradient = np.sum(gradient, tuple(range(gradient.ndim - a.ndim)))
        stretched = tuple(i for i, n in enumerate(a.shape) if n != gradient.shape[i])
        gradient = np.sum(gradient, stretched, keepdims=True) if stretched else gradient
    return gradient if gradient.dtype == a.dtype else gradient.astype(a.dtype)


def add_at(total: Any, index: Any, gradient: Any) -> None:
    """`total[index] += gradient`, where a position that `index` repeats is added to each time."""
    parts = index_parts(index)
    by_row_numbers = len(parts) == 1 and hasattr(parts[0], "dtype") and parts[0].dtype.kind in "iu"
    if all(map(is_basic, parts)):
        total[index] += gradient
    elif by_row_numbers and type(total) in REAL and total.flags.c_contiguous:
        width = math.prod(total.shape[1:])  # NumPy is many times quicker on a flat array
        cells = np.reshape(parts[0], (-1, 1)).astype(np.intp) * width + np.arange(width)
        np.add.at(total.reshape(-1), cells.ravel(), np.ravel(gradient))
    else:
        np.add.at(total, index, gradient)


def _spread(reduced: Any, a: Any, axis: Any) -> Any:
    """Give the result of a reduction its axes back."""
    return reduced.reshape([1 if i in axes_of(a, axis) else n for i, n in enumerate(a.shape)])


def _sum(dy: Any, y: Any, a: Any, axis: Any = None, **_: Any) -> Any:
    return np.broadcast_to(_spread(dy.astype(a.dtype, copy=False), a, axis), a.shape)


def _extreme(dy: Any, y: Any, a: Any, axis: Any = None, **_: Any) -> Any:
    winners = (a == _spread(y, a, axis)).astype(a.dtype)
    return winners * (_spread(dy, a, axis) / np.sum(winners, axis, keepdims=True))  # ties share


def _prod(dy: Any, y: Any, a: Any, axis: Any = None, **_: Any) -> Any:
    """The slope is the product of the others, which y / a would not give at a zero."""
    zero = a == 0
    nonzero, zeros = np.where(zero, 1, a), np.sum(zero, axis, keepdims=True)
    others = np.where(zeros == zero, np.prod(nonzero, axis, keepdims=True) / nonzero, 0)
    return _spread(dy, a, axis) * others


def _cumsum(dy: Any, y: Any, a: Any, axis: Any = None, **_: Any) -> Any:
    return np.flip(np.cumsum(np.flip(dy, axis), axis), axis).reshape(a.shape)


def _transpose(dy: Any, y: Any, a: Any, axes: Any = None) -> Any:
    return np.transpose(dy, None if axes is None else np.argsort(axes_of(a, axes)).tolist())


def _take_along_axis(dy: Any, y: Any, a: Any, indices: Any, axis: int = -1) -> Any:
    cells = np.take_along_axis(np.arange(a.size).reshape(a.shape), indices, axis)
    total = np.zeros_like(dy, shape=a.size)
    add_at(total, cells, dy)
    return total.reshape(a.shape)


def _matmul(which: int, dy: Any, a: Any, b: Any) -> Any:
    wanted = (a, b)[which]
    if b.ndim == 1:  # a vector counts as one column on the right, and one row on the left
        b, dy = b[:, None], dy[..., None]
    if a.ndim == 1:
        a, dy = a[None], dy[..., None, :]
    if which == 0:
        return unbroadcast(dy @ b.mT, a).reshape(wanted.shape)
    if b.ndim == 2:  # one product over all the rows, with nothing to add up afterwards
        a, dy = a.reshape(-1, a.shape[-1]), dy.reshape(-1, dy.shape[-1])
    return unbroadcast(a.mT @ dy, b).reshape(wanted.shape)


def _concatenate(dy: Any, y: Any, arrays: Any, axis: Any = 0, **_: Any) -> list[Any]:
    gradients, start = [], 0
    for a in arrays:
        stop = start + np.size(a, axis)
        gradients.append(along(dy, axis or 0, slice(start, stop)).reshape(np.shape(a)))
        start = stop
    return gradients


# The gradient for the first argument. For `matmul`, that for the argument at position `which`.
GRADIENTS: dict[Any, Any] = {
    np.sum: _sum,
    np.max: _extreme,
    np.min: _extreme,
    np.prod: _prod,
    np.cumsum: _cumsum,
    np.copy: lambda dy, y, a: dy,
    unmask: lambda dy, y, a: dy,  # without a mask. With one, it is a call of `where`
    astype: lambda dy, y, a, dtype: dy.astype(a.dtype),
    np.reshape: lambda dy, y, a, *_, **__: dy.reshape(a.shape),
    np.transpose: _transpose,
    np.broadcast_to: lambda dy, y, a, shape: unbroadcast(dy, a),
    np.take_along_axis: _take_along_axis,
    operator.getitem: None,  # its gradients are collected in `Slices`, and go to `add_at`
    np.matmul: _matmul,
    np.concatenate: _concatenate,
}
