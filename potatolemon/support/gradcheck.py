"""Derivatives by finite differences: the judge of every derivative that is written by hand."""

from collections.abc import Callable
from typing import Any

import numpy as np

from potatolemon.support.arrays import Array

_STEP = 1e-6  # small enough to miss the curvature, large enough to outweigh float64 rounding
_TOLERANCE = 1e-4
_MOST_ENTRIES = 48


class GradientError(ValueError):
    """A derivative disagrees with the function that it is meant to describe."""


def slope(function: Callable[[Array], Array], z: Array) -> Array:
    """Measure the slope of an elementwise function at each `z`, in float64."""
    z = z.astype(np.float64)
    h = _STEP * np.maximum(np.abs(z), 1.0)
    slopes: Array = np.subtract(function(z + h), function(z - h), dtype=np.float64) / (2 * h)
    return slopes


def check_slopes(
    what: str, function: Callable[[Array], Array], z: Array, claimed: Array, advice: str = ""
) -> None:
    """Raise `GradientError`, with the worst point, unless `claimed` is the slope at each `z`."""
    with np.errstate(all="ignore"):
        measured = slope(function, z)
        # At a corner, such as ReLU's, anything between the slopes on its two sides is right.
        corner = np.abs(slope(function, z + 2 * _STEP) - slope(function, z - 2 * _STEP))
        allowed = _TOLERANCE * (np.abs(measured) + 0.01) + corner
        error = np.nan_to_num(np.abs(claimed - measured), nan=np.inf)
    if not np.isfinite(allowed).any():
        raise GradientError(f"{what} cannot be checked: the function is nowhere finite.")
    wrong = error > allowed  # False where the function itself is not defined
    if wrong.any():
        worst = np.argmax(np.where(wrong, error, 0))
        raise GradientError(
            f"{what} is wrong. At the worst point, {z[worst]:.4g}, it gives {claimed[worst]:.4g}, "
            f"but finite differences give {measured[worst]:.4g}. {advice}".rstrip()
        )


def check_gradient(
    what: str, total: Callable[[], Any], array: Array, claimed: Array, advice: str = ""
) -> None:
    """Check that `claimed` is the gradient of `total()` with respect to a float64 `array`."""
    if np.shape(claimed) != array.shape:
        raise GradientError(f"{what} has shape {np.shape(claimed)}; expected {array.shape}.")
    entries = np.random.default_rng(0).permutation(array.size)[:_MOST_ENTRIES]
    original = array.flat[entries]

    def totals(values: Array) -> Array:
        """Move one entry at a time, which makes the total an elementwise function."""
        results = np.empty(len(entries))
        for i, entry in enumerate(entries):
            array.flat[entry] = values[i]
            results[i] = total()
            array.flat[entry] = original[i]
        return results

    check_slopes(what, totals, original, claimed.flat[entries], advice)
