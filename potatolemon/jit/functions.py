"""NumPy's functions other than ufuncs, each spelt in the few operations that a tape holds."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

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
from potatolemon.jit.tape import Array, Tape
from potatolemon.support.composites import along, axes_of
from potatolemon.support.lookalike import astype

# The value that each reduction starts from.
IDENTITIES: dict[np.ufunc, float] = {
    np.add: 0,
    np.multiply: 1,
    np.maximum: -np.inf,
    np.minimum: np.inf,
}


def tape_of(*values: Any) -> Tape:
    return next(value.tape for value in values if isinstance(value, StandIn))


def where(condition: Any, a: Any, b: Any) -> StandIn:
    dtype = np.result_type(*[k() if isinstance(k, type) else k for k in (kind(a), kind(b))])
    return apply(tape_of(condition, a, b), "where", (condition, a, b), (bool, dtype, dtype, dtype))


def reduce(
    ufunc: np.ufunc, a: StandIn, axis: Any = None, dtype: Any = None, keepdims: bool = False
) -> StandIn:
    dtype = ufunc.reduce(np.zeros(1, a.dtype), dtype=dtype).dtype
    if dtype.kind != "f" and ufunc.identity is None:
        refuse(f"np.{ufunc.__name__}.reduce of {dtype}")
    axes = axes_of(a, axis)
    total = empty(a.tape, tuple(1 if i in axes else n for i, n in enumerate(a.shape)), dtype)
    total.fill(IDENTITIES[ufunc])
    write(ufunc.__name__, total, total, operand(a.tape, a, dtype))
    return deliver(total if keepdims else total.view_as(total.array.squeeze(axes)), None)


def matmul(a: Any, b: Any) -> Any:
    tape, dtype = tape_of(a, b), np.result_type(kind(a), kind(b))
    a, b = operand(tape, a, dtype), operand(tape, b, dtype)
    if dtype.kind != "f" or not (a.ndim and b.ndim) or a.shape[-1] != b.shape[-min(b.ndim, 2)]:
        refuse(f"a product of {dtype} arrays with shapes {a.shape} and {b.shape}")
    if b.ndim == 1:
        return np.sum(a * b) if a.ndim == 1 else matmul(a, b[:, None])[..., 0]
    if a.ndim == 1:
        return matmul(a[None], b)[..., 0, :]
    if b.ndim == 2:
        result = empty(tape, (*a.shape[:-1], b.shape[1]), dtype)
        rows = math.prod(a.shape[:-1])
        write("dot", result.reshape(rows, b.shape[1]), a.reshape(rows, len(b)), b)
        return result
    batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    result = empty(tape, (*batch, a.shape[-2], b.shape[-1]), dtype)
    a, b = (np.broadcast_to(one, batch + one.shape[-2:]) for one in (a, b))
    for index in np.ndindex(batch):
        write("dot", result[index], a[index], b[index])
    return result


def concatenate(arrays: Any, axis: int = 0) -> StandIn:
    ghosts = [np.broadcast_to(np.zeros((), np.result_type(kind(a))), np.shape(a)) for a in arrays]
    like = np.concatenate(ghosts, axis)  # for NumPy's own shape, dtype and errors
    result, start = empty(tape_of(*arrays), like.shape, like.dtype), 0
    for a, ghost in zip(arrays, ghosts):
        assign(along(result, axis, slice(start, start := start + ghost.shape[axis])), a)
    return result


def empty_like(a: StandIn, dtype: Any = None, shape: Any = None) -> StandIn:
    shape = a.shape if shape is None else np.broadcast_shapes(shape)
    return empty(a.tape, shape, a.dtype if dtype is None else dtype)


def viewer(function: Callable[..., Array]) -> Callable[..., StandIn]:
    return lambda a, *args, **options: a.view_as(function(a.array, *args, **options))


FUNCTIONS |= {
    np.where: where,
    np.matmul: matmul,
    np.concatenate: concatenate,
    np.sum: functools.partial(reduce, np.add),
    np.prod: functools.partial(reduce, np.multiply),
    np.max: functools.partial(reduce, np.maximum),
    np.min: functools.partial(reduce, np.minimum),
    np.empty_like: empty_like,
    np.full_like: lambda a, fill_value, *rest, **o: assign(empty_like(a, *rest, **o), fill_value),
    np.copyto: assign,
    np.copy: StandIn.copy,
    np.reshape: StandIn.reshape,
    astype: StandIn.astype,
    np.transpose: viewer(np.transpose),
    np.broadcast_to: viewer(np.broadcast_to),
}
