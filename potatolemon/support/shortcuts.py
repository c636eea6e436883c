"""Small array operations, spelt the way NumPy runs them fastest. Each says what it equals.

NumPy is slow to reduce along a short last axis, and that is the axis of units and classes.
"""

import functools
from typing import Any

import numpy as np

from potatolemon.support.arrays import Array, as_matrix, one_hot

# The types that hold real numbers. `jit/replay.py` adds its own, which also notes each NumPy call.
# Any other type is a lookalike, which gets the plain spelling.
REAL: set[type] = {np.ndarray}
_ZERO_BYTES = memoryview(bytes(1 << 22))  # never written, so it takes up no real memory
_zeros = functools.lru_cache(64)(lambda shape, dtype: np.ndarray(shape, dtype, _ZERO_BYTES))
_ones = functools.lru_cache(32)(np.ones)
_steps = functools.lru_cache(32)(np.arange)


def each_time(function: Any, *arguments: Any) -> Any:
    """`function(*arguments)`, for a user's code, which must still run when steps are replayed."""
    noted = [one for one in arguments if type(one) is not np.ndarray and type(one) in REAL]
    return noted[0].opaque(function, *arguments) if noted else function(*arguments)


def positive_part(z: Array) -> Array:
    """`np.maximum(z, 0)`."""
    fits = type(z) in REAL and z.nbytes <= len(_ZERO_BYTES)
    part: Array = np.maximum(z, _zeros(z.shape, z.dtype) if fits else 0)
    return part


def column_sums(x: Array, out: Array | None = None) -> Any:
    """`as_matrix(x).sum(axis=0)`."""
    if type(x) not in REAL:
        return np.sum(as_matrix(x), axis=0)
    return np.dot(_ones(x.size // x.shape[-1], x.dtype), as_matrix(x), out)


def row_sums(x: Any) -> Array:
    """`x.sum(axis=-1, keepdims=True)`."""
    if type(x) not in REAL:
        return np.add.reduce(x, axis=-1, keepdims=True)
    sums: Array = as_matrix(x).dot(_ones((x.shape[-1], 1), x.dtype))
    return sums if x.ndim == 2 else sums.reshape(*x.shape[:-1], 1)


def row_maxima(x: Array) -> Any:
    """`x.max(axis=-1, keepdims=True)`."""
    if type(x) in REAL and x.size > 8 * x.shape[-1] ** 2:
        return np.maximum.reduce(as_matrix(x).T.copy()).reshape(*x.shape[:-1], 1)
    return np.maximum.reduce(x, axis=-1, keepdims=True)


def at_labels(z: Array, a: Array, ids: Array) -> tuple[Any, Any]:
    """`row_sums(y * z), a - y`, for the one-hot rows `y` of class ids. May overwrite `a`."""
    if type(z) not in REAL:
        y = one_hot(ids, z.shape[-1], z.dtype)
        return row_sums(np.where(y > 0, z, 0)), a - y
    cells, flat = _steps(0, z.size, z.shape[-1]) + ids.ravel(), a.ravel()
    np.subtract.at(flat, cells, a.dtype.type(1))
    return z.take(cells).reshape(*ids.shape, 1), flat.reshape(a.shape)
