"""The straight line, the step, and ReLU's relatives."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from potatolemon.activations.base import EXACT_LOGS, Activation
from potatolemon.activations.classic import Sigmoid, Softmax
from potatolemon.autodiff.rules import stop_gradient
from potatolemon.support import normal
from potatolemon.support.arguments import number
from potatolemon.support.arrays import Floats, as_float
from potatolemon.support.shortcuts import positive_part

sigmoid = Sigmoid()


@np.errstate(over="ignore", under="ignore")
def logistic(x: ArrayLike, steepness: float = 1.0, midpoint: float = 0.0) -> Floats:
    """The sigmoid, stretched and shifted: σ(steepness·(x − midpoint))."""
    steepness, midpoint = number("steepness", steepness), number("midpoint", midpoint)
    a: Floats = sigmoid(steepness * (as_float(x) - midpoint))
    return a


class Step(Activation):
    """The perceptron's activation: 1 if z > 0, else 0. It is flat, so descent cannot train it."""

    def forward(self, z: Floats) -> Floats:
        return np.sign(positive_part(z))

    def derivative(self, z: Floats, a: Floats) -> Floats:
        return np.zeros_like(z)


class Linear(Activation):
    """No activation: a = z."""

    def forward(self, z: Floats) -> Floats:
        return z

    def derivative(self, z: Floats, a: Floats) -> Floats:
        return np.ones_like(z)

    def track(self, z: Any) -> Any:
        return z if type(self) is Linear else super().track(z)


def leak(z: Floats, slope: Floats | float) -> Floats:
    """`z` where it is positive, and `slope · z` elsewhere."""
    return positive_part(z) - slope * positive_part(-z)


def leak_derivative(z: Floats, slope: Floats | float) -> Floats:
    above = (z >= 0).astype(z.dtype)
    return above + slope * (1 - above)


class LeakyReLU(Activation):
    """ReLU with a small slope below zero, so that no unit dies."""

    def __init__(self, negative_slope: float = 0.2) -> None:
        self.negative_slope = number("negative_slope", negative_slope, 0)

    def forward(self, z: Floats) -> Floats:
        return leak(z, self.negative_slope)

    def derivative(self, z: Floats, a: Floats) -> Floats:
        return leak_derivative(z, self.negative_slope)


class ELU(Activation):
    """`z` where it is positive, and α(eᶻ − 1) elsewhere."""

    def __init__(self, alpha: float = 1.0) -> None:
        self.alpha = number("alpha", alpha)

    def forward(self, z: Floats) -> Floats:
        return positive_part(z) + self.alpha * np.expm1(-positive_part(-z))

    def derivative(self, z: Floats, a: Floats) -> Floats:
        above = (z > 0).astype(z.dtype)
        return above + (1 - above) * (a + self.alpha)


class SELU(Activation):
    """ELU with the two constants that keep each layer's outputs at mean 0 and variance 1."""

    _scale, _elu = 1.0507009873554805, ELU(1.6732632423543772)

    def forward(self, z: Floats) -> Floats:
        return self._scale * self._elu.forward(z)

    def derivative(self, z: Floats, a: Floats) -> Floats:
        return self._scale * self._elu.derivative(z, a / self._scale)


class GELU(Activation):
    """z·Φ(z), where Φ is the share of a normal distribution that lies below `z`."""

    def forward(self, z: Floats) -> Floats:
        return z * normal.cumulative(z)

    def derivative(self, z: Floats, a: Floats) -> Floats:
        # The slope is Φ(z) + z·Φ′(z). Φ(z) is a / z, which saves computing it again. At 0 it is ½.
        zero = (np.abs(z) < 1e-30).astype(z.dtype)
        share: Floats = (a + 0.5 * zero) / (z + zero)
        return share + z * normal.density(z)


class SiLU(Activation, aliases=("silu", "swish")):
    """z·σ(z), also known as swish."""

    def forward(self, z: Floats) -> Floats:
        return z * sigmoid.forward(z)

    def derivative(self, z: Floats, a: Floats) -> Floats:
        gate = sigmoid.forward(z)
        return gate + a * (1 - gate)


class Softplus(Activation):
    """ln(1 + eᶻ): a smooth ReLU, whose slope is the sigmoid."""

    def forward(self, z: Floats) -> Floats:
        return positive_part(z) + np.log1p(np.exp(-np.abs(z)))  # the same, without overflow

    def derivative(self, z: Floats, a: Floats) -> Floats:
        return sigmoid.forward(z)


class Mish(Activation):
    """z·tanh(softplus(z)): like SiLU, with a gate that opens a little sooner."""

    def _gate(self, z: Floats) -> Floats:
        # tanh(ln u) = (u² − 1) / (u² + 1), for u = 1 + eᶻ. By z = 20 that has rounded to 1.
        growth = np.exp(np.minimum(z, 20))
        above: Floats = growth * (growth + 2)  # u² − 1
        return above / (above + 2)

    def forward(self, z: Floats) -> Floats:
        return z * self._gate(z)

    def derivative(self, z: Floats, a: Floats) -> Floats:
        gate = self._gate(z)
        return gate + z * (1 - gate * gate) * sigmoid.forward(z)


def log_softmax(z: Any, axis: int = -1) -> Any:
    """ln softmax(z), exact even where the probability would round to 0."""
    z = as_float(z)
    shifted = z - stop_gradient(np.max(z, axis, keepdims=True))
    return shifted - np.log(np.sum(np.exp(shifted), axis, keepdims=True))


EXACT_LOGS |= {Softmax: log_softmax, Sigmoid: lambda z: -Softplus()(-z)}
