"""Activations: the curves that let a network be more than one straight line.

Each turns a weighted sum `z` into an output `a`, and knows its own slope.
"""

import functools
from abc import abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from potatolemon.support import gradcheck, normal, registry
from potatolemon.support.arguments import number
from potatolemon.support.arrays import Floats, as_float, positive_part, row_maxima, row_sums


class Activation(registry.Configurable):
    """Subclass this with `forward` and `derivative`; the chain rule is done for you.

    The derivative is checked against finite differences on first use. For a deliberate surrogate
    gradient, set `check_gradient = False` in the class.
    """

    kind = "activation"
    check_gradient = True

    @abstractmethod
    def forward(self, z: Floats) -> Floats:
        """Return `a`, leaving `z` as it is."""

    @abstractmethod
    def derivative(self, z: Floats, a: Floats) -> Floats:
        """Return the slope da/dz, from the input `z` or the output `a`, whichever is handier."""

    def backward(self, z: Floats, a: Floats, da: Floats) -> Floats:
        """The chain rule: from the loss's gradient with respect to `a`, to that for `z`."""
        slope = self.derivative(z, a)
        if getattr(slope, "dtype", z.dtype) != z.dtype:
            slope = slope.astype(z.dtype)
        return da * slope

    @np.errstate(over="ignore", under="ignore")
    def __call__(self, z: ArrayLike) -> Floats:
        return self.forward(as_float(z))

    @np.errstate(over="ignore", under="ignore")
    def gradient(self, z: ArrayLike) -> Floats:
        """Return the slope at each `z`."""
        z = as_float(z)
        return self.derivative(z, self.forward(z)) * np.ones_like(z)

    @property
    def label(self) -> str:
        """What messages and plots call it."""
        own = type(self).__name__
        return registry.snake_case(own) if registry.is_built_in(self) else own

    @np.errstate(all="ignore")
    def bounds(self) -> tuple[float, float]:
        """Find the lowest and highest output by trying inputs from near zero out to 10³⁰."""
        a = self.forward(_wide_sweep().copy())
        return float(np.nanmin(a)), float(np.nanmax(a))


@functools.cache
def _wide_sweep() -> Floats:
    return np.sinh(np.linspace(-70, 70, 8001))[None]


class Sigmoid(Activation):
    """σ(z) = 1 / (1 + e⁻ᶻ): a smooth step from 0 to 1."""

    def forward(self, z: Floats) -> Floats:
        decay: Floats = np.exp(-z)
        return 1 / (1 + decay)

    def derivative(self, z: Floats, a: Floats) -> Floats:
        # σ(z)·σ(−z). The usual a·(1 − a) is the same, until `a` rounds to 1 and it gives 0.
        growth: Floats = np.exp(z)
        return a / (1 + growth)


def logistic(x: ArrayLike, steepness: float = 1.0, midpoint: float = 0.0) -> Floats:
    """The sigmoid, stretched and shifted: σ(steepness·(x − midpoint))."""
    with np.errstate(over="ignore", under="ignore"):
        return sigmoid(
            number("steepness", steepness) * (as_float(x) - number("midpoint", midpoint))
        )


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

    def backward(self, z: Floats, a: Floats, da: Floats) -> Floats:
        return da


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
        return normal.cumulative(z) + z * normal.density(z)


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


class Softmax(Activation):
    """eᶻ / Σeᶻ along the last axis: scores become probabilities that add up to 1."""

    def terms(self, z: Floats) -> tuple[Floats, Floats, Floats]:
        """Return `a`, and the `shifted` and `total` for which ln a = shifted − ln total."""
        shifted = z - row_maxima(z)  # changes no ratio, and keeps eᶻ from overflowing
        powers = np.exp(shifted)
        total = row_sums(powers)
        return powers / total, shifted, total

    def forward(self, z: Floats) -> Floats:
        return self.terms(z)[0]

    def derivative(self, z: Floats, a: Floats) -> Floats:
        raise TypeError("Each softmax output depends on every input, so it has no single slope.")

    def backward(self, z: Floats, a: Floats, da: Floats) -> Floats:
        return a * (da - row_sums(da * a))

    def bounds(self) -> tuple[float, float]:
        return 0.0, 1.0


class FunctionActivation(Activation):
    """Any elementwise NumPy function, with its slope found by finite differences."""

    def __init__(self, function: Callable[[Floats], Floats]) -> None:
        self.function = function

    @property
    def label(self) -> str:
        return getattr(self.function, "__name__", repr(self.function))

    def forward(self, z: Floats) -> Floats:
        return self.function(z)

    def derivative(self, z: Floats, a: Floats) -> Floats:
        return gradcheck.slope(self.function, z)


def register(function: registry.Entry) -> registry.Entry:
    """Give an elementwise function a name, so that models that use it can be saved."""
    return registry.register("activation", function)


def get(spec: Any) -> Activation:
    """Turn a name, a function, a class or `None` into an activation."""
    return linear if spec is None else Activation.resolve(spec, FunctionActivation)


sigmoid = Sigmoid()
step = Step()
linear = Linear()
tanh = Tanh()
relu = ReLU()
leaky_relu = LeakyReLU()
elu = ELU()
selu = SELU()
gelu = GELU()
silu = swish = SiLU()
softplus = Softplus()
softmax = Softmax()
