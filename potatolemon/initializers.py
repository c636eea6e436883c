"""Starting weights.

They are random so that neurons differ, and scaled so that a signal neither fades nor swells as it
passes from layer to layer.
"""

import math
from abc import abstractmethod
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from potatolemon.support import registry
from potatolemon.support.arguments import number, whole
from potatolemon.support.arrays import Array, Shape, as_float

_TRUNCATED_DEVIATION = 0.8796256610342398  # of a standard normal that is cut off at ±2


def any_seed() -> int:
    """Draw a seed from NumPy's global generator, so that `np.random.seed` makes runs repeat."""
    return int(np.random.randint(2**31 - 1))


def generator(seed: int | None = None) -> Generator:
    return np.random.default_rng(any_seed() if seed is None else seed)


class Initializer(registry.Configurable):
    """Subclass this with `draw`. With a `seed`, it draws from that and not from the model's."""

    kind = "initializer"
    seed: int | None = None

    def __init__(self, seed: int | None = None) -> None:
        self.seed = None if seed is None else whole("seed", seed, 0)

    @abstractmethod
    def draw(self, shape: Shape, rng: Generator) -> Array:
        """Return starting values for a weight of this shape."""

    def __call__(self, shape: Shape, dtype: Any = "float32", rng: Generator | None = None) -> Array:
        shape = tuple(shape)
        rng = generator(self.seed) if rng is None or self.seed is not None else rng
        values = np.array(self.draw(shape, rng), dtype, order="C")
        if values.shape != shape or not np.isfinite(values).all():
            raise ValueError(
                f"{type(self).__name__} must give finite values of shape {shape}; "
                f"it gave shape {values.shape}, with {np.sum(~np.isfinite(values))} not finite."
            )
        return values


class Constant(Initializer):
    """One value everywhere, or an array that broadcasts to the weight's shape."""

    def __init__(self, value: ArrayLike = 0.0) -> None:
        self.value = as_float(value)

    def draw(self, shape: Shape, rng: Generator) -> Array:
        try:
            return np.broadcast_to(self.value, shape)
        except ValueError:
            raise ValueError(
                f"A Constant of shape {self.value.shape} cannot fill a weight of shape {shape}."
            ) from None


class Zeros(Initializer):
    def draw(self, shape: Shape, rng: Generator) -> Array:
        return np.zeros(shape)


class Ones(Initializer):
    def draw(self, shape: Shape, rng: Generator) -> Array:
        return np.ones(shape)


class RandomNormal(Initializer, aliases=("random_normal", "normal")):
    def __init__(self, mean: float = 0.0, stddev: float = 0.05, seed: int | None = None) -> None:
        super().__init__(seed)
        self.mean, self.stddev = number("mean", mean), number("stddev", stddev, 0)

    def draw(self, shape: Shape, rng: Generator) -> Array:
        return rng.normal(self.mean, self.stddev, shape)


class RandomUniform(Initializer, aliases=("random_uniform", "uniform")):
    def __init__(
        self, minval: float = -0.05, maxval: float = 0.05, seed: int | None = None
    ) -> None:
        super().__init__(seed)
        self.minval = number("minval", minval)
        self.maxval = number("maxval", maxval, self.minval)

    def draw(self, shape: Shape, rng: Generator) -> Array:
        return rng.uniform(self.minval, self.maxval, shape)


def _fans(shape: Shape) -> tuple[int, int]:
    """Count the inputs that reach one output, and the outputs that one input reaches."""
    if len(shape) < 2:
        return math.prod(shape), math.prod(shape)
    window = math.prod(shape[:-2])
    return window * shape[-2], window * shape[-1]


def _glorot(shape: Shape) -> float:
    return 2 / sum(_fans(shape))  # a compromise between the forward and the backward pass


def _lecun(shape: Shape) -> float:
    return 1 / _fans(shape)[0]  # a sum of that many inputs then keeps their variance


def _he(shape: Shape) -> float:
    return 2 * _lecun(shape)  # ReLU drops half of the signal


def _uniform(variance: float, shape: Shape, rng: Generator) -> Array:
    limit = math.sqrt(3 * variance)
    return rng.uniform(-limit, limit, shape)


def _truncated_normal(variance: float, shape: Shape, rng: Generator) -> Array:
    values = rng.standard_normal(shape)
    while (far := np.abs(values) > 2).any():
        values[far] = rng.standard_normal(np.count_nonzero(far))
    return values * (math.sqrt(variance) / _TRUNCATED_DEVIATION)


class GlorotUniform(Initializer):
    """Uniform with variance 2 / (fan in + fan out), for sigmoid and tanh."""

    def draw(self, shape: Shape, rng: Generator) -> Array:
        return _uniform(_glorot(shape), shape, rng)


class GlorotNormal(Initializer):
    """Truncated normal with variance 2 / (fan in + fan out), for sigmoid and tanh."""

    def draw(self, shape: Shape, rng: Generator) -> Array:
        return _truncated_normal(_glorot(shape), shape, rng)


class HeUniform(Initializer):
    """Uniform with variance 2 / fan in, for ReLU and its relatives."""

    def draw(self, shape: Shape, rng: Generator) -> Array:
        return _uniform(_he(shape), shape, rng)


class HeNormal(Initializer):
    """Truncated normal with variance 2 / fan in, for ReLU and its relatives."""

    def draw(self, shape: Shape, rng: Generator) -> Array:
        return _truncated_normal(_he(shape), shape, rng)


class LecunUniform(Initializer):
    """Uniform with variance 1 / fan in, for SELU."""

    def draw(self, shape: Shape, rng: Generator) -> Array:
        return _uniform(_lecun(shape), shape, rng)


class LecunNormal(Initializer):
    """Truncated normal with variance 1 / fan in, for SELU."""

    def draw(self, shape: Shape, rng: Generator) -> Array:
        return _truncated_normal(_lecun(shape), shape, rng)


class Orthogonal(Initializer):
    """A random rotation, which neither fades nor swells a state, however often it is applied."""

    def __init__(self, gain: float = 1.0, seed: int | None = None) -> None:
        super().__init__(seed)
        self.gain = number("gain", gain)

    def draw(self, shape: Shape, rng: Generator) -> Array:
        if len(shape) < 2:
            raise ValueError(f"Orthogonal needs a weight with two axes or more; received {shape}.")
        rows, columns = math.prod(shape[:-1]), shape[-1]
        q, r = np.linalg.qr(rng.standard_normal((max(rows, columns), min(rows, columns))))
        q *= self.gain * np.sign(np.diag(r))  # or QR's own choice of signs would show
        return np.reshape(q if rows >= columns else q.T, shape)


def get(spec: Any) -> Initializer:
    """Turn a name or a class into an initializer."""
    return Initializer.resolve(spec)
