"""Helpers that Keras programs expect."""

import random
from typing import Any

import numpy as np

from potatolemon.data import labels
from potatolemon.data.sources import PyDataset
from potatolemon.data.table import as_array
from potatolemon.data.targets import one_hot
from potatolemon.support.arguments import strict, whole
from potatolemon.support.arrays import Array

__all__ = ["PyDataset", "Sequence", "set_random_seed", "to_categorical"]

Sequence = PyDataset  # its older name in Keras


@strict
def to_categorical(x: Any, num_classes: int | None = None) -> Array:
    """Turn class ids into one-hot rows. `fit` takes labels as they are, so this is optional."""
    ids = labels.clean(as_array([x] if np.isscalar(x) else x, "x"), "x")
    if ids.dtype.kind == "U" or not ids.size or (ids < 0).any() or (ids % 1).any():
        raise ValueError(
            f"to_categorical needs whole numbers from 0; received {labels.show(np.unique(ids))}. "
            "Other labels can go to fit as they are."
        )
    least = int(ids.max()) + 1
    count = least if num_classes is None else whole("num_classes", num_classes, least)
    shape = np.shape(x)[:-1] if ids.ndim > 1 and ids.shape[-1] == 1 else np.shape(x)
    return one_hot(ids.astype(np.intp).reshape(shape), count, np.float64)


def set_random_seed(seed: int) -> None:
    """Seed Python's and NumPy's global generators, from which unseeded models draw their seeds."""
    random.seed(whole("seed", seed, 0))
    np.random.seed(seed)
