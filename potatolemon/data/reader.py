"""One call's data, from the user's arguments to checked `Examples`."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from potatolemon.data import features, labels
from potatolemon.data.containers import column_names, unpacked
from potatolemon.data.examples import Examples
from potatolemon.data.order import require_same_order
from potatolemon.data.table import Table
from potatolemon.data.targets import Kind, Targets, Task, class_ids, read_targets
from potatolemon.support.arguments import number
from potatolemon.support.arrays import Array, Shape


@dataclass(frozen=True)
class Schema:
    """What a model knows about its data."""

    input_shape: Shape | None = None
    columns: list[str] | None = None
    task: Task = field(default_factory=Task)

    def without_task(self) -> "Schema":
        return Schema(self.input_shape, self.columns)


class RankError(ValueError):
    """A layer was given inputs with too few or too many axes."""


@dataclass
class Reader:
    """Reads data for a model, and learns a new `schema` on the way.

    The model adopts that schema only when every check has passed, so an error changes nothing.
    """

    schema: Schema
    output_shape: Callable[[Shape], Shape]
    wanted: Kind
    dtype: DTypeLike
    example: Shape = ()  # the shape of one input that was read, with no size left open
    output: Shape = ()

    def examples(
        self, x: Any, y: Any, weight: Any = None, class_weight: Any = None, complete: bool = False
    ) -> Examples:
        """Check arrays. `complete` says that they are the whole training set."""
        given_x, given_y = x, y
        frame, y = unpacked(x, "x"), unpacked(y, "y")
        x = Table(frame, "x", self.dtype, self.schema.columns)
        rows, targets = len(y), column_names(y)
        if rows != len(x):
            advice = "They need one row each for every example."
            width = y.shape[-1] if targets is None else len(targets)
            if x.shape[-1] == rows or width in {len(x), x.shape[-1]} - {1}:
                advice += " Rows must be examples: if these are transposed, pass x.T or y.T."
            raise ValueError(f"x has {len(x)} rows, but y has {rows}. {advice}")
        require_same_order(x=given_x, y=given_y, sample_weight=weight)
        if complete:
            features.require_all_used(frame, x)
            features.require_no_answers(frame, given_y if targets is None else y)
        input_shape = self.input_shape(x)
        x = features.conform(x, input_shape).checked()
        output = self.output_shape(x.shape[1:])
        y, task = read_targets(y, output, self.wanted, self.schema.task, self.dtype, complete)
        if class_weight is not None:
            if weight is not None:
                raise ValueError("Pass class_weight or sample_weight, but not both.")
            weight = _weights_by_class(class_weight, y, task, output[-1]).astype(self.dtype)
        elif weight is not None:
            weight = read_weights(weight, rows, self.dtype)
        if complete and weight is not None and not weight.any():
            raise ValueError("All the sample weights are zero, so there is nothing to learn from.")
        self.example, self.output = x.shape[1:], output
        self.schema = Schema(input_shape, self.schema.columns or x.columns, task)
        return Examples(x, y, weight, width=math.prod(x.shape[1:]) + math.prod(output))

    def input_shape(self, x: Table) -> Shape:
        return self.schema.input_shape or infer_input_shape(x, self.output_shape)


def infer_input_shape(x: Table, output_shape: Callable[[Shape], Shape]) -> Shape:
    """Choose the input shape of a model that was given none."""
    shape = x.shape[1:] or (1,)
    try:
        output_shape(shape)
    except RankError:
        if len(x.shape) > 3:
            raise
        return (*shape, 1)  # images or signals without their channel axis
    return shape


def read_weights(weight: Any, rows: int, dtype: DTypeLike) -> Array:
    table = Table(weight, "sample_weight", dtype, may_flatten=True)
    if table.shape not in ((rows,), (rows, 1)):
        raise ValueError(f"sample_weight must have shape ({rows},); received {table.shape}.")
    weights = np.concatenate(list(table.blocks())).ravel()
    if weights.min() < 0:
        raise ValueError(f"sample_weight is negative in row {np.argmax(weights < 0)}.")
    return weights


def _weights_by_class(class_weight: Any, y: Targets, task: Task, outputs: int) -> Array:
    if not isinstance(class_weight, Mapping):
        raise TypeError(f"class_weight must be a dict of label: weight; received {class_weight!r}.")
    ids = class_ids(y, task.kind)
    if ids is None:
        raise ValueError("class_weight needs one class for each row of y. Use sample_weight.")
    classes = np.arange(max(outputs, 2)) if task.classes is None else task.classes
    weights = np.ones(max(outputs, 2))
    weights[labels.positions(list(class_weight), classes, "class_weight")] = [
        number(f"class_weight[{label!r}]", weight, 0) for label, weight in class_weight.items()
    ]
    return weights[ids]
