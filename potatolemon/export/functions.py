"""NumPy's functions as ONNX operators. Each is given the wire of its result, and its arguments."""

import functools
import operator
from typing import Any

import numpy as np

from potatolemon.export import ufuncs
from potatolemon.export.wire import TRANSLATIONS, Wire, example
from potatolemon.support.composites import axes_of, index_parts
from potatolemon.support.lookalike import astype

_FAR = 2**62  # the end of a slice that has none


def named(y: Wire, value: Any, dtype: Any = None) -> str:
    """Return the name of a wire or a constant, in the result's dtype unless another is given."""
    dtype = dtype or y.dtype
    if isinstance(value, Wire) and not value.constant:
        return y.graph.cast(value.name, dtype)
    return y.graph.constant(example(value, 0), dtype)


def _numbers(y: Wire, values: Any) -> str:
    """Make a list of sizes or positions, some of which may be known only when the file is run."""
    values = list(values) if isinstance(values, tuple | list) else [values]
    if not any(isinstance(one, Wire) for one in values):
        return y.graph.constant(values, np.int64)
    parts = [y.graph.add("Unsqueeze", named(y, one, np.int64), [0]) for one in values]
    return y.graph.node("Concat", parts, np.int64, axis=0)


def _ufunc(y: Wire, ufunc: np.ufunc, *args: Any) -> str:
    if ufunc is np.maximum and y.dtype == np.float32 and type(args[1]) is int and args[1] == 0:
        return y.graph.add("Relu", named(y, args[0]))  # which runtimes merge with a product
    common = y.dtype if y.dtype.kind == "f" else np.result_type(*(example(one, 0) for one in args))
    return ufuncs.apply(y.graph, ufunc.__name__, [named(y, one, common) for one in args])


def _reduce(
    kind: str, y: Wire, a: Wire, axis: Any = None, dtype: Any = None, keepdims: bool = False
) -> str:
    x, axes = named(y, a, y.dtype if y.dtype.kind == "f" else np.float64), list(axes_of(a, axis))
    if kind == "Sum":
        options = {"keepdims": int(keepdims), "noop_with_empty_axes": 1}
        return y.graph.node("ReduceSum", [x, _numbers(y, axes)], y.graph.dtypes[x], **options)
    return y.graph.add(f"Reduce{kind}", x, axes=axes, keepdims=int(keepdims)) if axes else x


def _truth(kind: str, y: Wire, a: Wire, *args: Any, **options: Any) -> str:
    return _reduce(kind, y, a.astype(bool), *args, **options)


def _position(kind: str, y: Wire, a: Any, axis: Any = None, keepdims: bool = False) -> str:
    a = a.astype(np.float64) if a.dtype.kind != "f" else a
    x = (a.ravel() if axis is None else a).name
    return y.graph.node(f"Arg{kind}", [x], np.int64, axis=axis or 0, keepdims=int(keepdims))


def _getitem(y: Wire, a: Wire, index: Any) -> str:
    graph, parts = y.graph, list(index_parts(index))
    rest = [slice(None)] * (a.ndim - sum(part is not None and part is not ... for part in parts))
    at = next((i for i, part in enumerate(parts) if part is ...), len(parts))
    parts[at : at + 1] = rest
    picks = [np.asarray(example(p, 0)) for p in parts if not isinstance(p, slice | None)]
    if any(p.dtype.kind == "b" or (p.ndim and len(picks) > 1) for p in picks):
        a.refuse("indexing by a mask, or by several arrays")
    x, axis = a.name, a.ndim
    for part in reversed(parts):  # from the last axis, so that the others keep their numbers
        axis -= part is not None
        if part is None:
            x = graph.node("Unsqueeze", [x, _numbers(y, axis)], a.dtype)
        elif not isinstance(part, slice):
            x = graph.node("Gather", [x, named(y, part, np.int64)], a.dtype, axis=axis)
        elif any(end is not None for end in (part.start, part.stop, part.step)):
            step = 1 if part.step is None else operator.index(part.step)
            start = (0 if step > 0 else -1) if part.start is None else part.start
            stop = _FAR * int(np.sign(step)) if part.stop is None else part.stop
            if step < 0 and part.start is not None:
                # A start before the first item gives nothing in NumPy, but that item in ONNX.
                stop = np.where(a.shape[axis] + start < 0, 0, stop)
            ends = [_numbers(y, n) for n in (start, stop, axis, step)]
            x = graph.node("Slice", [x, *ends], a.dtype)
    return str(x)


def _expand(y: Wire, value: Any, shape: Any) -> str:
    return y.graph.node("Expand", [named(y, value), _numbers(y, shape)], y.dtype)


def _take_along_axis(y: Wire, a: Any, indices: Any, axis: int = -1) -> str:
    if np.shape(example(indices, 0)) != np.shape(y.examples[0]):
        y.refuse("take_along_axis with indices that must be broadcast")
    inputs = [named(y, a), named(y, indices, np.int64)]
    return y.graph.node("GatherElements", inputs, y.dtype, axis=axis)


def _cumsum(y: Wire, a: Any, axis: int | None = None) -> str:
    x = named(y, np.ravel(a) if axis is None else a)
    return y.graph.node("CumSum", [x, named(y, axis or 0, np.int64)], y.dtype)


def _transpose(y: Wire, a: Any, axes: Any = None) -> str:
    order = [axis % a.ndim for axis in axes or reversed(range(a.ndim))]
    return y.graph.add("Transpose", a.name, perm=order) if order else str(a.name)


def _arange(y: Wire, *ends: Any, dtype: Any = None) -> str:
    start, stop, step = (0, ends[0], 1) if len(ends) == 1 else (*ends, 1)[:3]
    wide = np.float64 if y.dtype.kind == "f" else np.int64
    return y.graph.node("Range", [named(y, one, wide) for one in (start, stop, step)], wide)


TRANSLATIONS |= {
    np.ufunc: _ufunc,
    np.where: lambda y, chosen, a, b: ufuncs.apply(
        y.graph, "where", [named(y, chosen, bool), named(y, a), named(y, b)]
    ),
    np.matmul: lambda y, a, b: y.graph.add("MatMul", named(y, a), named(y, b)),
    np.sum: functools.partial(_reduce, "Sum"),
    np.prod: functools.partial(_reduce, "Prod"),
    np.max: functools.partial(_reduce, "Max"),
    np.min: functools.partial(_reduce, "Min"),
    np.any: functools.partial(_truth, "Max"),
    np.all: functools.partial(_truth, "Min"),
    np.argmax: functools.partial(_position, "Max"),
    np.argmin: functools.partial(_position, "Min"),
    np.cumsum: _cumsum,
    np.copy: lambda y, a: a.name,
    astype: lambda y, a, dtype: a.name,
    np.reshape: lambda y, a, shape: y.graph.node(
        "Reshape", [named(y, a), _numbers(y, shape)], y.dtype
    ),
    np.transpose: _transpose,
    np.concatenate: lambda y, arrays, axis=0: y.graph.node(
        "Concat", [named(y, a) for a in arrays], y.dtype, axis=axis
    ),
    np.take_along_axis: _take_along_axis,
    operator.getitem: _getitem,
    np.broadcast_to: _expand,
    np.full: lambda y, shape, fill_value, dtype=None: _expand(y, fill_value, shape),
    np.full_like: lambda y, a, fill_value, dtype=None, shape=None: _expand(
        y, fill_value, a.shape if shape is None else shape
    ),
    np.empty_like: lambda y, a, dtype=None: _expand(y, 0, a.shape),
    np.arange: _arange,
}
