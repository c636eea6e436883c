"""Fitting a user's `x` to what a model takes: its shape and its columns."""

from typing import Any

import numpy as np

from potatolemon.data.cells import some
from potatolemon.data.containers import as_array, column_names
from potatolemon.data.table import Table
from potatolemon.support.arrays import Shape


def shape_fits(shape: Shape, expected: Shape) -> bool:
    return len(shape) == len(expected) and all(e in (None, s) for s, e in zip(shape, expected))


def conform(x: Table, expected: Shape) -> Table:
    """Accept `x` if only a last axis of size 1 sets it apart. Otherwise say what is wrong."""
    example = x.shape[1:]
    if example == expected or shape_fits(example, expected):
        return x
    if shape_fits((*example, 1), expected):
        return x.reshaped((*example, 1))
    if example[-1:] == (1,) and shape_fits(example[:-1], expected):
        return x.reshaped(example[:-1])

    advice = "Reshape x, or change the model's Input."
    if shape_fits(x.shape, expected):
        advice = "If this is a single example, make it a batch of one: x[None], or frame[i:i + 1]."
    elif len(x.shape) == 2 and shape_fits(x.shape[:1], expected):
        advice = "Rows must be examples, so x looks transposed: pass x.T."
    elif x.columns:
        advice = f"Its columns are {some(x.columns)}. Choose among them, or change the Input."
    raise ValueError(
        f"The model takes examples of shape {expected}, but {x.name} has shape {x.shape}, "
        f"which is {len(x)} examples of shape {example}. {advice}"
    )


def require_all_used(data: Any, name: str, known: list[str] | None) -> None:
    """Refuse a frame with columns beyond the `known`, since they were surely meant to count."""
    used = set(known or ())
    if used and (extra := [one for one in column_names(data) or [] if str(one) not in used]):
        raise ValueError(
            f"{name} has the columns {some(extra)}, which the model has no place for: it "
            f"knows {some(known)}. Leave them out, or make a new model."
        )


def require_no_answers(x: Any, y: Any) -> None:
    """Refuse a frame that still has a column that `y` was taken from."""
    features = set(column_names(x) or [])
    if not features:
        return
    targets = column_names(y)
    if targets is None:
        targets = [getattr(y, "name", None)]
        y = {targets[0]: y}
    elif features == set(targets):
        return  # an autoencoder, which is meant to copy
    for name in filter(features.__contains__, targets):
        if np.array_equal(as_array(x[name], "x"), as_array(y[name], "y")):
            raise ValueError(
                f"x has the column {name!r}, which is y itself, so the model would only learn to "
                "copy it. Drop it from x. If that is deliberate, pass y.to_numpy()."
            )
