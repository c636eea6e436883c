"""Metrics for classes."""

from abc import abstractmethod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from potatolemon.arguments import choice, number, whole
from potatolemon.arrays import Array
from potatolemon.data.targets import Task
from potatolemon.metrics.base import Metric


class _ShareRight(Metric):
    higher_is_better = True

    @abstractmethod
    def right(self, y: Array, a: Array) -> Any:
        """Say which answers are right. The last axis has each example's answers."""

    def tally(self, y: Array, a: Array) -> Array:
        right = self.right(y, a)
        return np.array([np.count_nonzero(right), right.size])

    def per_example(self, y_true: ArrayLike, y_pred: ArrayLike) -> Array:
        shares: Array = self.right(*self.read(y_true, y_pred)).mean(axis=-1)
        return shares


class BinaryAccuracy(_ShareRight):
    """The share of outputs on the right side of the threshold."""

    targets = "binary"

    def __init__(self, name: str | None = None, *, threshold: float = 0.5) -> None:
        super().__init__(name)
        self.threshold = number("threshold", threshold)
        self.takes_probabilities = 0 < threshold < 1  # a threshold of 0 is meant for logits

    def right(self, y: Array, a: Array) -> Any:
        return (a > self.threshold) == (y > 0.5)


class CategoricalAccuracy(_ShareRight):
    """The share of rows whose highest output is the right class."""

    targets = "categorical"

    def right(self, y: Array, a: Array) -> Any:
        return (a.argmax(axis=-1) == y.argmax(axis=-1))[..., None]


class SparseCategoricalAccuracy(CategoricalAccuracy):
    """The same, under the name that Keras uses when the targets are labels."""


class Accuracy(BinaryAccuracy, aliases=("accuracy", "acc")):
    """Categorical accuracy where each row has one class, and binary accuracy otherwise."""

    def for_task(self, task: Task, outputs: int) -> Metric:
        return _CATEGORICAL if task.kind == "categorical" else super().for_task(task, outputs)


_CATEGORICAL = CategoricalAccuracy()


def binary_accuracy(y_true: ArrayLike, y_pred: ArrayLike, threshold: float = 0.5) -> Array:
    """`BinaryAccuracy` for each example."""
    return BinaryAccuracy(threshold=threshold).per_example(y_true, y_pred)


def categorical_accuracy(y_true: ArrayLike, y_pred: ArrayLike) -> Array:
    """`CategoricalAccuracy` for each example."""
    return CategoricalAccuracy().per_example(y_true, y_pred)


def sparse_categorical_accuracy(y_true: ArrayLike, y_pred: ArrayLike) -> Array:
    """The same, under the name that Keras uses when the targets are labels."""
    return categorical_accuracy(y_true, y_pred)


class TopKCategoricalAccuracy(_ShareRight):
    """The share of rows whose right class is among the `k` highest outputs."""

    targets = "categorical"

    def __init__(self, k: int = 5, name: str | None = None) -> None:
        super().__init__(name)
        self.k = whole("k", k)

    def right(self, y: Array, a: Array) -> Any:
        label = y.argmax(axis=-1)[..., None]
        own = np.take_along_axis(a, label, axis=-1)
        # Ties go to the lower class, as in argmax, or equal outputs would always count as right.
        ahead = (a > own) | ((a == own) & (np.arange(a.shape[-1]) < label))
        return ahead.sum(axis=-1, keepdims=True) < self.k


class SparseTopKCategoricalAccuracy(TopKCategoricalAccuracy):
    """The same, under the name that Keras uses when the targets are labels."""


class _Confusion(Metric):
    """Counts of right and wrong yeses and noes, for all outputs or for the one at `class_id`."""

    targets, higher_is_better, takes_probabilities = "binary", True, True

    def __init__(
        self, thresholds: float = 0.5, *, class_id: int | None = None, name: str | None = None
    ) -> None:
        super().__init__(name)
        self.thresholds = number("thresholds", thresholds, 0, 1)
        self.class_id = None if class_id is None else whole("class_id", class_id, 0)

    def for_task(self, task: Task, outputs: int) -> Metric:
        if self.class_id is None and (task.kind, outputs) == ("categorical", 2):
            raise ValueError(
                f"Over two softmax outputs, {self.label!r} would count both classes as positive. "
                f"Name the positive one: metrics.{type(self).__name__}(class_id=1)."
            )
        if (self.class_id or 0) >= outputs:
            raise ValueError(f"class_id={self.class_id}, but the model has {outputs} outputs.")
        return super().for_task(task, outputs)

    def cuts(self) -> Array:
        return np.array([self.thresholds])

    def tally(self, y: Array, a: Array) -> Array:
        """Count negatives and positives (rows) by how many cuts their output is above (columns)."""
        if self.class_id is not None:
            y, a = y[..., self.class_id], a[..., self.class_id]
        cuts = self.cuts().astype(a.dtype)
        cells = np.searchsorted(cuts, a.ravel()) + (len(cuts) + 1) * (y.ravel() > 0.5)
        return np.bincount(cells, minlength=2 * len(cuts) + 2).reshape(2, -1)

    def score(self, total: Array) -> float:
        (tn, fp), (fn, tp) = total
        return float(self.from_counts(tp, fp, fn, tn))

    @abstractmethod
    def from_counts(self, tp: Any, fp: Any, fn: Any, tn: Any) -> Any:
        """Score true and false positives, and false and true negatives."""


def _ratio(part: Any, total: Any) -> Any:
    return part / np.maximum(total, 1)  # 0 of 0 counts as 0


class Precision(_Confusion):
    """Of the examples called positive, the share that are."""

    def from_counts(self, tp: Any, fp: Any, fn: Any, tn: Any) -> Any:
        return _ratio(tp, tp + fp)


class Recall(_Confusion):
    """Of the positive examples, the share that were found."""

    def from_counts(self, tp: Any, fp: Any, fn: Any, tn: Any) -> Any:
        return _ratio(tp, tp + fn)


class TruePositives(_Confusion):
    def from_counts(self, tp: Any, fp: Any, fn: Any, tn: Any) -> Any:
        return tp


class TrueNegatives(_Confusion):
    def from_counts(self, tp: Any, fp: Any, fn: Any, tn: Any) -> Any:
        return tn


class FalsePositives(_Confusion):
    higher_is_better = False

    def from_counts(self, tp: Any, fp: Any, fn: Any, tn: Any) -> Any:
        return fp


class FalseNegatives(_Confusion):
    higher_is_better = False

    def from_counts(self, tp: Any, fp: Any, fn: Any, tn: Any) -> Any:
        return fn


class AUC(_Confusion):
    """The area under the ROC or the precision-recall curve, from evenly spaced thresholds."""

    def __init__(
        self,
        num_thresholds: int = 200,
        curve: str = "ROC",
        *,
        class_id: int | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(class_id=class_id, name=name)
        self.num_thresholds = whole("num_thresholds", num_thresholds, 2)
        self.curve = choice("curve", curve, ("ROC", "PR"))

    def cuts(self) -> Array:
        return np.linspace(0, 1, self.num_thresholds)[1:-1]

    def score(self, total: Array) -> float:
        fp, tp = np.pad(total[:, ::-1].cumsum(axis=1), ((0, 0), (1, 0)))  # as the threshold falls
        return float(self.from_counts(tp, fp, tp[-1] - tp, fp[-1] - fp))

    def from_counts(self, tp: Any, fp: Any, fn: Any, tn: Any) -> Any:
        if self.curve == "ROC":
            return np.trapezoid(_ratio(tp, tp + fn), _ratio(fp, fp + tn))
        # Between thresholds it is the counts that run straight, not the precision. With
        # tp = slope·called + offset, the integral of precision over tp has a logarithm in it.
        called = tp + fp
        slope = _ratio(np.diff(tp), np.diff(called))
        offset = tp[:-1] - slope * called[:-1]
        growth = np.diff(np.log(np.maximum(called, 1)))
        return _ratio(np.sum(slope * (np.diff(tp) + offset * growth)), tp[-1])
