"""How much each row's loss counts: `sample_weight` and `class_weight`."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from potatolemon.data import labels
from potatolemon.data.table import Table
from potatolemon.data.targets import Targets, Task, class_ids
from potatolemon.support import nest
from potatolemon.support.arguments import number
from potatolemon.support.arrays import Array, Shape


def require_some_weight(weights: Array) -> None:
    if not weights.any():
        raise ValueError("All the sample weights are zero, so there is nothing to learn from.")


def read_weights(weight: Any, shape: Shape, dtype: DTypeLike) -> Array:
    """Read a weight for each row, or for each step of each row, of losses that have this shape."""
    table = Table(weight, "sample_weight", dtype, may_flatten=True)
    given = table.shape[:-1] if table.shape[1:] and table.shape[-1] == 1 else table.shape
    if given != shape[: len(given)]:
        steps = f" or {shape}" if len(shape) > 1 else ""
        raise ValueError(
            f"sample_weight must have shape {shape[:1]}{steps}; received {table.shape}."
        )
    weights = np.concatenate(list(table.blocks())).reshape(given)
    if weights.min() < 0:
        raise ValueError(f"sample_weight is negative in row {np.argwhere(weights < 0)[0][0]}.")
    return weights


def is_balanced(class_weight: Any) -> bool:
    return any(isinstance(one, str) and one == "balanced" for one in nest.leaves(class_weight))


def weights_by_class(class_weight: Any, y: Targets, task: Task, outputs: int) -> Array:
    if not (isinstance(class_weight, Mapping) or is_balanced(class_weight)):
        raise TypeError(
            "class_weight must be 'balanced' or a dict of label: weight; received "
            f"{class_weight!r}."
        )
    ids = class_ids(y, task.kind)
    if ids is None:
        raise ValueError("class_weight needs one class for each row of y. Use sample_weight.")
    if isinstance(class_weight, str):  # each class that is present weighs the same in all
        counts = np.bincount(ids)
        balanced: Array = len(ids) / (np.count_nonzero(counts) * counts[ids])
        return balanced
    classes = np.arange(max(outputs, 2)) if task.classes is None else task.classes
    weights = np.ones(max(outputs, 2))
    weights[labels.positions(list(class_weight), classes, "class_weight")] = [
        number(f"class_weight[{label!r}]", weight, 0) for label, weight in class_weight.items()
    ]
    return weights[ids]
