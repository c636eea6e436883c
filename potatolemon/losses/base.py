"""Losses: one number that says how wrong the outputs are, and which way is better."""

from functools import partial
from typing import Any

import numpy as np

from potatolemon.autodiff.tape import Tracked
from potatolemon.losses.common import Common
from potatolemon.support import registry
from potatolemon.support.arrays import Array
from potatolemon.support.shortcuts import each_time, row_sums


class BatchMean(Tracked):
    """A mean that knows its `count`, so that the means of several batches can be joined."""

    count: Any
    terms: Any = ()  # of a weighted sum of such means: the name, weight and mean of each


class Loss(Common, registry.Configurable):
    """Subclass this with `call(y_true, y_pred)`, or with `forward`, which gives its gradient."""

    kind = "loss"

    def forward(self, y: Array, a: Array) -> tuple[Array, Array]:
        """Return each example's loss, and the gradient of that loss with respect to `a`.

        The targets `y` and the outputs `a` have the same shape. The losses lack its last axis.
        """
        return self.by_tape(y, a)

    def call(self, y_true: Any, y_pred: Any) -> Any:
        """Return each example's loss, in a way that the tape can follow."""
        a = self.argument(y_pred)
        if isinstance(y_true, Tracked):  # the targets need a gradient too
            return self.forward(y_true, a)[0]  # type: ignore[arg-type]
        forward = self.forward if registry.is_built_in(self) else partial(each_time, self.forward)
        losses, da = forward(y_true, a.value)
        return Tracked(losses).record([a], lambda d: [da * d[..., None]])

    def average(self, y: Array, a: Tracked, weight: Array | None = None) -> BatchMean:
        """Return the batch's loss. This is the one place that divides by the size of the batch."""
        losses = self.call(self.as_taken(y, a), a)
        count = np.size(losses.value if self.by_hand else losses)
        if weight is not None or a.mask is not None or not self.by_hand:
            losses, count = self.weighted(losses, a, weight)
        mean = BatchMean(np.add.reduce(losses.value, axis=None) / count)
        mean.count = count
        return mean.record([losses], lambda d: [np.broadcast_to(d / count, losses.shape)])


def mean_over_outputs(losses: Array, da: Array) -> tuple[Array, Array]:
    outputs = losses.shape[-1]
    if outputs == 1:
        return losses[..., 0], da
    return row_sums(losses)[..., 0] / outputs, da / outputs
