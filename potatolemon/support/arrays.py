"""Small array operations, spelt the way NumPy runs them fastest.

NumPy is slow to reduce or broadcast along a short last axis, and that is the axis of units,
classes and channels. Each function here says what it equals, so the formulas can stay plain.
"""

import functools
import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]
Floats = NDArray[np.floating]
Shape = tuple[Any, ...]  # of one example; a size is None where it may vary

# Linux's allocator hands freed memory back to the system, and fetching it again can take half of a
# convnet's step. It stops doing so for sizes up to the largest block that it has seen freed.
np.empty(31 << 20, np.uint8)

_ZERO_BYTES = memoryview(bytes(1 << 22))  # never written, so it takes up no real memory


def as_float(values: Any) -> Array:
    """Keep a float dtype and widen any other, so that unsigned integers cannot wrap."""
    # An array that is being recorded has no values to convert, and goes through as it is.
    array: Array = values if hasattr(type(values), "is_stand_in") else np.asarray(values)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"Expected real numbers; received values of dtype {array.dtype}.")
    return array if array.dtype.kind == "f" else array.astype(np.float64)


def all_finite(array: Array) -> bool:
    """`np.isfinite(array).all()`. A finite sum of squares settles it in one quick pass."""
    return math.isfinite(np.vdot(array, array)) or bool(np.isfinite(array).all())


def aligned_zeros(size: int, dtype: DTypeLike) -> Array:
    """`np.zeros(size, dtype)`, starting on a cache line, where vector loads are quickest."""
    spare = np.zeros(size + 64, dtype)
    start = -spare.ctypes.data % 64 // spare.itemsize
    return spare[start : start + size]


@functools.lru_cache(maxsize=32)
def _ones(shape: Shape, dtype: np.dtype[Any]) -> Array:
    ones = np.ones(shape, dtype)
    ones.flags.writeable = False
    return ones


@functools.lru_cache(maxsize=64)
def _zeros(shape: Shape, dtype: np.dtype[Any]) -> Array:
    return np.ndarray(shape, dtype, _ZERO_BYTES)


def positive_part(z: Array) -> Array:
    """`np.maximum(z, 0)`, which is four times quicker against an array of zeros."""
    fits = type(z) is np.ndarray and z.nbytes <= len(_ZERO_BYTES)
    part: Array = np.maximum(z, _zeros(z.shape, z.dtype) if fits else 0)
    return part


def as_matrix(x: Array) -> Array:
    """`x.reshape(-1, x.shape[-1])`."""
    return x if x.ndim == 2 else x.reshape(-1, x.shape[-1])


def _by_example(x: Array, columns: int) -> bool:
    """BLAS is quickest on small matrices, so tall examples such as images go one at a time."""
    return x.ndim == 3 and x.shape[1] >= columns and type(x) is np.ndarray


def product(x: Array, w: Array) -> Array:
    """`x @ w`, for a matrix `w`."""
    result: Array
    if x.ndim == 2:
        result = x.dot(w)
    elif _by_example(x, w.shape[1]):
        result = np.matmul(x, np.ascontiguousarray(w))
    else:
        result = product(as_matrix(x), w).reshape(*x.shape[:-1], -1)
    return result


def transposed_product(x: Array, y: Array, out: Array) -> None:
    """`out[...] = as_matrix(x).T @ as_matrix(y)`."""
    if x.ndim == 2 and out.size < 32_000:
        x.T.dot(y, out)  # starts sooner than `matmul`, but makes one more pass over `out`
    elif x.ndim == 2:
        np.matmul(x.T, y, out)
    elif _by_example(x, y.shape[-1]):
        column_sums((x.transpose(0, 2, 1) @ y).reshape(len(x), -1), out=out.reshape(-1))
    else:
        transposed_product(as_matrix(x), as_matrix(y), out)


def column_sums(x: Array, out: Array | None = None) -> Array:
    """`as_matrix(x).sum(axis=0)`."""
    ones = _ones((x.size // x.shape[-1],), x.dtype)
    quick = type(x) is np.ndarray and x.ndim == 2
    sums: Array = ones.dot(x, out) if quick else np.dot(ones, as_matrix(x), out=out)
    return sums


def row_sums(x: Array) -> Array:
    """`x.sum(axis=-1, keepdims=True)`."""
    if x.ndim != 2:
        return row_sums(as_matrix(x)).reshape(*x.shape[:-1], 1)
    sums: Array = x.dot(_ones((x.shape[1], 1), x.dtype))
    return sums


def row_maxima(x: Array) -> Array:
    """`x.max(axis=-1, keepdims=True)`."""
    maxima: Array
    if type(x) is np.ndarray and x.size > 8 * x.shape[-1] ** 2:
        maxima = np.maximum.reduce(as_matrix(x).T.copy()).reshape(*x.shape[:-1], 1)
    else:
        maxima = np.maximum.reduce(x, axis=-1, keepdims=True)
    return maxima


def spread(per_channel: Array, x: Array) -> Array:
    """`per_channel`, repeated over one example of `x`, so that it broadcasts in long runs."""
    if type(x) is not np.ndarray:
        return per_channel
    if x.ndim == 2:
        return per_channel[None]  # equal shapes, for a single row, need no broadcasting at all
    repeated = np.empty(x.shape[1:], per_channel.dtype)
    repeated[...] = per_channel
    return repeated
