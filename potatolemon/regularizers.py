"""Penalties on large weights. Added to the loss, they make a simpler fit worth a little error."""

from collections.abc import Callable
from typing import Any

import numpy as np

from potatolemon.autodiff.following import is_followed, value_of
from potatolemon.autodiff.tape import Tracked
from potatolemon.support import registry
from potatolemon.support.arguments import number
from potatolemon.support.arrays import Array, as_float


class Regularizer(registry.Configurable):
    """Subclass this with `__call__(w)`, or with `forward` to give the gradient yourself."""

    kind = "regularizer"
    check_gradient = True

    def forward(self, w: Array) -> tuple[Any, Array]:
        """Return the penalty, and its gradient with respect to `w`."""
        raise TypeError(f"{type(self).__name__} needs a __call__(w) or a forward(w).")

    def __call__(self, w: Any) -> Any:
        if not is_followed(w):
            return float(self.forward(as_float(value_of(w)))[0])
        penalty, dw = self.forward(w.value)
        return Tracked(w.dtype.type(1) * penalty).record([w], lambda d: [dw * d])


class FunctionRegularizer(Regularizer):
    """A function from a weight to its penalty."""

    def __init__(self, function: Callable[[Any], Any]) -> None:
        self.function = function

    def __call__(self, w: Any) -> Any:
        return self.function(w)


class L1(Regularizer):
    """l1·Σ|w|, which pushes weights all the way to zero."""

    def __init__(self, l1: float = 0.01) -> None:
        self.l1 = number("l1", l1, 0)

    def forward(self, w: Array) -> tuple[Any, Array]:
        dw = self.l1 * np.sign(w)
        return w.ravel().dot(dw.ravel()), dw


class L2(Regularizer):
    """l2·Σw², which pushes hardest on the largest weights."""

    def __init__(self, l2: float = 0.01) -> None:
        self.l2 = number("l2", l2, 0)

    def forward(self, w: Array) -> tuple[Any, Array]:
        return self.l2 * w.ravel().dot(w.ravel()), 2 * self.l2 * w


class L1L2(Regularizer, aliases=("l1_l2",)):
    """Both penalties at once."""

    def __init__(self, l1: float = 0.0, l2: float = 0.0) -> None:
        self.l1, self.l2 = number("l1", l1, 0), number("l2", l2, 0)

    def forward(self, w: Array) -> tuple[Any, Array]:
        first, d_first = L1(self.l1).forward(w)
        second, d_second = L2(self.l2).forward(w)
        return first + second, d_first + d_second


def register(function: registry.Entry) -> registry.Entry:
    """Give a function of a weight a name, so that models that use it can be saved."""
    return registry.register("regularizer", function)


def get(spec: Any) -> Regularizer | None:
    """Turn a name, a class or a function into a regularizer. `None` stays `None`."""
    found = None if spec is None else Regularizer.resolve(spec, FunctionRegularizer)
    if isinstance(found, L1L2) and isinstance(spec, str | type):
        raise ValueError("L1L2 penalizes nothing by default. Give its strengths: L1L2(l1=, l2=).")
    return found


l1, l2, l1_l2 = L1, L2, L1L2
