"""A running mean of any values, for a `train_step` of your own."""

from typing import Any

import numpy as np

from potatolemon.autodiff.following import value_of
from potatolemon.autodiff.masks import widened
from potatolemon.autodiff.tape import Tracked
from potatolemon.autodiff.thread import this_thread
from potatolemon.metrics.base import Metric
from potatolemon.support.arrays import Array, as_float
from potatolemon.support.lookalike import Lookalike


class Mean(Metric):
    """The mean of all that `update_state` was given. `fit` resets those that a model holds."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__(name)
        self.sums: Any = np.zeros(2)  # changed in place, so that a compiled step can do so too

    def tally(self, y: Array, a: Array) -> Any:
        raise TypeError(
            "Mean averages what you give it in a train_step. It is no metric for compile."
        )

    def update_state(self, values: Any, sample_weight: Any = None) -> None:
        if this_thread.tracing:  # the values are made up, only to find a layer's shapes
            return
        mask = values.mask if isinstance(values, Tracked) else None
        values = as_float(value_of(values))
        weight: Any = np.float64(1) if sample_weight is None else as_float(value_of(sample_weight))
        weight = widened(weight, values.ndim)
        if mask is not None:  # padded steps count no more than they do in `fit`
            values, weight = (np.where(widened(mask, values.ndim), v, 0) for v in (values, weight))
        count = np.sum(np.broadcast_to(weight, values.shape))  # first, as it may refuse the weights
        self.sums[:1] += np.sum(values * weight)
        self.sums[1:] += count

    def result(self) -> Any:
        if isinstance(self.sums, Lookalike):  # while a step is being recorded
            return self.sums[0] / self.sums[1]
        return self.score(self.sums) if self.sums[1] else float("nan")

    def reset_state(self) -> None:
        self.sums[...] = 0

    def __call__(self, values: Any, sample_weight: Any = None) -> Any:
        self.update_state(values, sample_weight)
        return self.result()
