"""`y_true` and `y_pred`, for a loss or a metric that is called outside a model."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from potatolemon.data.order import require_same_order
from potatolemon.data.table import Table
from potatolemon.data.targets import Kind, Task, read_targets
from potatolemon.support.arrays import Array, in_shape_of


@dataclass
class PairReader:
    """Over several batches, each label keeps the output that it was first given."""

    wanted: Kind
    logits: bool = False
    task: Task = field(default_factory=Task)

    def read(self, y_true: Any, y_pred: Any) -> tuple[Array, Array]:
        dtype = np.float32 if getattr(y_pred, "dtype", None) == np.float32 else np.float64
        require_same_order(y_true=y_true, y_pred=y_pred)
        table = Table(y_pred, "y_pred", dtype)
        a = table.reshaped(table.shape[1:] or (1,)).checked().take(slice(None))
        if self.wanted != "regression" and not self.logits and (a.min() < 0 or a.max() > 1):
            raise ValueError(
                f"y_pred must hold probabilities, but runs from {a.min():g} to {a.max():g}. If "
                "these are logits, apply sigmoid or softmax, or give the loss from_logits=True."
            )
        task = replace(self.task, columns=table.columns or self.task.columns)
        y, task = read_targets(y_true, a.shape[1:], self.wanted, task, dtype, complete=False)
        if len(y) != len(a):
            raise ValueError(f"y_true has {len(y)} rows, but y_pred has {len(a)}.")
        self.task = task
        return in_shape_of(a, y.take(slice(None))), a


def read_pair(y_true: Any, y_pred: Any, wanted: Kind, logits: bool = False) -> tuple[Array, Array]:
    return PairReader(wanted, logits).read(y_true, y_pred)
