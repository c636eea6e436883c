"""Metrics that count right and wrong yeses and noes, and so must know which class is the yes."""

import math
from abc import abstractmethod

import numpy as np
from numpy.typing import ArrayLike

from potatolemon.data import labels
from potatolemon.data.targets import Task
from potatolemon.metrics.base import Metric
from potatolemon.support.arguments import number, whole
from potatolemon.support.arrays import Array


def require_known_positive(asker: str, task: Task, outputs: int, advice: str) -> None:
    """Refuse labels such as "ham" and "spam" if only their sorted order makes one positive."""
    if task.classes is None or task.ordered_by_user:
        return
    classes = task.classes.tolist()
    if classes in (list(range(len(classes))), [-1, 1]):  # False and True equal 0 and 1
        return
    if classes != sorted(classes) or task.columns == list(map(str, classes)):  # not our sorting
        return
    if outputs > 2 and isinstance(classes[0], str):  # class_id can only mean a position
        return
    raise ValueError(
        f"{asker} needs to know which class is positive, but the labels "
        f"{labels.show(task.classes)} do not say, and their sorted order is only a guess. {advice}"
    )


class _YesOrNo(Metric):
    """Takes each output, or only the one at `class_id`, as the probability of a yes."""

    targets, higher_is_better, takes_probabilities = "binary", True, True
    symmetric = False  # True if two classes can swap places without changing a model's score

    def __init__(self, class_id: int | None, name: str | None) -> None:
        super().__init__(name)
        self.class_id = None if class_id is None else whole("class_id", class_id, 0)

    def for_task(self, task: Task, outputs: int) -> Metric:
        if self.class_id is None and task.kind == "categorical":
            self.require_fit_for_softmax(outputs)
        if (self.class_id or 0) >= outputs:
            raise ValueError(f"class_id={self.class_id}, but the model has {outputs} outputs.")
        if not (self.symmetric and outputs <= 2):
            order = "negative, positive" if outputs <= 2 else "the label of output 0, of 1, ..."
            advice = f"Set model.classes = [{order}] before the model is first trained."
            self._require_known_positive(task, outputs, advice)
        return super().for_task(task, outputs)

    def require_fit_for_softmax(self, outputs: int) -> None:
        """Raise if the score of all these outputs together would mislead."""
        if outputs == 2:
            raise ValueError(
                f"Over two softmax outputs, {self.label!r} would count both classes as positive. "
                f"Name the positive one: metrics.{type(self).__name__}(class_id=1)."
            )

    def read(self, y_true: ArrayLike, y_pred: ArrayLike) -> tuple[Array, Array]:
        y, a = super().read(y_true, y_pred)
        advice = (
            "Pass y_true == positive_label as y_true, with that label's probability as y_pred, "
            "and no class_id."
        )
        self._require_known_positive(self.task_so_far, a.shape[-1], advice)
        return y, a

    def _require_known_positive(self, task: Task, outputs: int, advice: str) -> None:
        if outputs == 1 or self.class_id is not None:
            require_known_positive(f"The metric {self.label!r}", task, outputs, advice)

    def chosen(self, y: Array, a: Array) -> tuple[Array, Array]:
        """Return which targets are positive, and the outputs, for the classes that count."""
        if self.class_id is not None:
            y, a = y[..., self.class_id, None], a[..., self.class_id, None]
        return y > 0.5, a


class _Confusion(_YesOrNo):
    """A score of the four counts at one threshold. Those of several outputs are added up."""

    def __init__(
        self, thresholds: float = 0.5, *, class_id: int | None = None, name: str | None = None
    ) -> None:
        super().__init__(class_id, name)
        self.thresholds = number("thresholds", thresholds, 0, 1)

    def tally(self, y: Array, a: Array) -> Array:
        positive, a = self.chosen(y, a)
        called = a > self.thresholds
        tp, all_positive, all_called = map(np.count_nonzero, (positive & called, positive, called))
        fp, fn = all_called - tp, all_positive - tp
        return np.array([[a.size - tp - fp - fn, fp], [fn, tp]])

    def score(self, total: Array) -> float:
        (tn, fp), (fn, tp) = total.tolist()
        return float(self.from_counts(tp, fp, fn, tn))

    @abstractmethod
    def from_counts(self, tp: int, fp: int, fn: int, tn: int) -> float:
        """Score true and false positives, and false and true negatives."""


class Precision(_Confusion):
    """Of the examples called positive, the share that are.

    Calling none scores 0 if there were some to find, and NaN if there were none.
    """

    def from_counts(self, tp: int, fp: int, fn: int, tn: int) -> float:
        return tp / max(tp + fp, 1) if tp + fp + fn else math.nan


class Recall(_Confusion):
    """Of the positive examples, the share that were found. With none to find, it is NaN."""

    def from_counts(self, tp: int, fp: int, fn: int, tn: int) -> float:
        return tp / (tp + fn) if tp + fn else math.nan


class TruePositives(_Confusion):
    def from_counts(self, tp: int, fp: int, fn: int, tn: int) -> float:
        return tp


class TrueNegatives(_Confusion):
    def from_counts(self, tp: int, fp: int, fn: int, tn: int) -> float:
        return tn


class FalsePositives(_Confusion):
    higher_is_better = False

    def from_counts(self, tp: int, fp: int, fn: int, tn: int) -> float:
        return fp


class FalseNegatives(_Confusion):
    higher_is_better = False

    def from_counts(self, tp: int, fp: int, fn: int, tn: int) -> float:
        return fn
