"""The area under a curve: how well the outputs rank the examples, whatever the threshold."""

import math
from typing import Any

import numpy as np

from potatolemon.activations import Activation, Softmax
from potatolemon.metrics.base import joined
from potatolemon.metrics.confusion import _YesOrNo
from potatolemon.support.arguments import choice, whole
from potatolemon.support.arrays import Array, as_matrix


class AUC(_YesOrNo):
    """The area under the ROC or the precision-recall curve. With one class present, it is NaN.

    It is exact, and for "PR" is the average precision. Several outputs get the mean of their areas.
    `num_thresholds` gives Keras's estimate instead, which needs no memory for the rows, and pools
    the outputs into one curve. `multi_label` chooses the mean (True) or the pool (False) for both.
    """

    def __init__(
        self,
        num_thresholds: int | None = None,
        curve: str = "ROC",
        *,
        multi_label: bool | None = None,
        class_id: int | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(class_id, name)
        exact = num_thresholds is None
        self.num_thresholds = None if exact else whole("num_thresholds", num_thresholds, 2)
        self.curve = choice("curve", curve, ("ROC", "PR"))
        self.multi_label = choice("multi_label", multi_label, (None, False, True))
        self.pooled = not (exact if multi_label is None else multi_label)
        self.gathers, self.symmetric = exact, curve == "ROC"

    def require_fit_for_softmax(self, outputs: int) -> None:
        if not self.multi_label:
            raise ValueError(
                f"{self.label!r} ranks one class against the rest, but there are {outputs}. "
                "Name the positive one, as in metrics.AUC(class_id=1), or take the mean over all "
                "of them with metrics.AUC(multi_label=True)."
            )

    def tally(self, y: Array, a: Array) -> Any:
        positive, a = (v.reshape(-1, 1) if self.pooled else as_matrix(v) for v in self.chosen(y, a))
        if self.num_thresholds is None:
            return [(positive, a.copy())]
        cuts = np.linspace(0, 1, self.num_thresholds)[1:-1]
        return np.array([_count_between(cuts, *output) for output in zip(positive.T, a.T)])

    def tally_logits(self, y: Array, z: Array, activation: Activation) -> Any:
        if self.num_thresholds is not None:
            return super().tally_logits(y, z, activation)
        # The log-odds are in the order of the probabilities, and never round to a tie at 0 or 1.
        return self.tally(y, _softmax_log_odds(z) if isinstance(activation, Softmax) else z)

    def score(self, total: Any) -> float:
        if self.num_thresholds is None:
            positive, a = joined(total)
            total = map(_count_by_value, positive.T, a.T)
        # An output with one class has no curve. Left in, one rare label would hide all the others.
        areas = [self._area(counts) for counts in total if counts.any(axis=1).all()]
        return float(np.mean(areas)) if areas else math.nan

    def _area(self, counts: Array) -> float:
        """Take the counts of negatives and positives (rows) by rising output (columns)."""
        fp, tp = np.pad(counts[:, ::-1].cumsum(axis=1), ((0, 0), (1, 0)))  # as the threshold falls
        if self.curve == "ROC":
            return float(np.trapezoid(tp / tp[-1], fp / fp[-1]))
        found, called = np.diff(tp), tp + fp
        if self.num_thresholds is None:
            return float(np.sum(found * (tp[1:] / called[1:])) / tp[-1])
        # Between thresholds it is the counts that run straight, not the precision. With
        # tp = slope·called + offset, the integral of precision over tp has a logarithm in it.
        slope = found / np.maximum(np.diff(called), 1)
        offset = tp[:-1] - slope * called[:-1]
        growth = np.diff(np.log(np.maximum(called, 1)))
        return float(np.sum(slope * (found + offset * growth)) / tp[-1])


def _count_between(cuts: Array, positive: Array, a: Array) -> Array:
    """Count negatives and positives (rows) by how many cuts their output is above (columns)."""
    cells = np.searchsorted(cuts.astype(a.dtype), a) + (len(cuts) + 1) * positive
    return np.bincount(cells, minlength=2 * len(cuts) + 2).reshape(2, -1)


def _count_by_value(positive: Array, a: Array) -> Array:
    """Count negatives and positives (rows) at each distinct output (columns)."""
    values = np.unique(a)
    up_to = [np.sort(a[side]).searchsorted(values, "right") for side in (~positive, positive)]
    return np.diff(up_to, prepend=0)


def _softmax_log_odds(z: Array) -> Array:
    """ln(a / (1 − a)): each logit, less the log of the summed powers of the others."""
    z = z.astype(np.float64)
    highest = np.arange(z.shape[-1]) == z.argmax(axis=-1, keepdims=True)
    top = z.max(axis=-1, keepdims=True)
    # Taking the highest power from the total would leave only rounding, so it is kept apart.
    rest = np.logaddexp.reduce(np.where(highest, -np.inf, z), axis=-1, keepdims=True)
    others = top + np.log1p(np.exp(rest - top) - np.where(highest, 0, np.exp(z - top)))
    odds: Array = z - np.where(highest, rest, others)
    return odds
