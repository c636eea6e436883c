"""Layers that give the same values another shape."""

import math
from typing import Any

from potatolemon.activations import Sigmoid
from potatolemon.layers.base import Layer
from potatolemon.layers.context import Backward, Context
from potatolemon.layers.symbols import Ending
from potatolemon.support.arguments import whole
from potatolemon.support.arrays import Array, Shape


class Reshape(Layer):
    """Gives each example `target_shape`, in which one size may be −1 for "the rest"."""

    by_hand = True
    target_shape: Shape

    def __init__(self, target_shape: Any, **options: Any) -> None:
        super().__init__(**options)
        sizes = target_shape if isinstance(target_shape, tuple | list) else [target_shape]
        self.target_shape = tuple(-1 if n == -1 else whole("Each size", n) for n in sizes)
        if not sizes or self.target_shape.count(-1) > 1:
            raise ValueError(f"Expected sizes, of which one at most is -1; received {sizes}.")

    def build(self, shape: Shape) -> Shape:
        if None in shape:
            return tuple(None if n == -1 else n for n in self.target_shape)
        rest = math.prod(shape) // abs(math.prod(self.target_shape))
        output = tuple(rest if n == -1 else n for n in self.target_shape)
        if math.prod(output) != math.prod(shape):
            raise ValueError(f"{self} cannot turn shape {shape} into {self.target_shape}.")
        return output

    def forward(self, x: Array, context: Context) -> tuple[Array, Backward]:
        return x.reshape(x.shape[0], *self.target_shape), lambda dz, gradients: dz.reshape(x.shape)

    def ending(self, before: Ending | None) -> Ending | None:
        return before

    def call(self, x: Any) -> Any:
        if type(x.activation) is Sigmoid:  # it acts on each value alone, so a loss can get logits
            return x.activation(super().call(x.logits))
        return super().call(x)


class Flatten(Reshape):
    """Makes each example one long row."""

    def __init__(self, **options: Any) -> None:
        super().__init__((-1,), **options)
