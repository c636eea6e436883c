"""Accuracies: the share of answers that are right."""

from abc import abstractmethod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from potatolemon.data import labels
from potatolemon.data.containers import as_array, column_names
from potatolemon.data.order import require_same_order
from potatolemon.data.targets import Task
from potatolemon.metrics.base import Metric
from potatolemon.support.arguments import number, whole
from potatolemon.support.arrays import Array


def ids_of(y: Array, a: Array) -> Any:
    """Return class ids, from targets that are those already or are one-hot rows."""
    return y if y.ndim < a.ndim else y.argmax(axis=-1)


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

    targets, takes_ids = "categorical", True

    def right(self, y: Array, a: Array) -> Any:
        return (a.argmax(axis=-1) == ids_of(y, a))[..., None]


class SparseCategoricalAccuracy(CategoricalAccuracy):
    """Keras's name for `CategoricalAccuracy` when the targets are labels."""


class Accuracy(BinaryAccuracy, aliases=("accuracy", "acc")):
    """Categorical accuracy where each row has one class, and binary accuracy otherwise.

    On its own, it also takes predicted labels of any type, and counts those that equal `y_true`.
    """

    def for_task(self, task: Task, outputs: int) -> Metric:
        return _CATEGORICAL if task.kind == "categorical" else super().for_task(task, outputs)

    def read_and_tally(self, y_true: ArrayLike, y_pred: ArrayLike) -> Any:
        equal = _equal_labels(y_true, y_pred)
        if equal is None:
            return super().read_and_tally(y_true, y_pred)
        return np.array([np.count_nonzero(equal), equal.size])


_CATEGORICAL = CategoricalAccuracy()


def _equal_labels(y_true: Any, y_pred: Any) -> Array | None:
    """Compare the two, or return None if `y_pred` holds a model's outputs and not labels."""
    require_same_order(y_true=y_true, y_pred=y_pred)
    names = column_names(y_true), column_names(y_pred)
    if names[0] and names[1] and len(names[0]) > 1 and names[0] != names[1]:
        return None  # columns must be matched by name
    true, given = as_array(y_true, "y_true"), as_array(y_pred, "y_pred")
    if not true.size or len(true) != len(given) or true.squeeze().shape != given.squeeze().shape:
        return None
    true, given = labels.clean(true, "y_true"), labels.clean(given, "y_pred").reshape(true.shape)
    if "U" in (true.dtype.kind, given.dtype.kind):
        are_labels = true.dtype.kind == given.dtype.kind
    elif given.min() >= 0 and given.max() <= 1 and _are_yes_or_no(true):
        are_labels = False  # yeses and noes, for which outputs and labels score alike
    else:
        are_labels = bool(((given % 1 == 0) | np.isin(given, true)).all())
    return np.equal(true, given) if are_labels else None


def _are_yes_or_no(y: Array) -> bool:
    return bool((y.min() >= 0 and y.max() <= 1) or np.array_equal(np.unique(y), [-1, 1]))


def binary_accuracy(y_true: ArrayLike, y_pred: ArrayLike, threshold: float = 0.5) -> Array:
    """`BinaryAccuracy` for each example."""
    return BinaryAccuracy(threshold=threshold).per_example(y_true, y_pred)


def categorical_accuracy(y_true: ArrayLike, y_pred: ArrayLike) -> Array:
    """`CategoricalAccuracy` for each example."""
    return CategoricalAccuracy().per_example(y_true, y_pred)


def sparse_categorical_accuracy(y_true: ArrayLike, y_pred: ArrayLike) -> Array:
    """Keras's name for `categorical_accuracy` when the targets are labels."""
    return categorical_accuracy(y_true, y_pred)


class TopKCategoricalAccuracy(_ShareRight):
    """The share of rows whose right class is among the `k` highest outputs."""

    targets, takes_ids = "categorical", True

    def __init__(self, k: int = 5, name: str | None = None) -> None:
        super().__init__(name)
        self.k = whole("k", k)

    def for_task(self, task: Task, outputs: int) -> Metric:
        if task.kind == "categorical" and self.k >= outputs:
            raise ValueError(
                f"With k={self.k} and only {outputs} classes, {self.label!r} is 1 for any model. "
                f"Choose a k below {outputs}, or use 'accuracy'."
            )
        return super().for_task(task, outputs)

    def right(self, y: Array, a: Array) -> Any:
        label = ids_of(y, a)[..., None]
        own = np.take_along_axis(a, label, axis=-1)
        # Ties go to the lower class, as in argmax, or equal outputs would always count as right.
        ahead = (a > own) | ((a == own) & (np.arange(a.shape[-1]) < label))
        return ahead.sum(axis=-1, keepdims=True) < self.k


class SparseTopKCategoricalAccuracy(TopKCategoricalAccuracy):
    """Keras's name for `TopKCategoricalAccuracy` when the targets are labels."""
