"""NumPy's functions other than ufuncs, each spelt in the few operations that a recording holds."""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from potatolemon.jit import indexing
from potatolemon.jit.recording import REDUCTIONS, Recording
from potatolemon.jit.standin import (
    FUNCTIONS,
    StandIn,
    apply,
    assign,
    deliver,
    empty,
    kind,
    operand,
    refuse,
    write,
)
from potatolemon.support import nest
from potatolemon.support.arrays import Array
from potatolemon.support.composites import along, axes_of, index_parts
from potatolemon.support.lookalike import astype


def recording_of(*values: Any) -> Recording:
    return next(value.recording for value in values if isinstance(value, StandIn))


def where(condition: Any, a: Any, b: Any) -> StandIn:
    dtype = np.result_type(*[k() if isinstance(k, type) else k for k in (kind(a), kind(b))])
    return apply(
        recording_of(condition, a, b), "where", (condition, a, b), (bool, dtype, dtype, dtype)
    )


def reduce(
    name: str, a: StandIn, axis: Any = None, dtype: Any = None, keepdims: bool = False
) -> StandIn:
    dtype, axes = REDUCTIONS[name].reduce(np.zeros(1, a.dtype), dtype=dtype).dtype, axes_of(a, axis)
    total = empty(a.recording, tuple(1 if i in axes else n for i, n in enumerate(a.shape)), dtype)
    if a.size:
        write(name if a.size > total.size else "copy", total, operand(a.recording, a, dtype))
    else:
        total.fill(REDUCTIONS[name].reduce(np.zeros(a.shape, dtype), axes, keepdims=True))
    return deliver(total if keepdims else total.view_as(total.array.squeeze(axes)), None)


def first_of(extreme: Any, a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    """`argmax` or `argmin`: the lowest position that holds the extreme, or a NaN."""
    if axis is None or not a.ndim:
        return first_of(extreme, a.ravel(), 0).reshape((1,) * a.ndim * keepdims)
    positions = np.arange(a.shape[axis]).reshape(-1, *[1] * (a.ndim - 1 - axis % a.ndim))
    found = (a == extreme(a, axis, keepdims=True)) | np.isnan(a)
    return np.min(np.where(found, positions, a.shape[axis]), axis, keepdims=keepdims)


def cumsum(a: Any, axis: Any = None) -> Any:
    """Each pass doubles the number of terms that every element holds."""
    a, axis = (a.ravel(), 0) if axis is None or not a.ndim else (a, axis)
    a, span = a.astype(np.zeros(1, a.dtype).cumsum().dtype), 1
    while span < a.shape[axis]:
        later = along(a, axis, slice(span, None))
        later += along(a, axis, slice(-span))
        span *= 2
    return a


def getitem(a: Any, index: Any) -> StandIn:
    recording = recording_of(a, *index_parts(index))
    return indexing.take(recording, operand(recording, a, a.dtype), index)


def take_along_axis(a: Any, indices: Any, axis: Any = -1) -> StandIn:
    a, axis = (np.ravel(a), 0) if axis is None else (a, axis)
    index = list(np.indices(a.shape, sparse=True))
    index[axis] = indices
    return getitem(a, tuple(index))


def matmul(a: Any, b: Any) -> Any:
    recording, dtype = recording_of(a, b), np.result_type(kind(a), kind(b))
    a, b = operand(recording, a, dtype), operand(recording, b, dtype)
    if dtype.kind != "f" or not (a.ndim and b.ndim) or a.shape[-1] != b.shape[-min(b.ndim, 2)]:
        refuse(f"a product of {dtype} arrays with shapes {a.shape} and {b.shape}")
    if b.ndim == 1:
        return np.sum(a * b) if a.ndim == 1 else matmul(a, b[:, None])[..., 0]
    if a.ndim == 1:
        return matmul(a[None], b)[..., 0, :]
    if not a.shape[-1]:
        return np.sum(a[..., None] * b[..., None, :, :], axis=-2)
    if b.ndim == 2:
        result = empty(recording, (*a.shape[:-1], b.shape[1]), dtype)
        rows = math.prod(a.shape[:-1])
        write("dot", result.reshape(rows, b.shape[1]), a.reshape(rows, len(b)), b)
        return result
    batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    a, b = (np.broadcast_to(one, batch + one.shape[-2:]) for one in (a, b))
    return write("dot", empty(recording, (*batch, a.shape[-2], b.shape[-1]), dtype), a, b)


def concatenate(arrays: Any, axis: Any = 0) -> StandIn:
    arrays, axis = (list(map(np.ravel, arrays)), 0) if axis is None else (arrays, axis)
    blanks = [np.broadcast_to(np.zeros((), np.result_type(kind(a))), np.shape(a)) for a in arrays]
    like = np.concatenate(blanks, axis)  # for NumPy's own shape, dtype and errors
    result, start = empty(recording_of(*arrays), like.shape, like.dtype), 0
    for a in arrays:
        stop = start + np.shape(a)[axis]
        assign(along(result, axis, slice(start, stop)), a)
        start = stop
    return result


def empty_like(a: StandIn, dtype: Any = None, order: str = "C", *, shape: Any = None) -> StandIn:
    shape = a.shape if shape is None else np.broadcast_shapes(shape)
    return empty(a.recording, shape, a.dtype if dtype is None else dtype)


def viewer(function: Callable[..., Array]) -> Callable[..., StandIn]:
    return lambda a, *args, **options: a.view_as(function(a.array, *args, **options))


FUNCTIONS |= {
    np.where: where,
    np.matmul: matmul,
    np.concatenate: concatenate,
    **{getattr(np, name): functools.partial(reduce, name) for name in REDUCTIONS},
    np.any: lambda a, *args, **options: np.max(a.astype(bool, copy=False), *args, **options),
    np.all: lambda a, *args, **options: np.min(a.astype(bool, copy=False), *args, **options),
    np.argmax: functools.partial(first_of, np.max),
    np.argmin: functools.partial(first_of, np.min),
    np.cumsum: cumsum,
    operator.getitem: getitem,
    np.take_along_axis: take_along_axis,
    np.add.at: lambda *args: indexing.add_at(recording_of(*nest.leaves(args)), *args),
    np.empty_like: empty_like,
    np.full_like: lambda a, fill_value, *rest, **o: assign(empty_like(a, *rest, **o), fill_value),
    np.copyto: assign,
    np.copy: StandIn.copy,
    np.reshape: StandIn.reshape,
    astype: StandIn.astype,
    np.transpose: viewer(np.transpose),
    np.broadcast_to: viewer(np.broadcast_to),
}
