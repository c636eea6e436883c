"""The normal distribution's two curves, which GELU needs and NumPy lacks."""

import functools
import math

import numpy as np

from potatolemon.support.arrays import Floats

_KNEE = 4.0  # squeezing |z| around this point needs the fewest terms
_FARTHEST = 36.0  # beyond it the tail is too thin for float64


def density(z: Floats) -> Floats:
    return np.exp(-0.5 * z * z) * (1 / math.sqrt(2 * math.pi))


def cumulative(z: Floats) -> Floats:
    """Φ(z), as the density times a gentle curve that a short polynomial can follow."""
    u = _squeeze(np.abs(z))
    first, *others = _coefficients(9 if z.dtype.itemsize <= 4 else 21)
    tail: Floats = first * u
    for coefficient in others[:-1]:  # Horner's rule
        tail += coefficient
        tail *= u
    tail = (tail + others[-1]) * density(z)
    return tail + (z > 0).astype(z.dtype) * (1 - 2 * tail)


def _squeeze(distance: Floats) -> Floats:
    """Map [0, ∞] onto [1, −1]."""
    return 2 * _KNEE / (_KNEE + distance) - 1


@functools.cache
def _coefficients(degree: int) -> list[float]:
    """Fit tail / density to the standard library's erfc, highest power first."""
    distances = np.geomspace(1, _FARTHEST + 1, 400) - 1
    tails = np.array([math.erfc(distance / math.sqrt(2)) / 2 for distance in distances])
    fit = np.polynomial.chebyshev.chebfit(_squeeze(distances), tails / density(distances), degree)
    return [float(c) for c in np.polynomial.chebyshev.cheb2poly(fit)[::-1]]
