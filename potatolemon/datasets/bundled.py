"""The bundled sets come with no test part, so they share one fixed way of holding some rows out."""

from pathlib import Path

import numpy as np

from potatolemon.support.arrays import Array

Pair = tuple[Array, Array]

FILES = Path(__file__).parent / "files"


def hold_out(x: Array, y: Array) -> tuple[Pair, Pair]:
    """Shuffle the rows, the same way every time, and keep a fifth of each class for testing."""
    # RandomState, unlike default_rng, promises the same numbers in every NumPy release.
    order = np.random.RandomState(0).permutation(len(y))
    x, y = x[order], y[order]
    test = np.zeros(len(y), dtype=bool)
    for label in np.unique(y):
        test[np.flatnonzero(y == label)[4::5]] = True
    return (x[~test], y[~test]), (x[test], y[test])
