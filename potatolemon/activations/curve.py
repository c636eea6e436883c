"""An activation as a curve to look at: its values, its slope and its range, outside any model."""

import functools
from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from potatolemon.autodiff.following import untracked
from potatolemon.autodiff.slopes import value_and_slope
from potatolemon.support import registry
from potatolemon.support.arrays import Floats, as_float
from potatolemon.support.shortcuts import each_time


class Curve(ABC):
    check_gradient = True

    @abstractmethod
    def forward(self, z: Floats) -> Floats:
        """Return `a`, leaving `z` as it is."""

    def derivative(self, z: Floats, a: Floats) -> Floats:
        """Return the slope da/dz, from the input `z` or the output `a`. By default it is found."""
        if hasattr(self, "terms"):
            raise TypeError("Each softmax output depends on every input: it has no single slope.")
        slope: Floats = value_and_slope(self.forward, z)[1]
        return slope

    def on(self, method: Any, *arguments: Any) -> Any:
        return method(*arguments) if self.is_ours else each_time(method, *arguments)

    @property
    def is_ours(self) -> bool:
        return registry.is_built_in(self) and not hasattr(self, "function")

    @np.errstate(over="ignore", under="ignore")
    def of_array(self, z: Any) -> Floats:
        if getattr(z, "level", 0) > 1 and not hasattr(z, "watched"):  # such as a model's symbol
            return z.primitive(self, (z,), {})  # type: ignore[no-any-return]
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
        if self.known_bounds:
            return self.known_bounds
        with untracked():
            a = self.forward(_wide_sweep().copy())
        return float(np.nanmin(a)), float(np.nanmax(a))

    @property
    def known_bounds(self) -> tuple[float, float] | None:
        known = {"sigmoid": (0, 1), "softmax": (0, 1), "linear": (-np.inf, np.inf)}
        return known.get(self.label) if self.is_ours else None


@functools.cache
def _wide_sweep() -> Floats:
    return np.sinh(np.linspace(-70, 70, 8001))[None]
