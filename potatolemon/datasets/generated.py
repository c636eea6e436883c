"""Points in the plane, where a decision boundary can be drawn and seen.

Each function gives `x` of shape `(n, 2)` and whole-number labels `y`. `noise` is the standard
deviation of the Gaussian jitter on each coordinate. The classes take turns down the rows, so
any slice is balanced. Without a `seed`, `numpy.random.seed` decides the points.
"""

from __future__ import annotations  # naming np.random at import time would load all of it

import numpy as np

from potatolemon.datasets.bundled import Pair
from potatolemon.initializers import generator
from potatolemon.support.arguments import number, whole
from potatolemon.support.arrays import Array


def xor(n: int = 4, *, noise: float = 0.0, seed: int | None = None) -> Pair:
    """The truth table of exclusive or, repeated to `n` rows. No straight line separates it."""
    corner = _take_turns(n, 4)
    a, b = corner // 2, corner % 2
    return _jitter(np.column_stack([a, b]), noise, generator(seed)), a ^ b


def blobs(n: int = 200, *, classes: int = 2, noise: float = 0.4, seed: int | None = None) -> Pair:
    """One round cloud a class, evenly spaced around the unit circle. More noise, more overlap."""
    y = _take_turns(n, classes)
    centres = _polar(1.0, 2 * np.pi * y / classes - 0.75 * np.pi)
    return _jitter(centres, noise, generator(seed)), y


def moons(n: int = 200, *, noise: float = 0.1, seed: int | None = None) -> Pair:
    """Two half circles, each reaching into the other's hollow."""
    y, rng = _take_turns(n, 2), generator(seed)
    x = _polar(1.0, rng.uniform(0, np.pi, n))
    x[y == 1] = (1, 0.5) - x[y == 1]
    return _jitter(x, noise, rng), y


def circles(n: int = 200, *, noise: float = 0.08, seed: int | None = None) -> Pair:
    """A ring of radius 1 (class 0) around a ring of radius ½ (class 1)."""
    y, rng = _take_turns(n, 2), generator(seed)
    return _jitter(_polar(1 - y / 2, rng.uniform(0, 2 * np.pi, n)), noise, rng), y


def spirals(
    n: int = 400,
    *,
    classes: int = 2,
    turns: float = 1.5,
    noise: float = 0.03,
    seed: int | None = None,
) -> Pair:
    """One arm a class, winding `turns` times round on its way out to radius 1."""
    y, rng = _take_turns(n, classes), generator(seed)
    radius = rng.uniform(0.1, 1, n)  # not from 0, where the arms would meet
    angle = 2 * np.pi * (turns * (radius - 0.1) / 0.9 + y / classes)
    return _jitter(_polar(radius, angle), noise, rng), y


def _take_turns(n: int, groups: int) -> Array:
    return np.arange(whole("n", n)) % whole("classes", groups)


def _polar(radius: Array | float, angle: Array) -> Array:
    return np.column_stack([radius * np.cos(angle), radius * np.sin(angle)])


def _jitter(x: Array, noise: float, rng: np.random.Generator) -> Array:
    return x + rng.normal(0, number("noise", noise, 0), x.shape)
