"""Activations: the curves that let a network be more than one straight line."""

from typing import Any

import numpy as np

from potatolemon.activations.curve import Curve
from potatolemon.autodiff.following import is_followed, value_of
from potatolemon.autodiff.slopes import value_and_slope
from potatolemon.autodiff.tape import Tracked
from potatolemon.support import registry
from potatolemon.support.arrays import Floats
from potatolemon.support.lazy import lazy

EXACT_LOGS: dict[type, Any] = {}  # ln a from z, for an activation whose `a` may round to 0


class Activation(Curve, registry.Configurable):
    """Subclass this with `forward`. Its slope is found, unless you write `derivative`.

    Yours is checked on first use. For a deliberate surrogate, set `check_gradient = False`.
    """

    kind = "activation"

    def backward(self, z: Floats, a: Floats, da: Floats) -> Floats:
        """The chain rule: from the loss's gradient with respect to `a`, to that for `z`."""
        return da * self.derivative(z, a)

    def __call__(self, z: Any) -> Any:
        tracking = is_followed(z) or (isinstance(z, Tracked) and z.mask is not None)
        return self.track(z) if tracking else self.of_array(value_of(z))

    def track(self, z: Tracked) -> Tracked:
        """Apply it as one step on the tape."""
        a, cls = Activated(self, z), type(self)
        if cls.derivative is Curve.derivative and cls.backward is Activation.backward and z.watched:
            self._require_elementwise(z.value)  # no slope was written, so we must find it
            a.value, slope = value_and_slope(self.forward, z.value, pure=self.check_gradient)
            return a.record([z], lambda da: [da * slope])
        return a.record([z], lambda da: [self._run(self.backward, z.value, a.value, da)])


class Activated(Tracked):
    """An activation's output. It keeps the `logits` that went in, and is computed on demand."""

    def __init__(self, activation: Activation, logits: Tracked) -> None:
        self.activation, self.logits, self.mask = activation, logits, logits.mask

    @lazy
    def value(self) -> Any:
        return self.activation._run(self.activation.forward, self.logits.value)

    def primitive(self, function: Any, args: tuple[Any, ...], options: dict[str, Any]) -> Any:
        if function is np.log and type(self.activation) in EXACT_LOGS and not options:
            return EXACT_LOGS[type(self.activation)](self.logits)
        return super().primitive(function, args, options)
