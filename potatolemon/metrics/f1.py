"""Precision and recall in one number, which a model cannot raise by ignoring a rare class."""

import copy
import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from potatolemon.data.targets import Kind, Task
from potatolemon.metrics.base import Metric
from potatolemon.metrics.classification import ids_of
from potatolemon.metrics.confusion import _YesOrNo
from potatolemon.support import registry
from potatolemon.support.arguments import choice, number
from potatolemon.support.arrays import Array, as_matrix


class F1Score(_YesOrNo, aliases=("f1_score", "f1")):
    """2·precision·recall / (precision + recall), for each output.

    A class that is neither present nor predicted has no score, and is left out of an average.

    Args:
        average: Over several outputs: "macro" for the mean, "weighted" for the mean by each class's
            rows, or "micro" to pool their counts. `None` gives an array, outside a model only.
        threshold: The probability above which an output says yes. By default, the highest output
            does where each row has one class, and otherwise any above 0.5.
    """

    picks_one = False  # True if only the highest output of a row says yes

    def __init__(
        self, average: str | None = None, threshold: float | None = None, name: str | None = None
    ) -> None:
        super().__init__(None, name)
        self.average = choice("average", average, (None, "macro", "micro", "weighted"))
        self.threshold = None if threshold is None else number("threshold", threshold, 0, 1)

    def require_fit_for_softmax(self, outputs: int) -> None:
        """Each class is scored on its own, so none need be the positive one."""

    def for_task(self, task: Task, outputs: int) -> Metric:
        super().for_task(task, outputs)
        if self.average is None and outputs > 1:
            raise ValueError(
                f"{self.label!r} has a score for each of {outputs} outputs, but a log holds one "
                "number. Use metrics.F1Score(average='macro'), which counts each class alike."
            )
        return self._for_kind(task.kind)

    def read_and_tally(self, y_true: ArrayLike, y_pred: ArrayLike) -> Any:
        y, a = self.read(y_true, y_pred)
        return self._for_kind(self.task_so_far.kind).tally(y, a)

    def _for_kind(self, kind: Kind | None) -> Metric:
        if kind != "categorical" or self.threshold is not None:
            return self
        fitted = copy.copy(self)
        fitted.picks_one = True
        if registry.is_built_in(self):  # finding the highest needs no softmax, nor one-hot rows
            fitted.takes_ids, fitted.takes_probabilities = True, False
        return fitted

    def tally(self, y: Array, a: Array) -> Array:
        """For each output, count the right yeses, the yeses in `y`, and the yeses in `a`."""
        if self.picks_one:
            true, called = ids_of(y, a).ravel(), a.argmax(axis=-1).ravel()
            groups = true[true == called], true, called
            return np.array([np.bincount(ids, minlength=a.shape[-1]) for ids in groups])
        true = as_matrix(y) > 0.5
        called = as_matrix(a) > (0.5 if self.threshold is None else self.threshold)
        return np.array([rows.sum(axis=0) for rows in (true & called, true, called)])

    @np.errstate(invalid="ignore")  # 0 / 0 is NaN, as an undefined score should be
    def score(self, total: Array) -> Any:
        found, true, called = total.sum(axis=1, keepdims=True) if self.average == "micro" else total
        scores = 2 * found / (true + called)
        if self.average is None:
            return scores if len(scores) > 1 else float(scores[0])
        weights = true if self.average == "weighted" else true + called > 0
        return float(np.nansum(weights * scores) / weights.sum()) if weights.any() else math.nan
