"""Helpers that Keras programs expect."""

import itertools
import random
from typing import Any

import numpy as np

from potatolemon.data import labels
from potatolemon.data.cells import as_numbers
from potatolemon.data.containers import as_array
from potatolemon.data.series import timeseries_windows
from potatolemon.data.sources import PyDataset
from potatolemon.saving import register_keras_serializable
from potatolemon.support.arguments import choice, strict, whole
from potatolemon.support.arrays import Array, one_hot

__all__ = [
    "PyDataset",
    "Sequence",
    "pad_sequences",
    "plot_model",
    "register_keras_serializable",
    "set_random_seed",
    "timeseries_windows",
    "to_categorical",
]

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


@strict
def pad_sequences(
    sequences: Any,
    maxlen: int | None = None,
    dtype: Any = None,
    padding: str = "pre",
    truncating: str = "pre",
    value: float = 0.0,
) -> Array:
    """Pad or cut sequences to one length, at their start ("pre") or their end ("post").

    Whole numbers become int32, as in Keras. Other numbers stay as they are.
    """
    for name, side in ("padding", padding), ("truncating", truncating):
        choice(name, side, ("pre", "post"))
    rows = _read_sequences(list(sequences))
    filled = [row for row in rows if len(row)]
    if len(shapes := {row.shape[1:] for row in filled} or {()}) > 1:
        raise ValueError(f"The sequences' steps differ in shape: {sorted(shapes)}.")
    length = max(map(len, rows), default=0) if maxlen is None else whole("maxlen", maxlen)
    dtypes = {np.int64 if np.can_cast(d, np.int64) else d for d in {row.dtype for row in filled}}
    common = np.result_type(*dtypes, int(value) if value % 1 == 0 else float(value))
    padded = np.full((len(rows), length, *shapes.pop()), value, common)
    for target, row in zip(padded, rows):
        row = row[-length:] if truncating == "pre" else row[:length]
        if len(row):
            target[slice(-len(row), None) if padding == "pre" else slice(len(row))] = row
    result = padded.astype(dtype or ("int32" if common.kind in "iu" else common))
    if result.dtype.kind != "f" and (result != padded).any():
        raise ValueError(
            f"{result.dtype} cannot hold {padded[result != padded][0]}. Give another dtype."
        )
    return result


def _read_sequences(sequences: list[Any]) -> list[Array]:
    if set(map(type, sequences)) == {list}:
        numbers = list(itertools.chain.from_iterable(sequences))
        if set(map(type, numbers)) <= {int, float}:  # which are much quicker to read as one
            steps = as_numbers(np.array(numbers), "A sequence")
            edges = itertools.accumulate(map(len, sequences), initial=0)
            return [steps[start:end] for start, end in itertools.pairwise(edges)]
    return [as_numbers(as_array(one, "A sequence"), "A sequence") for one in sequences]


def set_random_seed(seed: int) -> None:
    """Seed Python's and NumPy's global generators, from which unseeded models draw their seeds."""
    random.seed(whole("seed", seed, 0))
    np.random.seed(seed)


@strict
def plot_model(
    model: Any,
    to_file: Any = None,
    show_shapes: bool = False,
    *,
    show_layer_names: bool = True,
    ax: Any = None,
) -> Any:
    """Draw a model's layers as boxes and arrows, with matplotlib. Return the axes."""
    from potatolemon.plot.graph import graph

    ax = graph(model, show_shapes, show_layer_names, ax)
    if to_file is not None:
        ax.figure.savefig(to_file, dpi=150)
    return ax
