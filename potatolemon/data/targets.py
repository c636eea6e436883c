"""Reading a user's `y`.

Labels become class ids, and anything else floats in the shape of the model's output. Nothing is
ever left to broadcasting.
"""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import DTypeLike

from potatolemon.data import labels, slips
from potatolemon.data.cells import is_number
from potatolemon.data.containers import as_array, column_names, unpacked
from potatolemon.data.features import require_all_used
from potatolemon.data.table import Rows, Table
from potatolemon.support.arrays import Array, Shape
from potatolemon.support.shortcuts import row_sums

# One class for each row; a yes or a no for each output; any numbers. Each includes the one before.
Kind = Literal["categorical", "binary", "regression"]
KINDS: tuple[Kind, ...] = ("categorical", "binary", "regression")
_ROUNDING = 1e-3


@dataclass(frozen=True, eq=False)
class Task:
    """What the targets have shown about a model's job."""

    kind: Kind | None = None
    classes: Array | None = None  # the label that each output stands for
    columns: list[str] | None = None  # if the targets came as a frame
    ordered_by_user: bool = False  # if not, the classes are merely sorted


class Labels:
    """Class ids. For a single output they are its target, 0 or 1."""

    def __init__(self, ids: Array, outputs: int, dtype: DTypeLike) -> None:
        self.ids, self.values = ids, ids.astype(dtype)[..., None] if outputs == 1 else ids

    def __len__(self) -> int:
        return len(self.ids)

    def take(self, rows: Rows) -> Array:
        return self.values[rows]


Targets = Labels | Table


def read_targets(
    y: Any, output: Shape, wanted: Kind, task: Task, dtype: DTypeLike, complete: bool
) -> tuple[Targets, Task]:
    """Read `y` for a loss that wants this kind of target, and return the task as updated by it."""
    y = unpacked(y, "y")
    names = column_names(y)
    if names is None or len(names) == 1:
        y = y if names is None else as_array(y[names[0]], "y")
        if not y.size:
            raise ValueError(f"y is empty: its shape is {y.shape}.")
        one_each = y.shape[1:] in (output[:-1], (*output[:-1], 1))
        if wanted != "regression" and one_each and (output[-1] > 1 or len(output) == 1):
            y = labels.clean(y)
            if not labels.are_probabilities(y):
                return _read_labels(y.reshape(-1, *output[:-1]), output[-1], task, dtype, complete)
        if wanted == "regression" and isinstance(y.flat[0], str):
            raise ValueError(
                f"y has text such as {str(y.flat[0])!r}, but the loss or metric compares numbers. "
                "For class labels, use a cross-entropy; otherwise convert y to numbers."
            )
        return _read_numbers(Table(y, "y", dtype), output, wanted, task)
    return _read_frame(y, names, output, wanted, task, dtype)


def without_filler(y: Any, real: Array) -> Array:
    """Put a real step's target at each padded step. It is valid, and is not scored there."""
    targets: Array = as_array(y, "y")
    if targets.shape[: real.ndim] == real.shape and real.any():
        targets = targets.copy()
        targets[~real] = targets[real][0]
    return targets


def _read_frame(
    y: Any, names: list[Any], output: Shape, wanted: Kind, task: Task, dtype: DTypeLike
) -> tuple[Targets, Task]:
    """Match columns by name. Those of a one-hot frame are named after the classes."""
    known = [] if task.classes is None else [str(label) for label in task.classes.tolist()]
    table = Table(y, "y", dtype, known if set(known) == set(map(str, names)) else task.columns)
    require_all_used(y, "y", table.columns)
    targets, learned = _read_numbers(table, output, wanted, task)
    if task.kind is None and task.classes is None and learned.kind == "categorical":
        numbers = {str(name): name for name in names if is_number(name)}
        classes = [numbers.get(column, column) for column in table.columns or []]
        learned = replace(learned, classes=np.array(classes))
    return targets, learned


def _read_labels(
    y: Array, outputs: int, task: Task, dtype: DTypeLike, complete: bool
) -> tuple[Targets, Task]:
    distinct, codes = labels.factorized(y)
    classes = task.classes
    if classes is None and task.kind in ("categorical", "binary"):
        classes = np.arange(max(outputs, 2))  # trained without labels, so any order is a guess
    elif classes is None:
        classes = labels.choose_classes(distinct, outputs, complete)
        slips.require_distinct_classes(distinct, codes)
    elif len(classes) > max(outputs, 2):
        raise ValueError(f"model.classes has {len(classes)} labels, for only {outputs} outputs.")
    ids = labels.positions(distinct.tolist(), classes, "y")[codes]
    kind: Kind = "binary" if outputs == 1 else "categorical"
    return Labels(ids, outputs, dtype), replace(task, kind=kind, classes=classes)


def _read_numbers(y: Table, output: Shape, wanted: Kind, task: Task) -> tuple[Targets, Task]:
    if [n for n in y.shape[1:] if n != 1] != [n for n in output if n != 1]:
        advice = "Change the size of the last layer, or reshape y."
        if len(y.shape) == 1:
            advice += " Class labels need a cross-entropy, or utils.to_categorical(y)."
        raise ValueError(
            f"y has shape {y.shape}, but the model's output has shape {(len(y), *output)}. {advice}"
        )
    y = y.reshaped(output).checked()
    kinds = [_kind_of(block, wanted) for block in y.blocks()]
    if task.kind and wanted != "categorical" and (wanted, task.kind) != ("binary", "regression"):
        kinds.append(task.kind)  # one batch of multi-label rows may look one-hot by chance
    kind = max(kinds, key=KINDS.index)
    classes = None if kind == "regression" else task.classes
    return y, replace(task, kind=kind, classes=classes, columns=task.columns or y.columns)


def _kind_of(y: Array, wanted: Kind) -> Kind:
    if wanted == "regression" and ((y != 0) & (y != 1)).any():
        return "regression"
    if y.min() < -_ROUNDING or y.max() > 1 + _ROUNDING:
        raise ValueError(
            f"A cross-entropy needs targets between 0 and 1, but y runs from {y.min():g} to "
            f"{y.max():g}. Scale y (pixels: divide by 255), or use 'mse' for quantities."
        )
    totals = row_sums(y)
    adds_up = np.abs(totals - 1) <= 10 * _ROUNDING
    if wanted == "categorical" and not adds_up.all():
        raise ValueError(
            f"A categorical cross-entropy needs rows of y that add up to 1, but one adds up to "
            f"{totals[~adds_up][0]:g}. For several labels a row, use sigmoid outputs with "
            "'binary_crossentropy'."
        )
    return "categorical" if y.shape[-1] > 1 and adds_up.all() else "binary"


def class_ids(y: Targets, kind: Kind | None) -> Array | None:
    """Return the class of each row, if the rows have one each."""
    if isinstance(y, Labels):
        return y.ids if y.ids.ndim == 1 else None
    if len(y.shape) == 2 and (kind == "categorical" or (kind == "binary" and y.shape[1] == 1)):
        return np.concatenate([decide(block, kind) for block in y.blocks()])
    return None


def decide(scores: Array, kind: Kind, threshold: float = 0.5) -> Array:
    """Turn outputs into class ids: the highest of each row, or a yes or a no for each."""
    if kind == "categorical":
        ids: Array = scores.argmax(axis=-1)
        return ids
    return ((scores[..., 0] if scores.shape[-1] == 1 else scores) > threshold).astype(np.intp)
