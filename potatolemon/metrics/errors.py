"""Metrics that measure a distance: the losses as scores, and R²."""

import math
from typing import ClassVar

import numpy as np

from potatolemon import losses
from potatolemon.activations import Activation
from potatolemon.data.targets import Kind
from potatolemon.metrics.base import Metric
from potatolemon.support.arrays import Array, as_matrix
from potatolemon.support.shortcuts import column_sums


class MeanSquaredError(Metric, aliases=("mean_squared_error", "mse")):
    higher_is_better = False

    def tally(self, y: Array, a: Array) -> Array:
        return _mean_loss(losses.MeanSquaredError(), y, a)


class RootMeanSquaredError(MeanSquaredError, aliases=("root_mean_squared_error", "rmse")):
    def score(self, total: Array) -> float:
        return math.sqrt(super().score(total))


class MeanAbsoluteError(Metric, aliases=("mean_absolute_error", "mae")):
    higher_is_better = False

    def tally(self, y: Array, a: Array) -> Array:
        return _mean_loss(losses.MeanAbsoluteError(), y, a)


class BinaryCrossentropy(Metric):
    """The loss without its weights and penalties, which makes it comparable between models."""

    higher_is_better, takes_probabilities = False, True
    targets: ClassVar[Kind] = "binary"
    loss: ClassVar[losses.Crossentropy] = losses.BinaryCrossentropy()

    def tally(self, y: Array, a: Array) -> Array:
        return _mean_loss(self.loss, y, self.loss.to_logits(a))

    def tally_logits(self, y: Array, z: Array, activation: Activation) -> Array:
        exact = type(activation) is type(self.loss.activation)
        return _mean_loss(self.loss, y, z) if exact else self.tally(y, activation.forward(z))


class CategoricalCrossentropy(BinaryCrossentropy):
    """The loss for softmax outputs, without its weights and penalties."""

    targets, takes_ids = "categorical", True
    loss = losses.CategoricalCrossentropy()


class SparseCategoricalCrossentropy(CategoricalCrossentropy):
    """Keras's name for `CategoricalCrossentropy` when the targets are labels."""


class KLDivergence(CategoricalCrossentropy, aliases=("kl_divergence", "kld")):
    """The cross-entropy less the targets' own entropy."""

    loss = losses.KLDivergence()


def _mean_loss(loss: losses.Loss, y: Array, a: Array) -> Array:
    values = loss.forward(y, a)[0]
    return np.array([values.sum(dtype=np.float64), values.size])


class R2Score(Metric, aliases=("r2_score", "r2")):
    """The share of the targets' variance that is explained, averaged over the outputs.

    An output whose targets are constant has no variance to explain, and is left out. If all are,
    as for a single row, the score is NaN.
    """

    higher_is_better = True

    def __init__(self, *, name: str | None = None) -> None:  # Keras's first is no name
        super().__init__(name)

    def tally(self, y: Array, a: Array) -> Array:
        """For each output: the rows, the targets' mean, their squared spread, and the errors'."""
        y = as_matrix(y).astype(np.float64)
        rows, errors = np.full(y.shape[1], len(y)), column_sums((y - as_matrix(a)) ** 2)
        # Measured from the first row, large targets don't cancel and constant ones stay constant.
        offsets = y - y[0]
        mean = column_sums(offsets) / rows
        return np.array([rows, y[0] + mean, column_sums((offsets - mean) ** 2), errors])

    def add(self, total: Array | None, tally: Array) -> Array:
        if total is None:
            return tally
        rows, _, spread, errors = total + tally
        gap, share = tally[1] - total[1], tally[0] / rows
        # Two groups together are also spread by the gap between their means.
        return np.array([rows, total[1] + share * gap, spread + total[0] * share * gap**2, errors])

    def score(self, total: Array) -> float:
        _, _, spread, errors = total
        varies = spread > 0
        return float(1 - np.mean(errors[varies] / spread[varies])) if varies.any() else math.nan
