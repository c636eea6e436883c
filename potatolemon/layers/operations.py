"""Functions as layers: an operator or a NumPy function on a symbol, or a function of your own."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from potatolemon.autodiff import rules
from potatolemon.layers.base import Layer
from potatolemon.layers.symbols import Node
from potatolemon.support import registry
from potatolemon.support.composites import COMPOSITES

_NO_GRADIENT = np.argmax, np.argmin, np.argsort, np.any, np.all, np.count_nonzero
_UFUNCS = [one for one in vars(np).values() if isinstance(one, np.ufunc)]
_KNOWN: list[Any] = [*COMPOSITES, *rules.SLOPES, *rules.GRADIENTS, *rules.FLAT, *_NO_GRADIENT]
# A saved file may name these, and no others. Every ufunc has a "reduce", so that is no name.
FUNCTIONS: dict[str, Any] = {
    one.__name__: one for one in (*_KNOWN, *_UFUNCS, operator.getitem) if one.__name__ != "reduce"
}


class Operation(Layer):
    """What `a + b` or `ops.exp(a)` adds to a model."""

    def __init__(self, function: Any, **options: Any) -> None:
        super().__init__(**options)
        self.stem = getattr(function, "__name__", function)
        if self.stem not in FUNCTIONS or function not in (self.stem, FUNCTIONS[self.stem]):
            raise TypeError(
                f"{self.stem} cannot be applied to a symbol. Use it in a layers.Lambda."
            )

    def settings(self) -> dict[str, Any]:
        return {"function": self.stem}

    def keeps_rows_apart(self, node: Node) -> bool:
        ranks = {getattr(one, "ndim", 0) for one in node.sources if one.shape is not None}
        elementwise = FUNCTIONS[self.stem] in rules.SLOPES and len(ranks) == 1
        return elementwise and super().keeps_rows_apart(node)

    def call(self, *inputs: Any, **options: Any) -> Any:
        return FUNCTIONS[self.stem](*inputs, **options)


class Lambda(Layer):
    """Applies `function(inputs, **arguments)`. To save it, define it under `@layers.register`."""

    def __init__(
        self,
        function: Callable[..., Any],
        output_shape: Any = None,  # Keras needs it at times; here the shape is found
        *,
        arguments: dict[str, Any] | None = None,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        if not callable(function):
            raise TypeError(f"Lambda needs a function; received {function!r}.")
        self.function, self.arguments = function, arguments

    def keeps_rows_apart(self, node: Node) -> bool:
        return False

    def call(self, inputs: Any) -> Any:
        return self.function(inputs, **(self.arguments or {}))


def register(function: registry.Entry) -> registry.Entry:
    """Give a function a name, so that models that use it in a `Lambda` can be saved."""
    return registry.register("function", function)
