"""Noticing when float32, with its seven digits, would round away what a column has to say.

Near 1.7e9, a Unix time, it counts in steps of 128: a minute of readings becomes one value.
"""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from potatolemon.support.arrays import Array

_FEWEST_STEPS = 32  # between a column's least and greatest value, for rounding to do no harm
_MOST_MERGED = 2  # so many values may round to a neighbour's by mere chance
_NOISE = 1e-12  # a smaller relative spread is what float64 arithmetic leaves in a constant
_NEAR = _FEWEST_STEPS * float(np.finfo(np.float32).eps)
FEWEST_ROWS = _MOST_MERGED + 2  # that can show a loss


def too_coarse(dtype: DTypeLike, size: Any, spread: Any) -> Array:
    """Say where numbers of this `size` have too few steps in `dtype` to cover this `spread`."""
    with np.errstate(over="ignore", invalid="ignore"):
        coarse: Array = spread < _FEWEST_STEPS * np.spacing(np.abs(size).astype(dtype))
    return coarse


def varies(mean: Any, deviation: Any) -> Any:
    """Tell real variation from what rounding leaves in the statistics of a constant."""
    return deviation > 1e-14 * abs(mean)


def complaint(dtype: DTypeLike) -> str:
    return (
        f"varies too little for its size to be held in {np.dtype(dtype)}. Subtract an offset from "
        "it (in an estimator, standardize=True does), leave it out, or use Model(dtype='float64')."
    )


def column_at_risk(values: Array, block_size: int) -> tuple[Any, ...] | None:
    """Return the index that picks out a column whose variation float32 would lose."""
    if values.itemsize <= (4 if values.dtype.kind == "f" else 2):
        return None
    with np.errstate(all="ignore"):
        for position in _narrow_columns(values, block_size):
            index: tuple[Any, ...] = (slice(None), *np.unravel_index(position, values.shape)[1:])
            distinct = np.unique(values[index])
            if len(distinct) - len(np.unique(distinct.astype(np.float32))) > _MOST_MERGED:
                return index
    return None


def _narrow_columns(values: Array, block_size: int) -> list[int]:
    """Find the columns that vary, but over only a few of float32's steps."""
    # Two rows clear nearly every column. Those within ±1 pass too: they may be probabilities,
    # which crowd at 0 and 1 and do no harm there.
    first = values[0].astype(np.float64)
    floats, size = values.dtype.kind == "f", abs(first)
    harmless = 1 if floats else 2**24 - _FEWEST_STEPS  # whole numbers are exact up to 2²⁴
    suspects = ((size > harmless) & (abs(values[-1] - first) < _NEAR * size)).ravel().nonzero()[0]
    if not len(suspects):
        return []
    low = high = first.ravel()[suspects]
    step = max(1, block_size // first.size)
    for start in range(0, len(values), step):
        block = values[start : start + step].reshape(-1, first.size)[:, suspects]
        low, high = np.minimum(low, block.min(axis=0)), np.maximum(high, block.max(axis=0))
        narrow = too_coarse(np.float32, high, high - low)
        suspects, low, high = suspects[narrow], low[narrow], high[narrow]
        if not len(suspects):
            return []
    return list(suspects[high - low > _NOISE * abs(high)] if floats else suspects)
