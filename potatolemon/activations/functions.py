"""Plain functions as activations, and finding an activation by its name."""

from collections.abc import Callable
from typing import Any

from potatolemon.activations.base import Activation
from potatolemon.activations.others import Linear
from potatolemon.support import registry
from potatolemon.support.arrays import Floats

linear = Linear()


class FunctionActivation(Activation):
    """Any elementwise NumPy function."""

    def __init__(self, function: Callable[[Floats], Floats]) -> None:
        self.function = function

    @property
    def label(self) -> str:
        return getattr(self.function, "__name__", repr(self.function))

    def forward(self, z: Floats) -> Floats:
        return self.function(z)


def register(function: registry.Entry) -> registry.Entry:
    """Give an elementwise function a name, so that models that use it can be saved."""
    return registry.register("activation", function)


def get(spec: Any) -> Activation:
    """Turn a name, a function, a class or `None` into an activation."""
    return linear if spec is None else Activation.resolve(spec, FunctionActivation)
