"""Padded sequences. A value's `mask` covers its leading axes, and is False at the padding."""

import functools
import operator
from typing import Any

import numpy as np

from potatolemon.autodiff.rules import stop_gradient
from potatolemon.support.composites import axes_of, index_parts
from potatolemon.support.lookalike import Options, astype

_ELEMENTWISE = np.where, np.copy, np.broadcast_to, astype, stop_gradient
_REDUCTIONS = np.sum, np.prod, np.max, np.min, np.any, np.all, np.argmax, np.argmin


def widened(mask: Any, rank: int) -> Any:
    """Add axes at the end, so that it broadcasts against an array of this rank."""
    return mask[..., *[None] * (rank - mask.ndim)]


def combined(masks: list[Any], y: Any) -> Any:
    """A step of the result `y` is real if it is real in every argument."""
    rank = max(mask.ndim for mask in masks)
    mask = functools.reduce(operator.and_, [widened(one, rank) for one in masks])
    return mask if mask.shape == y.shape[:rank] else np.broadcast_to(mask, y.shape[:rank])


def survives(x: Any, y: Any, function: Any, args: tuple[Any, ...], options: Options) -> bool:
    """Say if the function, which gave `y`, left the masked axes of its argument `x` alone."""
    rank = x.mask.ndim
    if function is np.matmul:
        used = 1 if x is not args[1] else 2  # how many of its last axes the product mixes
        return bool(x.ndim - used >= rank and x.ndim == max(map(np.ndim, args)))
    if function in _ELEMENTWISE or (isinstance(function, np.ufunc) and not function.signature):
        return bool(y.ndim == x.ndim)
    if function in (*_REDUCTIONS, np.cumsum, np.concatenate, np.argsort, np.take_along_axis):
        given = args[2:] if function is np.take_along_axis else args[1:]
        default = -1 if function in (np.argsort, np.take_along_axis) else None
        axis = given[0] if given else options.get("axis", default)
        return all(one >= rank for one in axes_of(x, axis))
    if function is np.transpose:
        axes = (args[1] if args[1:] else options.get("axes")) or range(x.ndim)[::-1]
        return axes_of(x, axes)[:rank] == tuple(range(rank))
    if function is operator.getitem:
        parts = index_parts(args[1])
        rest = [slice(None)] * (x.ndim - sum(p is not None and p is not ... for p in parts))
        leading = [one for p in parts for one in (rest if p is ... else [p])][:rank]
        if not all(type(p) is slice and p in (slice(None), slice(None, None, 1)) for p in leading):
            return False
    return function in (np.reshape, operator.getitem) and y.shape[:rank] == x.shape[:rank]
