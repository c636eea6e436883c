"""Losses for quantities: how far each output is from its target."""

import numpy as np

from potatolemon.losses.base import Loss, mean_over_outputs
from potatolemon.support.arguments import number
from potatolemon.support.arrays import Array


class MeanSquaredError(Loss, aliases=("mean_squared_error", "mse")):
    """(a − y)²."""

    def forward(self, y: Array, a: Array) -> tuple[Array, Array]:
        error = a - y
        return mean_over_outputs(error * error, error + error)


class MeanAbsoluteError(Loss, aliases=("mean_absolute_error", "mae")):
    """|a − y|, which outliers sway less."""

    def forward(self, y: Array, a: Array) -> tuple[Array, Array]:
        error = a - y
        return mean_over_outputs(np.abs(error), np.sign(error))


class Huber(Loss):
    """½(a − y)² for errors up to `delta`, and a straight line beyond."""

    def __init__(self, delta: float = 1.0) -> None:
        self.delta = number("delta", delta, 0, zero=False)

    def forward(self, y: Array, a: Array) -> tuple[Array, Array]:
        error = a - y
        capped = np.minimum(np.maximum(error, -self.delta), self.delta)
        return mean_over_outputs(capped * (error - 0.5 * capped), capped)
