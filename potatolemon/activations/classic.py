"""The activations that most networks use. Each turns a weighted sum `z` into an output `a`."""

import numpy as np

from potatolemon.activations.base import Activation
from potatolemon.support.arrays import Floats
from potatolemon.support.shortcuts import positive_part, row_maxima, row_sums


class Sigmoid(Activation):
    """σ(z) = 1 / (1 + e⁻ᶻ): a smooth step from 0 to 1."""

    def forward(self, z: Floats) -> Floats:
        decay: Floats = np.exp(-z)
        return 1 / (1 + decay)

    def derivative(self, z: Floats, a: Floats) -> Floats:
        # σ(z)·σ(−z). The usual a·(1 − a) is the same, until `a` rounds to 1 and it gives 0.
        growth: Floats = np.exp(z)
        return a / (1 + growth)


class Tanh(Activation):
    """The sigmoid's shape, from −1 to 1."""

    def forward(self, z: Floats) -> Floats:
        return np.tanh(z)

    def derivative(self, z: Floats, a: Floats) -> Floats:
        return 1 - a * a


class ReLU(Activation):
    """max(z, 0). Its slope does not fade as `z` grows, so deep networks can learn."""

    def forward(self, z: Floats) -> Floats:
        return positive_part(z)

    def derivative(self, z: Floats, a: Floats) -> Floats:
        return (z > 0).astype(z.dtype)


class Softmax(Activation):
    """eᶻ / Σeᶻ along the last axis: scores become probabilities that add up to 1."""

    def terms(self, z: Floats) -> tuple[Floats, Floats, Floats]:
        """Return `a`, and the `top` and `total` for which ln a = z − top − ln total."""
        top = row_maxima(z)  # taking it off changes no ratio, and keeps eᶻ from overflowing
        a = np.exp(z - top)
        total = row_sums(a)
        a /= total
        return a, top, total

    def forward(self, z: Floats) -> Floats:
        return self.terms(z)[0]

    def derivative(self, z: Floats, a: Floats) -> Floats:
        raise TypeError("Each softmax output depends on every input: it has no single slope.")

    def backward(self, z: Floats, a: Floats, da: Floats) -> Floats:
        return a * (da - row_sums(da * a))
