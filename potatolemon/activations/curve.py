"""An activation as a curve to look at: its values, its slope and its range, outside any model."""

import functools
import weakref
from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from potatolemon.autodiff.slopes import value_and_slope
from potatolemon.autodiff.thread import untracked
from potatolemon.support import registry
from potatolemon.support.arrays import Floats, as_float
from potatolemon.support.gradcheck import GradientError
from potatolemon.support.lookalike import level_of
from potatolemon.support.shortcuts import each_time

_KNOWN_BOUNDS = {"sigmoid": (0, 1), "softmax": (0, 1), "linear": (-np.inf, np.inf)}
_CHECKED: weakref.WeakValueDictionary[int, "Curve"] = weakref.WeakValueDictionary()  # by id


class Curve(ABC):
    """The base class of `Activation`, with all that a training step's reader can skip."""

    check_gradient = True

    @abstractmethod
    def forward(self, z: Floats) -> Floats:
        """Return `a`, leaving `z` as it is."""

    def derivative(self, z: Floats, a: Floats) -> Floats:
        """Return the slope da/dz, from the input `z` or the output `a`. By default it is found."""
        slope: Floats = value_and_slope(self.forward, z)[1]
        return slope

    def _run(self, method: Any, *arguments: Any) -> Any:
        """Call one of this object's methods. A user's is called again in each replayed step."""
        return method(*arguments) if registry.is_ours(self) else each_time(method, *arguments)

    @np.errstate(over="ignore", under="ignore")
    def of_array(self, z: Any) -> Floats:
        """Return `a` for anything but a tracked value."""
        if level_of(z) > 1:  # a model's symbol, or a value with its slope, takes this as one step
            return z.primitive(self, (z,), {})  # type: ignore[no-any-return]
        return self.forward(as_float(z))

    @np.errstate(all="ignore")
    def _require_elementwise(self, z: Any) -> None:
        """A slope for each `z` describes the function only if no output depends on other inputs."""
        if not self.check_gradient or type(z) is not np.ndarray or id(self) in _CHECKED:
            return
        moved = np.random.default_rng(0).permutation(z.size).reshape(z.shape) % 2 == 0
        other = z.copy()
        other[moved] += np.abs(z[moved]) + 1
        with untracked():
            before, after = self.forward(z.copy()), self.forward(other)
        if not np.allclose(before[~moved], after[~moved], equal_nan=True):
            raise GradientError(
                f"The activation {self.label!r} is not elementwise: an output depends on other "
                "inputs, or on chance. Write it as a Layer."
            )
        if z.size > 1:
            _CHECKED[id(self)] = self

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
        if registry.is_ours(self) and self.label in _KNOWN_BOUNDS:
            return _KNOWN_BOUNDS[self.label]
        with untracked():
            a = self.forward(_wide_sweep().copy())
        return float(np.nanmin(a)), float(np.nanmax(a))


@functools.cache
def _wide_sweep() -> Floats:
    return np.sinh(np.linspace(-70, 70, 8001))[None]
