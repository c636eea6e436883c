"""NumPy functions, spelt in simpler ones.

Whoever can differentiate, compile or export the few simple ones gets all of these with them.
"""

import functools
import itertools
import math
import string
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple


def axes_of(a: Any, axis: Any) -> tuple[int, ...]:
    """Turn the `axis` of a reduction into a tuple of positions."""
    return normalize_axis_tuple(range(a.ndim) if axis is None or not a.ndim else axis, a.ndim)


def along(a: Any, axis: int, index: Any) -> Any:
    """Index one axis."""
    return a[(slice(None),) * normalize_axis_index(axis, a.ndim) + (index,)]


def index_parts(index: Any) -> tuple[Any, ...]:
    """List what stands between the commas of an index."""
    return index if isinstance(index, tuple) else (index,)


def is_basic(part: Any) -> bool:
    """Say if this part of an index gives a view, as a number or a slice does."""
    return part is None or part is ... or isinstance(part, int | np.integer | slice)


def _require_aligned(sizes: Any, others: Any) -> None:
    """Axes that are multiplied and summed must match, or a reshape could pair the wrong numbers."""
    if tuple(sizes) != tuple(others):
        raise ValueError(f"The sizes {tuple(sizes)} and {tuple(others)} are not aligned.")


def _array(a: Any) -> Any:
    return a if hasattr(a, "shape") else np.asarray(a)


def _mean(a: Any, axis: Any = None, dtype: Any = None, keepdims: bool = False) -> Any:
    total = np.sum(a if dtype is None else a.astype(dtype), axis, keepdims=keepdims)
    return total / math.prod(a.shape[i] for i in axes_of(a, axis))


def _var(a: Any, axis: Any = None, *, ddof: int = 0, keepdims: bool = False) -> Any:
    squares = np.sum(np.square(a - np.mean(a, axis, keepdims=True)), axis, keepdims=keepdims)
    return squares / (math.prod(a.shape[i] for i in axes_of(a, axis)) - ddof)


def _root(total: Any, power: float = 2) -> Any:
    """A length has a corner at 0. This gives it a slope of 0 there, rather than NaN."""
    return np.where(total == 0, 0, np.sqrt(total) if power == 2 else total ** (1 / power))


def _norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    if ord not in (None, "fro"):
        if len(axes_of(x, axis)) > 1 or ord <= 0:
            raise TypeError(f"this norm is not supported with ord={ord!r}")
        if ord == np.inf:
            return np.max(np.abs(x), axis, keepdims=keepdims)
    power = 2 if ord in (None, "fro") else ord
    return _root(np.sum(np.abs(x) ** power, axis, keepdims=keepdims), power)


def _clip(a: Any, min: Any = None, max: Any = None, a_min: Any = None, a_max: Any = None) -> Any:
    low, high = min if a_min is None else a_min, max if a_max is None else a_max
    a = a if low is None else np.maximum(a, low)
    return a.copy() if high is None else np.minimum(a, high)


def _select(conditions: Any, choices: Any, default: Any = 0) -> Any:
    for condition, choice in zip(conditions[::-1], choices[::-1], strict=True):
        default = np.where(condition, choice, default)
    return default


def _moveaxis(a: Any, source: Any, destination: Any) -> Any:
    source, destination = (normalize_axis_tuple(axes, a.ndim) for axes in (source, destination))
    order = [axis for axis in range(a.ndim) if axis not in source]
    for place, axis in sorted(zip(destination, source)):
        order.insert(place, axis)
    return np.transpose(a, order)


def _expand_dims(a: Any, axis: Any) -> Any:
    rank = a.ndim + np.size(axis)
    new = normalize_axis_tuple(axis, rank)
    return a[(*(None if i in new else slice(None) for i in range(rank)), ...)]


def _squeeze(a: Any, axis: Any = None) -> Any:
    gone = [i for i in axes_of(a, axis) if axis is not None or a.shape[i] == 1]
    return np.reshape(a, [n for i, n in enumerate(a.shape) if i not in gone])


def _split(a: Any, indices_or_sections: Any, axis: int = 0, *, even: bool = True) -> list[Any]:
    sections = indices_or_sections
    if np.ndim(sections) == 0:
        parts = (np.split if even else np.array_split)(np.empty(a.shape[axis]), sections)
        sections = np.cumsum([len(part) for part in parts[:-1]], dtype=int).tolist()
    return [along(a, axis, slice(*ends)) for ends in itertools.pairwise([0, *sections, None])]


def _flip(a: Any, axis: Any = None) -> Any:
    return a[tuple(slice(None, None, -1 if i in axes_of(a, axis) else 1) for i in range(a.ndim))]


def _roll(a: Any, shift: Any, axis: Any = None) -> Any:
    if axis is None:
        return np.roll(np.ravel(a), shift, 0).reshape(a.shape)
    for by, one in np.broadcast(shift, axis):
        a = np.concatenate(np.split(a, [-int(by) % a.shape[one]], one)[::-1], one)
    return a


def _pad(a: Any, pad_width: Any, mode: str = "constant", constant_values: Any = 0) -> Any:
    if mode not in ("constant", "edge", "reflect", "symmetric", "wrap") or np.ndim(constant_values):
        raise TypeError("padding must repeat the array's values, or be one constant")
    for axis, margins in enumerate(np.broadcast_to(pad_width, (a.ndim, 2)).tolist()):
        if any(margins) and mode != "constant":
            a = along(a, axis, np.pad(np.arange(a.shape[axis]), margins, mode))  # type: ignore[call-overload]
        elif any(margins):
            shapes = ((*a.shape[:axis], n, *a.shape[axis + 1 :]) for n in margins)
            before, after = (np.full_like(a, constant_values, shape=shape) for shape in shapes)
            a = np.concatenate([before, a, after], axis)
    return a


def _take(a: Any, indices: Any, axis: int | None = None) -> Any:
    if not is_basic(indices) and (indices := _array(indices)).dtype == bool:
        indices = indices.astype(np.intp)  # here they mean 0 and 1, and are no mask
    return along(np.ravel(a) if axis is None else a, axis or 0, indices)


def _repeat(a: Any, repeats: Any, axis: int | None = None) -> Any:
    a, axis = (np.ravel(a), 0) if axis is None else (a, normalize_axis_index(axis, a.ndim))
    if np.ndim(repeats):
        return along(a, axis, np.repeat(np.arange(a.shape[axis]), repeats))
    before, size, after = a.shape[:axis], a.shape[axis], a.shape[axis + 1 :]
    copies = np.broadcast_to(np.expand_dims(a, axis + 1), (*before, size, repeats, *after))
    return copies.reshape(*before, size * repeats, *after)


def _tile(a: Any, reps: Any) -> Any:
    reps = list(reps) if isinstance(reps, tuple | list) or np.ndim(reps) else [reps]
    sizes, reps = [1] * (len(reps) - a.ndim) + [*a.shape], [1] * (a.ndim - len(reps)) + reps
    once = a.reshape([n for size in sizes for n in (1, size)])
    copies = np.broadcast_to(once, [n for pair in zip(reps, sizes) for n in pair])
    return copies.reshape([times * size for times, size in zip(reps, sizes)])


def _diagonal(a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Any:
    a = np.moveaxis(a, (axis1, axis2), (-2, -1))
    return a[..., *np.nonzero(np.eye(a.shape[-2], a.shape[-1], offset))]


def _diag(a: Any) -> Any:
    if a.ndim == 2:
        return _diagonal(a)
    return np.where(np.eye(len(a), dtype=bool), a, np.zeros((), a.dtype))


def _triangle(a: Any, k: int, keep: Callable[[Any, Any], Any]) -> Any:
    # During export, a size that may vary is a lookalike too. `like` hands it the call of `arange`.
    rows, columns = (np.arange(n, like=n if hasattr(n, "level") else None) for n in a.shape[-2:])
    return np.where(keep(columns, rows[:, None] + k), a, np.zeros((), a.dtype))


def _tensordot(a: Any, b: Any, axes: Any = 2) -> Any:
    a, b = _array(a), _array(b)
    mine, theirs = (range(-axes, 0), range(axes)) if isinstance(axes, int) else axes
    mine, theirs = normalize_axis_tuple(mine, a.ndim), normalize_axis_tuple(theirs, b.ndim)
    a, b = np.moveaxis(a, mine, range(-len(mine), 0)), np.moveaxis(b, theirs, range(len(theirs)))
    rows, inner, columns = a.shape[: a.ndim - len(mine)], b.shape[: len(mine)], b.shape[len(mine) :]
    _require_aligned(a.shape[len(rows) :], inner)
    size = math.prod(inner)
    return (a.reshape((*rows, size)) @ b.reshape(size, -1)).reshape((*rows, *columns))


def _dot(a: Any, b: Any) -> Any:
    if not (np.ndim(a) and np.ndim(b)):
        return np.multiply(a, b)
    return np.matmul(a, b) if np.ndim(b) <= 2 else np.tensordot(a, b, ([-1], [-2]))


def _vecdot(a: Any, b: Any, axis: int = -1) -> Any:
    a, b = np.moveaxis(a, axis, -1), np.moveaxis(b, axis, -1)
    _require_aligned(a.shape[-1:], b.shape[-1:])
    return np.sum(a * b, -1)


def _einsum(subscripts: str, *operands: Any, optimize: Any = False) -> Any:
    """Multiply from left to right, each pair as one batch of matrix products."""
    if not isinstance(subscripts, str):
        raise TypeError("write einsum's subscripts as a string")
    given, arrow, wanted = subscripts.replace(" ", "").partition("->")
    spare = "".join(letter for letter in string.ascii_letters if letter not in subscripts)
    terms = []
    for letters, a in zip(given.split(","), map(_array, operands), strict=True):
        count = a.ndim - len(letters.replace("...", ""))
        terms.append(_each_once(a, letters.replace("...", spare[len(spare) - count :])))
    if not arrow:
        wanted = "..." + "".join(sorted(c for c in given if c.isalpha() and given.count(c) == 1))
    wanted = wanted.replace("...", "".join(c for c in spare if any(c in t for _, t in terms)))
    a, letters = terms.pop(0)
    while terms:
        b, others = terms.pop(0)
        a, letters = _product(a, letters, b, others, wanted + "".join(t for _, t in terms))
    return _arrange(a, letters, wanted)


def _product(a: Any, letters: str, b: Any, others: str, needed: str) -> tuple[Any, str]:
    """Multiply two of einsum's operands, summing over the letters that are not `needed` later."""
    batch = "".join(c for c in letters if c in others and c in needed)
    inner = "".join(c for c in letters if c in others and c not in needed)
    rows = "".join(c for c in letters if c not in others and c in needed)
    columns = "".join(c for c in others if c not in letters and c in needed)
    a = _arrange(a, letters, batch + rows + inner)
    b = _arrange(b, others, batch + inner + columns)
    n = len(batch)
    _require_aligned(a.shape[n + len(rows) :], b.shape[n : n + len(inner)])
    row_sizes, column_sizes = a.shape[n : n + len(rows)], b.shape[n + len(inner) :]
    # Against one matrix, `a` keeps its leading axes, and so its mask if it holds padded sequences.
    a = a.reshape(*a.shape[:n], math.prod(row_sizes), -1) if n else a.reshape(*row_sizes, -1)
    c = a @ b.reshape(*b.shape[:n], -1, math.prod(column_sizes))
    return c.reshape((*c.shape[:n], *row_sizes, *column_sizes)), batch + rows + columns


def _each_once(a: Any, letters: str) -> tuple[Any, str]:
    """A letter that names two axes stands for their diagonal."""
    for c in letters:
        while letters.count(c) > 1:
            i, j = letters.index(c), letters.rindex(c)
            _require_aligned([a.shape[i]], [a.shape[j]])
            a = np.diagonal(a, 0, i, j)
            letters = letters[:i] + letters[i + 1 : j] + letters[j + 1 :] + c
    return a, letters


def _arrange(a: Any, letters: str, wanted: str) -> Any:
    """Sum over the axes that are not wanted, and put the others in order."""
    if unwanted := tuple(i for i, c in enumerate(letters) if c not in wanted):
        a = np.sum(a, unwanted)
    return np.transpose(a, [[c for c in letters if c in wanted].index(c) for c in wanted])


def _reduce(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda a, axis=0, **options: function(a, axis, **options)


def _matrices(arrays: Any, shape: tuple[int, int]) -> list[Any]:
    """Give each vector this shape, which makes it a row or a column."""
    return [a if np.ndim(a) > 1 else np.reshape(a, shape) for a in arrays]


COMPOSITES: dict[Any, Callable[..., Any]] = {
    np.shape: lambda a: a.shape,
    np.ndim: lambda a: a.ndim,
    np.size: lambda a, axis=None: a.size if axis is None else a.shape[axis],
    np.astype: lambda a, dtype, copy=True: a.astype(dtype),
    np.zeros_like: lambda a, *args, **options: np.full_like(a, 0, *args, **options),
    np.ones_like: lambda a, *args, **options: np.full_like(a, 1, *args, **options),
    np.clip: _clip,
    np.select: _select,
    np.round: lambda a, decimals=0: np.rint(a * 10.0**decimals) / 10.0**decimals,
    np.add.reduce: _reduce(np.sum),
    np.multiply.reduce: _reduce(np.prod),
    np.maximum.reduce: _reduce(np.max),
    np.minimum.reduce: _reduce(np.min),
    np.amax: np.max,
    np.amin: np.min,
    np.mean: _mean,
    np.var: _var,
    np.std: lambda *args, **options: _root(_var(*args, **options)),
    np.linalg.norm: _norm,
    np.diff: lambda a, *, axis=-1: along(a, axis, slice(1, None)) - along(a, axis, slice(-1)),
    np.ravel: lambda a: np.reshape(a, -1),
    np.expand_dims: _expand_dims,
    np.squeeze: _squeeze,
    np.moveaxis: _moveaxis,
    np.swapaxes: lambda a, axis1, axis2: (
        a if (axis1 - axis2) % a.ndim == 0 else _moveaxis(a, (axis1, axis2), (axis2, axis1))
    ),
    np.stack: lambda arrays, axis=0: np.concatenate(
        [np.expand_dims(a, axis) for a in arrays], axis
    ),
    np.hstack: lambda arrays: np.concatenate(
        [a if np.ndim(a) else np.ravel(a) for a in arrays], int(np.ndim(arrays[0]) > 1)
    ),
    np.vstack: lambda arrays: np.concatenate(_matrices(arrays, (1, -1))),
    np.column_stack: lambda arrays: np.concatenate(_matrices(arrays, (-1, 1)), 1),
    np.split: _split,
    np.array_split: functools.partial(_split, even=False),
    np.flip: _flip,
    np.roll: _roll,
    np.pad: _pad,
    np.repeat: _repeat,
    np.tile: _tile,
    np.take: _take,
    np.sort: lambda a, axis=-1: np.take_along_axis(a, np.argsort(a, axis), axis),
    np.diagonal: _diagonal,
    np.diag: _diag,
    np.trace: lambda *args, **options: np.sum(_diagonal(*args, **options), -1),
    np.tril: lambda a, k=0: _triangle(a, k, np.less_equal),
    np.triu: lambda a, k=0: _triangle(a, k, np.greater_equal),
    np.dot: _dot,
    np.vecdot: _vecdot,
    np.vdot: lambda a, b: _vecdot(np.ravel(a), np.ravel(b)),
    np.outer: lambda a, b: np.reshape(a, (-1, 1)) * np.ravel(b),
    np.inner: functools.partial(_tensordot, axes=([-1], [-1])),
    np.tensordot: _tensordot,
    np.einsum: _einsum,
}
