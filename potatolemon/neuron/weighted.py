"""The weighted sum and its gradients: the arithmetic of one neuron, or of many side by side."""

from typing import Any

import numpy as np

from potatolemon.support.arrays import Array
from potatolemon.support.shortcuts import column_sums


def weighted_sum(x: Array, w: Array, b: Array | None) -> Any:
    """`x` has a row for each example, and `w` a column for each neuron."""
    return x @ w if b is None else x @ w + b


def weight_gradients(x: Array, dz: Array, dw: Any = None, db: Any = None) -> tuple[Array, Array]:
    """A weight's share of the blame is its input times its neuron's `dz`. A bias's input is 1.

    The results go into `dw` and `db`, if those are given.
    """
    return np.matmul(x.T, dz, dw), column_sums(dz, db)


def input_gradient(dz: Array, w: Array) -> Any:
    """Pass the blame back to the inputs, through the same weights."""
    return dz @ w.T
