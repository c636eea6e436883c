"""Types of arrays, and a few things to do with any of them."""

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from potatolemon.support.lookalike import Lookalike

Array = NDArray[Any]
Floats = NDArray[np.floating]
Shape = tuple[Any, ...]  # of one example; a size is None where it may vary

# Linux's allocator hands freed memory back to the system, and fetching it again can take half of a
# convnet's step. It stops doing so for sizes up to the largest block that it has seen freed.
np.empty(31 << 20, np.uint8)


def as_float(values: Any) -> Array:
    """Keep a float dtype and widen any other, so that unsigned integers cannot wrap."""
    array: Array = values if isinstance(values, Lookalike) else np.asarray(values)  # type: ignore[assignment]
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


def as_matrix(x: Array) -> Array:
    """`x.reshape(-1, x.shape[-1])`."""
    return x if x.ndim == 2 else x.reshape(-1, x.shape[-1])


def spread(per_channel: Array, x: Array) -> Array:
    """`per_channel`, repeated over one example of `x`, so that it broadcasts in long runs."""
    if type(x) is not np.ndarray or x.ndim == 2:
        return per_channel
    repeated = np.empty(x.shape[1:], per_channel.dtype)
    repeated[...] = per_channel
    return repeated


def one_hot(ids: Array, classes: int, dtype: DTypeLike) -> Array:
    """Add an axis that has a 1 at each id, and 0 elsewhere."""
    if type(ids) is not np.ndarray:
        hot: Array = (ids[..., None] == np.arange(classes, dtype=ids.dtype)).astype(dtype)
        return hot
    cells = np.zeros(ids.size * classes, dtype)
    cells[np.arange(0, cells.size, classes) + ids.ravel()] = 1
    return cells.reshape(*ids.shape, classes)


def in_shape_of(a: Array, y: Array) -> Array:
    """Return targets as floats in the shape of the outputs `a`. Class ids become one-hot rows."""
    return y if y.ndim == a.ndim else one_hot(y, a.shape[-1], a.dtype)
