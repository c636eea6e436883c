"""Losses for classes: −ln of the probability that the model gave to the right answer."""

from typing import ClassVar

import numpy as np

from potatolemon import activations
from potatolemon.autodiff.tape import Tracked
from potatolemon.losses.base import mean_over_outputs
from potatolemon.losses.probabilities import OnLogits
from potatolemon.support.arrays import Array, in_shape_of
from potatolemon.support.shortcuts import at_labels, row_sums


class Crossentropy(OnLogits):
    """Its `forward` takes the logits `z`, from before the last activation.

    A probability can round to 0 and leave no gradient. From the logits, the gradient is a − y.
    """

    def argument(self, a: Tracked) -> Tracked:
        own = type(a.activation) is type(self.activation) and not self.from_logits
        return a.logits if own else self.recover_logits(a)

    def smooth(self, y: Array, classes: int) -> Array:
        share = self.label_smoothing
        return y * (1 - share) + share / classes if share else y


class BinaryCrossentropy(Crossentropy):
    """For sigmoid outputs, each of which answers its own yes-or-no question."""

    targets = "binary"
    activation = activations.sigmoid

    def forward(self, y: Array, z: Array) -> tuple[Array, Array]:
        y = self.smooth(y, classes=2)
        losses = activations.softplus.forward(z) - y * z  # = −y ln a − (1 − y) ln(1 − a)
        return mean_over_outputs(losses, self.activation.forward(z) - y)


class CategoricalCrossentropy(Crossentropy):
    """For softmax outputs, which choose one class. Targets may be labels or one-hot rows."""

    targets, takes_ids = "categorical", True
    activation: ClassVar[activations.Softmax] = activations.softmax

    def forward(self, y: Array, z: Array) -> tuple[Array, Array]:
        a, top, total = self.activation.terms(z)
        if y.ndim < z.ndim and not self.label_smoothing:  # class ids: the same, with no zeros
            right, dz = at_labels(z, a, y)
            return (np.log(total) + (top - right))[..., 0], dz
        y = self.smooth(in_shape_of(z, y), classes=z.shape[-1])
        return (np.log(total) + row_sums(y * (top - z)))[..., 0], a - y  # = −Σ y ln a


class SparseCategoricalCrossentropy(CategoricalCrossentropy):
    """Keras's name for `CategoricalCrossentropy` when the targets are labels."""
